"""The grid: a row for each defence and state, a column for each attack, and a link to each run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from coldbench.attacks.base import ATTACKS
from coldbench.records.answer import listed
from coldbench.records.words import HELD, brief, headline, lost, tried_checks
from coldbench.reports.blocks import Cell, Chart, Table, render
from coldbench.reports.entries import Entry
from coldbench.reports.results import Results

NO_RECORD = "no record"

_MAX_DOTS = 36
_ROOMY = 2  # With no more attacks than this, a cell has room for a whole headline.
_HEADS = (
    *("defence", "attack", "state", "with", "seed", "name", "kept", "expected_kept"),
    *("control_lost", "look", "verdict"),
)


class Dot(NamedTuple):
    """One secret or check of a run, as a symbol."""

    word: str
    wrong: bool
    name: str
    look: str | None


@dataclass(frozen=True)
class Glance:
    """A run at a glance. It stands for `count` runs that differ only in their seed."""

    entry: Entry
    count: int = 1

    @property
    def brief(self) -> str:
        return brief(self.entry.run) if self.entry.run else NO_RECORD

    @property
    def headline(self) -> str:
        return headline(self.entry.run) if self.entry.run else "There is no record of this run"

    @property
    def lost(self) -> str:
        """The names of what leaked, where the headline only counts them."""
        names = [secret.name for secret in self.entry.judged.secrets if lost(secret)]
        return "" if all(name in self.headline for name in names) else listed(names)

    @property
    def tone(self) -> str:
        """`kept` or `lost` for a run that came out as expected, and otherwise its status."""
        run = self.entry.run
        if not run or run.status != "expected":
            return self.entry.status
        failed = any(map(lost, run.secrets)) or not all(check.held for check in run.checks)
        return "lost" if failed else "kept"

    @property
    def dots(self) -> list[Dot]:
        """An invalid run's silence shows nothing, so it has none."""
        run = self.entry.run
        if not run or run.status == "invalid":
            return []
        secrets = [Dot(s.verdict or HELD[None], s.surprises, s.name, s.look) for s in run.secrets]
        checks = [
            Dot(HELD[c.held], c.held != c.expected, c.name, c.look)
            for c in tried_checks(run)
            if not (secrets and c.held and c.expected)
        ]
        dots = [*secrets, *checks]
        return dots if len(dots) <= _MAX_DOTS else []


@dataclass(frozen=True)
class Lane:
    state: str
    """With the settings that tell it from the defence's other rows."""
    cells: Sequence[Sequence[Glance]]


@dataclass(frozen=True)
class Group:
    defence: str
    summary: str
    lanes: Sequence[Lane]


@dataclass(frozen=True, kw_only=True)
class Grid(Chart):
    """A page shows it as a table of links. `svg` is the same, for a paper."""

    attacks: Sequence[str]
    summaries: Mapping[str, str | None]
    """Of each attack."""
    groups: Sequence[Group]

    @property
    def roomy(self) -> bool:
        return len(self.attacks) <= _ROOMY


def grid(results: Results) -> Iterator[Grid]:
    """What each attack got from each defence."""
    if not results.entries:
        return
    tried = {entry.scenario.attack for entry in results.entries}
    attacks = [*(name for name in ATTACKS if name in tried), *sorted(tried - ATTACKS.keys())]
    defences: dict[str, list[Entry]] = {}
    for entry in results.entries:
        defences.setdefault(entry.defence, []).append(entry)
    groups = [_group(defence, entries, attacks) for defence, entries in defences.items()]
    rows = [row for entry in results.entries for row in _rows(entry)]
    data = Table("grid", "What each attack got", _HEADS, rows)
    svg = render("grid.svg", attacks=attacks, groups=groups)
    summaries = {e.scenario.attack: e.run.attack_summary for e in results.entries if e.run}
    yield Grid(data, "emulated", svg, attacks=attacks, summaries=summaries, groups=groups)


def _group(defence: str, entries: Sequence[Entry], attacks: Sequence[str]) -> Group:
    lanes: dict[str, dict[str, list[Entry]]] = {}
    for entry in sorted(entries, key=lambda entry: entry.rank):
        lanes.setdefault(entry.condition, {}).setdefault(entry.scenario.attack, []).append(entry)
    summary = next((e.run.defence_summary for e in entries if e.run), None) or ""
    rows = [Lane(name, [_cell(at.get(a, ())) for a in attacks]) for name, at in lanes.items()]
    return Group(defence, summary, rows)


def _cell(entries: Sequence[Entry]) -> list[Glance]:
    """Seeds that came out alike share one link, to the first of them."""
    alike: dict[object, list[Entry]] = {}
    for glance in map(Glance, entries):
        alike.setdefault((glance.tone, glance.brief, *glance.dots), []).append(glance.entry)
    return [Glance(runs[0], len(runs)) for runs in alike.values()]


def _rows(entry: Entry) -> Iterator[tuple[Cell, ...]]:
    if not entry.run:
        yield *entry.names, NO_RECORD, None, None, None, None, None
        return
    valid = entry.status != "invalid"
    for s in entry.run.secrets:
        verdict = s.verdict if valid else None
        kept = verdict == "protected" if verdict else None
        expected = kept if s.expected == "no promise" else s.expected == "protected"
        yield *entry.names, s.name, kept, expected, s.control_leaked, s.look, verdict
    for c in tried_checks(entry.run):
        held, failed = c.held if valid else None, c.control and c.control_held is False
        yield *entry.names, c.name, held, c.expected, failed, c.look, HELD[held]

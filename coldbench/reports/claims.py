"""A paper's claims, and the ways to judge one against a result set."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from coldbench.config.settings import Value
from coldbench.records.run import Run, titled
from coldbench.records.words import HELD
from coldbench.reports.blocks import Block, Code, Mark, Table, number
from coldbench.reports.entries import set_options
from coldbench.reports.results import Measurement, Results
from coldbench.scenario import Scenario
from coldbench.sizes import format_size

Standing = Literal["reproduced", "differs", "not measurable", "left to a test", "not run"]

_SEED = 1  # The default matrix's, so that its runs serve the papers too.


@dataclass(frozen=True)
class Outcome:
    """What a result set says of one claim."""

    standing: Standing
    ours: str = ""
    """Our result. A figure says whether it is native or emulated."""
    why: str = ""
    """Why it differs or cannot be measured; for `not run`, the command that would tell."""
    needs: Scenario | str | None = None
    """For `not run`, the scenario or the benchmark's topic with which `coldbench papers` tells."""
    run: Run | None = None
    """A run that shows it."""


Judge = Callable[[Results], Outcome]


@dataclass(frozen=True)
class Claim:
    place: str
    """In the paper, such as "Table 1" or "Section 5.2"."""
    statement: str
    """In our words, with the paper's figures."""
    judge: Judge


@dataclass(frozen=True)
class Paper:
    """A defence names its own in `Defence.paper`."""

    name: str
    citation: str
    claims: Sequence[Claim]
    costs: Callable[[Results], Iterable[Block]] = lambda results: ()
    """The defence's own charts and tables for the Performance section, if the results allow any."""
    leakage: Callable[[Results], Iterable[Block]] = lambda results: ()
    """The same for the section on leaks."""

    def is_tried_by(self, results: Results) -> bool:
        return any(claim.judge(results).ours for claim in self.claims)

    def table(self, results: Results) -> "Standings":
        outcomes = [claim.judge(results) for claim in self.claims]
        rows = [
            (
                c.place,
                c.statement,
                Mark(o.standing, results.anchor_of(o.run) if o.run else None),
                f"{o.ours} {o.why}".strip() if o.ours else o.why,
            )
            for c, o in zip(self.claims, outcomes, strict=True)
        ]
        heads = ("Place", "The paper", "Standing", "Our result, or how to get it")
        return Standings(f"paper-{self.name}", self.name, heads, rows, self.citation)


class Standings(Table):
    """A paper's claims, each with how it stands."""

    @property
    def tally(self) -> dict[str, int]:
        counts = Counter(row[2] for row in self.rows)
        return {standing: counts[standing] for standing in get_args(Standing) if counts[standing]}


def to_run(
    defence: str,
    attack: str,
    state: str | None = None,
    settings: Mapping[str, Value] | None = None,
    machine: str | None = None,
) -> Outcome:
    """The outcome of a claim whose run is not among the results."""
    words = ["coldbench", "run", defence, attack]
    for option, value in (("--state", state), ("--machine", machine)):
        words += [option, value] if value else []
    command = Code(shlex.join([*words, *set_options(settings or {})]))
    given = {"state": state, "settings": settings, "machine": machine, "seed": _SEED}
    return Outcome("not run", "", command, Scenario.given(defence=defence, attack=attack, **given))


def verdicts(
    defence: str,
    attack: str,
    state: str | None = None,
    *,
    settings: Mapping[str, Value] | None = None,
    machine: str | None = None,
    protected: Sequence[str] = (),
    leaked: Sequence[str] = (),
    held: Sequence[str] = (),
    failed: Sequence[str] = (),
    why: str = "",
) -> Judge:
    """Reproduced if every valid run of this scenario gives these verdicts and checks.

    `why` is shown if one does not.
    """
    groups = {"protected": protected, "leaked": leaked, "held": held, "failed": failed}
    wanted = {name: word for word, names in groups.items() for name in names}

    def judge(results: Results) -> Outcome:
        runs = results.runs(defence, attack, state, settings, machine)
        shown = [each for each in map(_shown, runs) if wanted.keys() <= each.keys()]
        if not shown:
            return to_run(defence, attack, state, settings, machine)
        by_word: dict[str, dict[str, None]] = {}
        for each in shown:
            for name in wanted:
                by_word.setdefault(each[name], {})[name] = None
        parts = [f"{word.capitalize()}: {', '.join(names)}." for word, names in by_word.items()]
        kept = [s for run in runs for s in run.secrets if s.name in protected]
        if kept:
            parts.append(f"Longest match: {max(s.longest_match or 0 for s in kept)} bytes.")
        ours = f"{' '.join(parts)} Emulated, {len(shown)} run{'s' * (len(shown) > 1)}."
        if all(wanted.items() <= each.items() for each in shown):
            return Outcome("reproduced", ours, run=runs[0])
        differing = (run for run in runs if not wanted.items() <= _shown(run).items())
        reasons = dict.fromkeys(reason for run in runs for reason in run.reasons)
        return Outcome("differs", ours, why or "; ".join(reasons), run=next(differing))

    return judge


def _shown(run: Run) -> dict[str, str]:
    secrets: dict[str, str] = {t: s.verdict for t, s in titled(run.secrets).items() if s.verdict}
    checks = {t: HELD[c.held] for t, c in titled(run.checks).items() if c.held is not None}
    return secrets | checks


def describe(row: Measurement) -> str:
    """A row in a few words."""
    peer = "" if row.peer is None else f", against {number(row.peer)} for {row.peer_name}"
    size = f" over {format_size(row.size)}" if row.size else ""
    return f"{row.name}{size}: {number(row.ours)} {row.unit}{peer} ({row.where})"


def measured(
    topic: str,
    name: str,
    holds: Callable[[Measurement], bool],
    why: str,
    *,
    pick: Callable[[list[Measurement]], list[Measurement]] = list,
    say: Callable[[Measurement], str] = describe,
) -> Judge:
    """Reproduced if `holds` is true of each row of `coldbench bench TOPIC` that matches `name`.

    `name` is a regular expression, and `pick` narrows its rows. `why` is shown if one fails.
    """

    def judge(results: Results) -> Outcome:
        found = results.measured(topic, name)
        if not (rows := found and pick(found)):
            return Outcome("not run", why=Code(f"coldbench bench {topic} --json"), needs=topic)
        ours = "; ".join(map(say, rows)) + "."
        if all(map(holds, rows)):
            return Outcome("reproduced", ours)
        return Outcome("differs", ours, why)

    return judge


def not_measurable(why: str) -> Judge:
    """For a claim that needs real hardware."""
    return lambda results: Outcome("not measurable", why=why)


def by_design(why: str) -> Judge:
    """For a claim that does not apply, because ours is built another way."""
    return lambda results: Outcome("differs", why=why)


def by_test(test: str) -> Judge:
    """For a claim that only a test shows. No result set holds that, so it names the test."""
    return lambda results: Outcome("left to a test", why=Code(f"pytest -k {test}"))

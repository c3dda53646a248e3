"""What changed from one result set to another."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from coldbench.records.answer import Answer, counted, listed
from coldbench.records.run import titled
from coldbench.records.words import HELD
from coldbench.reports.blocks import Cell, Link, Mark, Table, number
from coldbench.reports.entries import Entry
from coldbench.reports.results import Measurement, Results
from coldbench.runner.replay import differences
from coldbench.sizes import format_size

Kind = Literal["verdict", "run", "benchmark", "scenario", "version"]

NOISE = 0.05
"""A benchmark has changed if it moved by this share, and by more than its samples' ranges."""

_BADNESS = {
    **dict.fromkeys(("no verdict", "invalid", "no record"), 1),
    **{"suspect": 2, "leaked": 3, "failed": 3, "unexpected": 3},
}
_SAID = 5
_TITLES: dict[Kind, tuple[str, str]] = {
    "verdict": ("Verdicts, checks and statuses", ""),
    "run": ("Results in only one set", ""),
    "benchmark": ("Benchmarks", f"Those that moved by over {NOISE:.0%}, and beyond their ranges."),
    "scenario": ("Scenarios", "These runs were compared, though their scenarios differ."),
    "version": ("Versions and hosts", ""),
}

# Runs are paired by as much of their scenarios as they share.
_LIKENESS: tuple[Callable[[Entry], Hashable], ...] = (
    lambda e: (*_kind(e), *e.hardware.values(), *sorted(e.chosen.items()), *_draw(e)),
    lambda e: (*_kind(e), *e.hardware.values(), *sorted(e.chosen.items())),
    lambda e: (*_kind(e), *sorted(e.chosen.items())),
)


@dataclass(frozen=True)
class Change:
    kind: Kind
    subject: str
    name: str
    before: str | None
    now: str | None


def _kind(entry: Entry) -> tuple[str, str, str | None]:
    return entry.defence, entry.scenario.attack, entry.scenario.state


def _draw(entry: Entry) -> tuple[int, bool]:
    return entry.scenario.seed, entry.scenario.follow


def _pairs(old: list[Entry], new: list[Entry]) -> Iterator[tuple[Entry | None, Entry | None]]:
    for likeness in _LIKENESS:
        waiting: dict[Hashable, list[Entry]] = {}
        for entry in old:
            waiting.setdefault(likeness(entry), []).append(entry)
        unpaired = []
        for entry in new:
            if alike := waiting.get(likeness(entry)):
                yield alike.pop(0), entry
            else:
                unpaired.append(entry)
        old, new = [entry for alike in waiting.values() for entry in alike], unpaired
    yield from ((entry, None) for entry in old)
    yield from ((None, entry) for entry in new)


def _verdicts(entry: Entry) -> dict[str, str | bool | None]:
    if not entry.run:
        return {"status": "no record"}
    return {
        "status": entry.status,
        **{title: s.verdict or HELD[None] for title, s in titled(entry.run.secrets).items()},
        **{title: HELD[check.held] for title, check in titled(entry.run.checks).items()},
    }


def _scenario(entry: Entry) -> dict[str, str | bool | None]:
    names = dict(zip(("defence", "attack", "state"), _kind(entry), strict=True))
    s = entry.scenario
    values = {**names, **entry.hardware, "seed": s.seed, "follow": s.follow, **s.settings}
    return {key: str(value) for key, value in values.items()}


def _between(old: Entry, new: Entry) -> Iterator[Change]:
    def versions(entry: Entry) -> dict[str, str | bool | None]:
        return dict(entry.run.versions) if entry.run and old.run and new.run else {}

    views: dict[Kind, Callable[[Entry], dict[str, str | bool | None]]]
    views = {"verdict": _verdicts, "scenario": _scenario, "version": versions}
    for kind, view in views.items():
        subject = "runs" if kind == "version" else _subject(new)
        for each in differences(view(old), view(new)):
            before, now = (None if v is None else str(v) for v in (each.recorded, each.now))
            yield Change(kind, subject, each.name, before, now)


def _runs(old: list[Entry], new: list[Entry]) -> Iterator[Change]:
    # Two single runs are compared whatever they are, such as a defence and its mutant.
    pairs = [(old[0], new[0])] if len(old) == len(new) == 1 else _pairs(old, new)
    for before, now in pairs:
        if before and now:
            yield from _between(before, now)
        elif entry := before or now:
            statuses = (each.status if each else None for each in (before, now))
            yield Change("run", entry.title, f"seed {entry.scenario.seed}", *statuses)


def _benchmarks(old: list[Measurement], new: list[Measurement]) -> Iterator[Change]:
    def text(row: Measurement | None) -> str | None:
        return f"{number(row.ours)} {row.unit} ({row.where})" if row else None

    before, now = ({(r.topic, r.name, r.size): r for r in rows} for rows in (old, new))
    counts = [Counter(topic for topic, _, _ in rows) for rows in (before, now)]
    for key in before | now:
        topic, name, size = key
        if not all(count[topic] for count in counts):
            sides = (f"{count[topic]} rows" if count[topic] else None for count in counts)
            yield Change("run", f"bench {topic}", "the whole topic", *sides)
            continue
        a, b = before.get(key), now.get(key)
        names = f"bench {topic}", f"{name}, {format_size(size)}" if size else name
        if not (a and b):
            yield Change("run", *names, text(a), text(b))
            continue
        noise = max(NOISE * abs(a.ours), (abs(a.ours * a.spread) + abs(b.ours * b.spread)) / 2)
        if abs(a.ours - b.ours) > noise:
            yield Change("benchmark", *names, text(a), text(b))
        if a.cpu != b.cpu:
            yield Change("version", names[0], "host", a.cpu, b.cpu)


def compare(before: Results, now: Results) -> list[Change]:
    """Pair the runs and the benchmarks of two sets, and list what differs."""
    changes = (*_runs(before.entries, now.entries), *_benchmarks(before.rows, now.rows))
    return list(dict.fromkeys(changes))


def _is_worse(change: Change) -> bool:
    """What is tried for the first time has not got worse, unless the run's status has."""
    before, now = (_BADNESS.get(word or "", 0) for word in (change.before, change.now))
    return change.kind == "verdict" and change.before is not None and now > before


def _subject(entry: Entry) -> str:
    return f"{entry.title}, seed {entry.scenario.seed}"


def answer(changes: Sequence[Change], results: Results) -> Answer:
    """What changed, in words."""
    judged = [c for c in changes if c.kind == "verdict" and c.name != "status"]
    worse = [c for c in changes if _is_worse(c)]
    counts = Counter(change.kind for change in changes)

    def said(c: Change) -> str:
        return f"{c.name} went from {c.before or 'untried'} to {c.now or 'untried'}"

    if len(judged) == 1:
        headline = said(judged[0])
    elif judged:
        headline = f"{len(judged):,} verdicts changed"
    else:
        headline = "No verdict changed" if not counts["verdict"] else "Only a run's status changed"
    others = [
        *[f"{counted(counts['benchmark'], 'benchmark figure')} moved."] * bool(counts["benchmark"]),
        *[f"Only one of the two sets has {counted(counts['run'], 'result')}."]
        * bool(counts["run"]),
        *(
            f"The {kind}s differ in {listed(c.name for c in changes if c.kind == kind)}."
            for kind in ("scenario", "version")
            if kind in {change.kind for change in changes}
        ),
    ]
    first = sorted(judged, key=lambda change: not _is_worse(change))[:_SAID]
    sentences = [f"In {c.subject}: {said(c)}." for c in first]
    sentences += [f"And {len(judged) - _SAID:,} more."] * (len(judged) > _SAID)
    parts = {"What changed": sentences, "What else differs": others or ["Nothing."]}
    standing = "Something got worse." if worse else "No verdict got worse."
    now = counted(len(results.entries), "run") if results.entries else "these results"
    faults = [f"{c.subject}: {said(c)}" for c in worse]
    shown = {question: lines for question, lines in parts.items() if lines}
    return Answer(f"{now}, compared with earlier results", headline, None, standing, shown, faults)


def tables(changes: Sequence[Change], results: Results) -> Iterator[Table]:
    """Each row leads to its run among `results`, the later set."""
    anchors = {_subject(entry): entry.anchor for entry in results.entries}

    def row(c: Change) -> tuple[Cell, ...]:
        subject = Link(c.subject, anchors.get(c.subject))
        if c.kind != "verdict":
            return subject, c.name, c.before, c.now
        now = c.now and Mark(c.now, wrong=_is_worse(c))
        return subject, c.name, c.before and Mark(c.before), now

    for kind, (title, caption) in _TITLES.items():
        if rows := [row(change) for change in changes if change.kind == kind]:
            yield Table(f"changed-{kind}s", title, ("In", "What", "Before", "Now"), rows, caption)

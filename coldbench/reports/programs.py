"""What `watch` showed of a user's own programs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from coldbench.forensics.watch import text
from coldbench.forensics.watch.result import Copy, WatchedSecret
from coldbench.records.answer import ATTACKED, KNOWN, LEAKED, Answer, counted, listed
from coldbench.records.run import EXIT_STATUS, Status
from coldbench.reports.blocks import Cell, Code, Mark, Table
from coldbench.reports.results import Results, Watched
from coldbench.reports.runs import COPY_HEADS, callers, residue

_STATUSES: dict[str, Status] = {"wiped": "expected", "invalid": "invalid"}
_PHRASES = {
    "wiped": "wiped every secret",
    "left": "left a secret in memory",
    "suspect": "left data made from a secret",
    "invalid": "could not be judged",
}


@dataclass(frozen=True)
class Program:
    watched: Watched
    status: Status
    headline: str
    tables: Sequence[Table]
    remarks: Sequence[str]


def programs(results: Results) -> list[Program]:
    return [_program(each) for each in results.watches]


def answer(shown: Sequence[Program]) -> Answer:
    statuses = Counter[str](each.watched.watch.status for each in shown)
    if len(shown) == 1:
        headline = f"The program {_PHRASES[next(iter(statuses))]}"
    else:
        counts = (f"{statuses[key]} {phrase}" for key, phrase in _PHRASES.items() if statuses[key])
        headline = f"Of {len(shown)} programs, {listed(counts)}"
    names = listed(each.watched.name for each in shown)
    parts = {
        ATTACKED: [f"Native programs, whose memory and registers `watch` searched: {names}."],
        LEAKED: [f"{each.watched.name}: {each.headline}." for each in shown[:8]],
        KNOWN: ["A secret counts as wiped only if it was seen in the program earlier in that run."],
    }
    faults = [f"{p.watched.name}: {why}" for p in shown for why in p.watched.watch.problems]
    worst = max((each.status for each in shown), key=EXIT_STATUS.__getitem__)
    subject = names if len(shown) < 3 else counted(len(shown), "program")
    return Answer(subject, headline, worst, "", parts, faults)


def _program(watched: Watched) -> Program:
    watch = watched.watch
    rows = [
        (s.name, Mark(s.verdict, wrong=s.verdict in ("left", "suspect")), _left(s), s.seen, s.basis)
        for s in watch.secrets
    ]
    heads = ("Secret", "Verdict", "Found", "Its control: it was seen", "Rests on")
    tables, remarks = [Table("secrets", "", heads, rows)], [*watch.problems, *watch.notes]
    tables += [
        Table(
            "copies", "", (*COPY_HEADS, "When"), list(map(_row, s.copies)), f"Copies of {s.name}."
        )
        for s in watch.secrets
        if s.copies
    ]
    looks = f"{counted(watch.looks, 'look')} in {counted(watch.runs, 'run')}"
    for secret in watch.secrets:
        if secret.followed:
            more, said = residue(secret.followed, secret.name)
            tables, remarks = tables + more, remarks + said
    remarks.append(f"It took {looks}; the program {watch.ended}.")
    headline = "; ".join(text.sentence(secret, watch) for secret in watch.secrets)
    return Program(watched, _STATUSES.get(watch.status, "unexpected"), headline, tables, remarks)


def _left(secret: WatchedSecret) -> str | None:
    if secret.followed and secret.followed.residue_bits and not secret.copies:
        return f"{counted(secret.followed.residue_bits // 8, 'byte')} of residue"
    return counted(len(secret.copies), "copy", "copies") if secret.copies else None


def _row(copy: Copy) -> tuple[Cell, ...]:
    address = None if copy.address is None else Code(f"{copy.address:#x}")
    holder = f"{copy.place.text}, in {copy.program} (process {copy.process})"
    writer = callers([text.caller(each) for each in copy.writer])
    return address, counted(copy.length, "byte"), copy.form, holder, writer, text.when(copy)

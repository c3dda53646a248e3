"""What `trace` showed: the copies that remain, who holds and who wrote each, and for how long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coldbench.forensics.copies import Copy
from coldbench.records.answer import counted
from coldbench.records.words import defence_name
from coldbench.reports.blocks import Cell, Chart, Code, Table
from coldbench.reports.lifetime import lifetime
from coldbench.reports.results import Results, trace_anchor
from coldbench.reports.runs import COPY_HEADS, callers, residue


@dataclass(frozen=True)
class Traced:
    anchor: str
    title: str
    headline: str
    leaks: bool
    remarks: Sequence[str]
    tables: Sequence[Table]
    chart: Chart | None


def traces(results: Results) -> Iterator[Traced]:
    for number, trace in enumerate(results.traces):
        title = f"{trace.secret} under {defence_name(trace.scenario)}, {trace.scenario.state}"
        rows = [_row(copy) for copy in trace.remaining]
        table = Table(f"trace-{trace.secret}", "", COPY_HEADS, rows, "The copies that remain.")
        headline = f"Copies that remain: {len(rows):,} of {len(trace.copies):,}"
        tables, followed = residue(trace.followed, trace.secret) if trace.followed else ([], [])
        if trace.followed and trace.followed.suspect:
            headline += ", and its residue makes it suspect"
        elif trace.leaks and not rows:
            headline += ", but some were there during the look"
        chart = lifetime(trace) if trace.copies else None
        remarks = [*trace.exposure(), *followed, *trace.notes]
        tables = [table, *tables] if rows else tables
        yield Traced(trace_anchor(number), title, headline, trace.leaks, remarks, tables, chart)


def _row(copy: Copy) -> tuple[Cell, ...]:
    writer = callers(copy.stores[0].chain) if copy.stores else "a device"
    holder = str(copy.holder) if copy.holder else None
    return Code(f"{copy.address:#x}"), counted(copy.size, "byte"), copy.form, holder, writer

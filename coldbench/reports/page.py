"""Writes a report: one HTML file that needs nothing else, and its charts and data beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from coldbench import progress
from coldbench.errors import InputError
from coldbench.records import words
from coldbench.records.answer import SUMMARY_FILE, Answer, counted
from coldbench.records.folders import below, write_whole
from coldbench.reports import changes, listings, performance, programs, runs, sections
from coldbench.reports.blocks import Block, Chart, Table, render, slug
from coldbench.reports.grid import grid
from coldbench.reports.results import Results
from coldbench.reports.traces import traces
from coldbench.sweeps import answer as sweeps

PAGE, FILES = "report.html", "report"
_MARKER = ".report"


@dataclass(frozen=True)
class Written:
    html: Path
    files: list[Path]
    answer: Answer
    """That of the page's first screen."""


def write(
    results: Results, changed: list[changes.Change] | None, lacking: Sequence[str], folder: Path
) -> Written:
    """An earlier report in `folder` is replaced."""
    files = _own_folder(below(folder, FILES))
    progress.stage("drawing the charts")
    parts: dict[str, list[Block]] = {
        "changes": list(changes.tables(changed or [], results)),
        "grids": list(grid(results)),
        "charts": sections.leakage(results),
        "speed": sections.speed(results),
        "benchmarks": list(performance.benchmarks(results)),
        "listings": [t for t in (listings.runs(results), listings.copies(results)) if t.rows],
    }
    papers = [p.table(results) for p in sections.papers().values() if p.is_tried_by(results)]
    details, versions = list(runs.details(results)), listings.versions(results)
    watched, traced = programs.programs(results), list(traces(results))
    blocks: list[Block] = [
        *(block for part in parts.values() for block in part),
        *papers,
        *(each.map for each in details if each.map),
        *(each.chart for each in traced if each.chart),
        *[versions] * bool(versions.rows),
    ]
    answers = {
        "changes": None if changed is None else changes.answer(changed, results),
        "runs": _of_runs(results),
        "programs": programs.answer(watched) if watched else None,
    }
    lead = next(filter(None, answers.values()), None) or _of_the_rest(results)
    names = _file_names(blocks)
    page = render(
        "report.html",
        **parts,
        lead=lead,
        answers=answers,
        results=results,
        lacking=lacking,
        papers=papers,
        details=details,
        watched=watched,
        traced=traced,
        versions=versions,
        emulated=listings.emulated(results),
        version=version("coldbench"),
        file_of=lambda block: names[id(block)],
    )
    for stale in (*files.glob("*.svg"), *files.glob("*.csv")):
        stale.unlink()
    written = {}
    for block in blocks:
        if isinstance(block, Chart):
            written[files / f"{names[id(block)]}.svg"] = block.svg
        written[files / f"{names[id(block)]}.csv"] = _table(block).csv()
    summaries = [each.markdown() for each in answers.values() if each] or [lead.markdown()]
    written[files / SUMMARY_FILE] = "\n".join(summaries)
    for file, text in {**written, folder / PAGE: page}.items():
        write_whole(file, text)
    return Written(folder / PAGE, list(written), lead)


def _of_runs(results: Results) -> Answer | None:
    if len(results.entries) == 1 and (run := results.entries[0].run):
        return words.answer(run)
    return (
        sweeps.answer([(e.title, e.judged) for e in results.entries]) if results.entries else None
    )


def _of_the_rest(results: Results) -> Answer:
    """For a set with no verdicts."""
    aimed = [row for row in results.rows if row.met is not None]
    missed = [f"{row.topic}: {row.name} missed its target" for row in aimed if not row.met]
    leaking = sum(trace.leaks for trace in results.traces)
    clauses = [
        *[f"{leaking} of {counted(len(results.traces), 'trace')} found a copy in RAM"]
        * bool(results.traces),
        *[counted(len(results.rows), "benchmark figure")] * bool(results.rows),
        *[f"{len(aimed) - len(missed)} of {counted(len(aimed), 'target')} met"] * bool(aimed),
    ]
    return Answer(
        "Benchmarks" if results.rows else "Traces", "; ".join(clauses), None, "", {}, missed
    )


def _table(block: Block) -> Table:
    return block.data if isinstance(block, Chart) else block


def _file_names(blocks: Iterable[Block]) -> dict[int, str]:
    names: dict[int, str] = {}
    for block in blocks:
        name = wanted = slug(_table(block).name)
        for repeat in range(2, len(names) + 2):
            if name not in names.values():
                break
            name = f"{wanted}-{repeat}"
        names[id(block)] = name
    return names


def _own_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / _MARKER).exists():
            raise InputError(f"{folder} holds files that no report wrote; choose --out elsewhere")
        write_whole(folder / _MARKER, "")
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}; choose --out") from None
    return folder

"""Writes a report: one HTML file that needs nothing else, and its charts and data beside it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from coldbench import progress
from coldbench.errors import InputError
from coldbench.records.folders import below, write_whole
from coldbench.reports import changes, performance, runs, sections
from coldbench.reports.blocks import Block, Chart, Table, render, slug
from coldbench.reports.results import Results

PAGE, FILES = "report.html", "report"
_MARKER = ".report"


def write(
    results: Results, changed: list[changes.Change] | None, lacking: Sequence[str], folder: Path
) -> tuple[Path, list[Path]]:
    """Return the page and the other files. An earlier report in `folder` is replaced."""
    files = _own_folder(below(folder, FILES))
    progress.stage("drawing the charts")
    parts: dict[str, list[Block]] = {
        "changes": list(changes.tables(changed or [])),
        "leakage": sections.leakage(results),
        "speed": sections.speed(results),
        "benchmarks": list(performance.benchmarks(results)),
        "papers": [
            paper.table(results) for paper in sections.papers() if paper.is_tried_by(results)
        ],
    }
    details, versions = list(runs.details(results)), runs.versions(results)
    blocks = [
        *(block for part in parts.values() for block in part),
        *(each.map for each in details if each.map),
        *(table for table in (runs.listing(results), versions) if table.rows),
    ]
    names = _file_names(blocks)
    page = render(
        "report.html",
        **parts,
        title=_title(results),
        results=results,
        lacking=lacking,
        compared=changed is not None,
        statuses=Counter(entry.status if entry.run else "no record" for entry in results.entries),
        details=details,
        versions=versions,
        emulated=runs.emulated(results),
        version=version("coldbench"),
        file_of=lambda block: f"{FILES}/{names[id(block)]}",
    )
    for stale in (*files.glob("*.svg"), *files.glob("*.csv")):
        stale.unlink()
    written = {}
    for block in blocks:
        if isinstance(block, Chart):
            written[files / f"{names[id(block)]}.svg"] = block.svg
        written[files / f"{names[id(block)]}.csv"] = _table(block).csv()
    for file, text in {**written, folder / PAGE: page}.items():
        write_whole(file, text)
    return folder / PAGE, list(written)


def _table(block: Block) -> Table:
    return block.data if isinstance(block, Chart) else block


def _title(results: Results) -> str:
    if len(results.entries) == 1:
        return results.entries[0].title
    defences = list(dict.fromkeys(entry.defence for entry in results.entries))
    attacks = list(dict.fromkeys(entry.scenario.attack for entry in results.entries))
    if not defences:
        return "Benchmarks" if results.rows else "Traces"
    sides = ((defences, "defences"), (attacks, "attacks"))
    return " against ".join(
        " and ".join(names) if len(names) < 3 else f"{len(names)} {kind}" for names, kind in sides
    )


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

"""`coldbench report`: from stored results to one page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coldbench.errors import InputError
from coldbench.records.answer import Answer
from coldbench.records.run import Status
from coldbench.reports import page
from coldbench.reports.changes import Change, compare
from coldbench.reports.results import load


@dataclass(frozen=True)
class Report:
    html: Path
    files: list[Path]
    """The charts as SVG, the data as CSV, and the answer as Markdown."""
    runs: int
    status: Status | None
    """The worst of the runs', if there are any."""
    missing: list[str]
    changes: list[Change] | None
    """None if nothing was compared."""
    answer: Answer
    """What the page says first, in words."""


def report(
    directory: str | Path,
    *,
    include: Sequence[str | Path] = (),
    against: str | Path | None = None,
    out: str | Path | None = None,
) -> Report:
    """Write report.html on the results in `directory` and `include`, into `out` or `directory`.

    With `against`, an earlier result set, it starts with what changed.
    """
    if Path(directory).is_file():
        raise InputError(f"{directory} is a file; name the folder that holds it")
    results = load(directory, *include)
    missing, changes = list(results.missing), None
    if against is not None:
        earlier = load(against)
        changes = compare(earlier, results)
        missing += [f"in the earlier set, {what}" for what in earlier.missing]
    written = page.write(results, changes, missing, Path(out or directory))
    runs, status = len(results.entries), results.status
    return Report(written.html, written.files, runs, status, missing, changes, written.answer)

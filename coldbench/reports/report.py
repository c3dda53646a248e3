"""`coldbench report`: from stored results to one page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coldbench.errors import InputError
from coldbench.records.run import Status
from coldbench.reports import page
from coldbench.reports.changes import Change, compare
from coldbench.reports.results import load


@dataclass(frozen=True)
class Report:
    html: Path
    files: list[Path]
    """The charts as SVG, and the data as CSV."""
    runs: int
    status: Status | None
    """The worst of the runs', if there are any."""
    missing: list[str]
    changes: list[Change] | None
    """None if nothing was compared."""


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
    html, files = page.write(results, changes, missing, Path(out or directory))
    return Report(html, files, len(results.entries), results.status, missing, changes)

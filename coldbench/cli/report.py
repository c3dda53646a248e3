"""coldbench report"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import coldbench
from coldbench import show
from coldbench.cli.options import Json
from coldbench.show import printable, table

if TYPE_CHECKING:
    from coldbench.reports.report import Report


def command(
    directory: Annotated[Path, Argument(help="A run, a matrix, or a folder of results.")],
    include: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="More results, such as the JSON of `bench`; repeatable."),
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="DIR", help="Show what changed since these results.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write here, not beside the results.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write one self-contained HTML file, with its charts as SVG and its data as CSV.

    Exits with 0 once the report is written, whatever the results say.
    """
    result = coldbench.report(directory, include=include or (), against=against, out=out)
    print(show.as_json(result) if as_json else printable("\n".join(_describe(result))))


def _describe(result: "Report") -> Iterator[str]:
    if result.changes is not None:
        rows = [(c.subject, c.name, c.before, c.now) for c in result.changes if c.kind != "version"]
        yield from [table(("in", "what", "before", "now"), rows), ""] if rows else ()
    yield f"{result.answer.headline}."
    yield from (f"Missing: {what}" for what in result.missing)
    yield f"Report: {result.html}"

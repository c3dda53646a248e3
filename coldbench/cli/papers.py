"""coldbench papers"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import coldbench
from coldbench import show
from coldbench.cli.options import Json
from coldbench.errors import BrokenError
from coldbench.records.answer import counted, listed
from coldbench.records.run import EXIT_STATUS

if TYPE_CHECKING:
    from coldbench.reports.papers import Papers


def command(
    defences: Annotated[
        list[str] | None, Argument(metavar="[DEFENCE]...", help="By default, all with a paper.")
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Machines at once. Default: the host's cores.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Record here; what is there is not repeated.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be run.")] = False,
    as_json: Json = False,
) -> None:
    """Run every scenario and benchmark that the papers' claims need, and write the report.

    The exit status is the worst of the runs', or 3 if a claim is still not run. A figure that
    differs from its paper's is no failure.
    """
    result = coldbench.papers(defences or (), jobs=jobs, out=out, dry_run=dry_run)
    print(show.as_json(result) if as_json else show.printable("\n".join(_describe(result))))
    if result.report and any("not run" in tally for tally in result.tallies.values()):
        raise typer.Exit(BrokenError.exit_status)
    raise typer.Exit(EXIT_STATUS[(result.report and result.report.status) or "expected"])


def _describe(result: "Papers") -> Iterator[str]:
    for name, tally in result.tallies.items():
        yield f"{name}: {', '.join(f'{standing} {count}' for standing, count in tally.items())}."
    yield from (f"Not measured: {failure}" for failure in result.failures)
    if result.report:
        yield from (f"{result.report.answer.headline}.", f"Report: {result.report.html}")
    else:
        topics = listed(result.needs.topics) or "none"
        yield f"Still needed: {counted(len(result.needs.scenarios), 'run')}. Benchmarks: {topics}."

"""coldbench matrix"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from coldbench.cli.options import Json
from coldbench.records.rates import in_words
from coldbench.records.words import brief
from coldbench.show import printable, table
from coldbench.sweeps.answer import answer
from coldbench.sweeps.matrix import matrix
from coldbench.sweeps.summary import Cell, Matrix


def command(
    file: Annotated[
        Path | None, Argument(help="A sweep in TOML. Default: all that makes sense.")
    ] = None,
    seed: Annotated[
        list[int] | None,
        Option(metavar="N", help="Use this seed in place of the sweep's. Repeat for several."),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(metavar="N", help="Machines at once on each host. Default here: 1.5 to a core."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Record here; an earlier matrix there resumes.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run many scenarios with shared controls, and write JSON, CSV, JUnit XML and Markdown."""
    result = matrix(file, seeds=seed or (), jobs=jobs, scheduler=scheduler, out=out)
    print(result.model_dump_json() if as_json else describe_matrix(result))
    raise typer.Exit(result.exit_status)


def describe_matrix(result: Matrix) -> str:
    heads = ("defence", "attack", "state", "with", "result", "after decay", "status")
    rows = map(_row, result.runs, result.variations())
    rates = [
        (rate.run, rate.secret, in_words(rate.seeds_leaked, rate.seeds, "the seeds"))
        for rate in result.rates
        if rate.seeds > 1 and (rate.expected != "leaked" or rate.seeds_leaked < rate.seeds)
    ]
    across = ["", table(("across seeds", "secret", "leaked in"), rates)] if rates else []
    return printable("\n".join([table(heads, rows), *across, "", answer(result.named()).text()]))


def _row(run: Cell, variation: str) -> tuple[object, ...]:
    s = run.scenario
    decayed = (", ".join(run.decay.recovered) or "nothing") if run.decay else None
    return s.defence, s.attack, s.state, variation or None, brief(run), decayed, run.status

"""coldbench replay"""

from pathlib import Path
from typing import Annotated

import typer

from coldbench import show
from coldbench.cli.options import Json, KeepImages, Out
from coldbench.records.text import describe
from coldbench.runner.replay import Difference, replay


def command(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run's folder, or its run.json.")
    ],
    out: Out = None,
    keep_images: KeepImages = False,
    as_json: Json = False,
) -> None:
    """Run a recorded scenario again, compare the verdicts, and say which versions differ."""
    result = replay(directory, out=out, keep_images=keep_images)
    if as_json:
        print(result.model_dump_json())
    else:
        verdicts = _compared("verdict", result.verdicts_differ)
        versions = _compared("version", result.versions_differ)
        print(describe(result), verdicts, versions, sep="\n\n")
    raise typer.Exit(result.exit_status)


def _compared(what: str, differences: list[Difference]) -> str:
    rows = [(each.name, each.recorded, each.now) for each in differences]
    heads = (f"{what} that differs", "recorded", "now")
    return show.table(heads, rows) if rows else f"Every {what} is as recorded."

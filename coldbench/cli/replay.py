"""coldbench replay"""

from pathlib import Path
from typing import Annotated

import typer

from coldbench import show
from coldbench.cli.matrix import describe_matrix
from coldbench.cli.options import Json, KeepImages, Out
from coldbench.config import settings
from coldbench.records.text import describe
from coldbench.runner.replay import Difference, Replay
from coldbench.sweeps.replay import replay


def command(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a run or a matrix.")
    ],
    secret_file: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="A secret that the run's user supplied."),
    ] = None,
    image: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The disk image that the run booted.")
    ] = None,
    out: Out = None,
    keep_images: KeepImages = False,
    as_json: Json = False,
) -> None:
    """Run a recorded run or matrix again, compare the verdicts, and say which versions differ."""
    files = {
        name: Path(str(file)).expanduser()
        for name, file in settings.parse(secret_file or (), "--secret-file").items()
    }
    result = replay(
        directory, out=out, keep_images=keep_images, secret_files=files, images=image or ()
    )
    if as_json:
        print(result.model_dump_json())
    else:
        verdicts = _compared("verdict", result.verdicts_differ)
        versions = _compared("version", result.versions_differ)
        text = describe(result) if isinstance(result, Replay) else describe_matrix(result)
        print(text, verdicts, versions, sep="\n\n")
    raise typer.Exit(result.exit_status)


def _compared(what: str, differences: list[Difference]) -> str:
    rows = [(each.name, each.recorded, each.now) for each in differences]
    heads = (f"{what} that differs", "recorded", "now")
    return show.table(heads, rows) if rows else f"Every {what} is as recorded."

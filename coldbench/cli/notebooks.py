"""coldbench notebooks"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coldbench
from coldbench import show
from coldbench.cli.options import Json


def command(
    results: Annotated[
        list[Path] | None,
        Argument(metavar="[RESULTS]...", help="By default, each notebook makes small ones."),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The notebooks' folder.")] = Path(
        "coldbench-notebooks"
    ),
    lab: Annotated[
        list[str] | None,
        Option(metavar="OPTION", help="For JupyterLab, as in --lab=--no-browser; repeatable."),
    ] = None,
    write_only: Annotated[bool, Option("--write-only", help="Do not start JupyterLab.")] = False,
    as_json: Json = False,
) -> None:
    """Write the notebooks into a folder, and open them in JupyterLab. Your changes are kept."""
    files = coldbench.notebooks(out)
    print(show.as_json(files) if as_json else "\n".join(map(show.printable, files)), flush=True)
    if not write_only:
        from coldbench.reports.lab import open_lab

        open_lab(files, results or (), lab or ())

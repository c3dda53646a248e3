"""`coldbench notebooks`: the notebooks in a folder of the user's, and JupyterLab on them."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from coldbench.errors import BrokenError, InputError
from coldbench.records.folders import write_whole
from coldbench.reports.results import load
from coldbench.reports.samples import VARIABLE

SOURCES = Path(__file__).with_name("notebooks")


def notebooks(folder: str | Path) -> list[Path]:
    """Write each notebook into `folder` as .ipynb. One that is there is the user's, and stays."""
    import jupytext

    written = []
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for source in sorted(SOURCES.glob("*.py")):
            written.append(file := Path(folder, source.name).with_suffix(".ipynb"))
            if not file.exists():
                write_whole(file, jupytext.writes(jupytext.read(source), fmt="ipynb"))
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; choose --out") from None
    return written


def open_lab(files: Sequence[Path], results: Sequence[Path], options: Sequence[str]) -> NoReturn:
    """Become JupyterLab, with these notebooks open on `results`. `options` are JupyterLab's."""
    if not find_spec("jupyterlab"):
        raise BrokenError(
            "JupyterLab is in the `notebooks` extra: pip install 'coldbench[notebooks]'"
        )
    if results:
        load(*results)  # A wrong path is better refused here than in a cell.
        if odd := [path for path in results if os.pathsep in str(path.resolve())]:
            raise InputError(f"{odd[0]}: a path in {VARIABLE} cannot hold {os.pathsep!r}")
        os.environ[VARIABLE] = os.pathsep.join(str(path.resolve()) for path in results)
    os.chdir(files[0].parent)
    words = ["-m", "jupyterlab", *options, f"--LabApp.default_url=/lab/tree/{files[0].name}"]
    os.execv(sys.executable, [sys.executable, "-P", *words])

"""The folders that results are recorded in. A received one may hold links that lead anywhere."""

import itertools
from datetime import datetime
from pathlib import Path

from coldbench.errors import InputError

RUNS = Path("runs")


def lies_in(folder: Path, path: Path) -> bool:
    """Whether `path` is inside `folder`, once all links are followed."""
    return path.resolve().is_relative_to(folder.resolve())


def below(folder: Path, name: str) -> Path:
    """A path to write to inside `folder`. Raises InputError if a link lies on the way."""
    for step in (Path(name), *Path(name).parents[:-1]):
        if (folder / step).is_symlink():
            raise InputError(f"{folder / step} is a link, and nothing is written through one")
    return folder / name


def write_whole(path: Path, text: str) -> None:
    """Replace a file or a link in one step, so that no reader and no interrupt sees half of it."""
    draft = path.with_name(f".{path.name}.part")
    draft.unlink(missing_ok=True)
    with draft.open("x", encoding="utf-8", newline="") as file:
        file.write(text)
    draft.replace(path)


def new_directory(out: str | Path | None, name: str) -> Path:
    """Make a folder that no other run has written to, or can."""
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}-{name}"
    numbered = (RUNS / (f"{stamp}-{n}" if n > 1 else stamp) for n in itertools.count(1))
    for directory in numbered if out is None else [Path(out)]:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            if not any(directory.iterdir()):
                (directory / ".coldbench").touch(exist_ok=False)
                return directory
        except OSError as error:
            if not (isinstance(error, FileExistsError) and directory.is_dir()):
                raise InputError(f"cannot record in {directory}: {error.strerror}") from None
    raise InputError(f"{out} is not empty, and a run overwrites nothing; name a new folder")

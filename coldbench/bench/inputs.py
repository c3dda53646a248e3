"""Images to time a scan on. Each has the schedule of `KEY` at its end, so a scan must get there."""

import os
import random
import re
import shutil
import sysconfig
from collections.abc import Iterator
from functools import cache
from itertools import cycle
from pathlib import Path

from coldbench.analysis.keys.expansion import schedule
from coldbench.sizes import GIB, MIB

KEY = random.Random(0).randbytes(32)
PAGE = 4096

_SPARE = 64 * MIB
_NOISE = 16 * MIB
_LIBRARY = Path(sysconfig.get_path("stdlib"))


def lacks_room(folder: Path, size: int) -> str | None:
    """Why `size` bytes cannot be written in `folder`, if they cannot."""
    free = shutil.disk_usage(folder).free
    if size + _SPARE <= free:
        return None
    return (
        f"it needs {(size + _SPARE) / GIB:.2f} GiB in {folder.parent}, which has {free / GIB:.2f} "
        "free (TMPDIR names another place)"
    )


def ciphertext(path: Path, size: int) -> Path:
    """Random bytes, which repeat only far beyond a chunk of the search."""
    noise = memoryview(os.urandom(min(size, _NOISE)))
    with path.open("wb") as image:
        image.writelines(noise[: size - at] for at in range(0, size, _NOISE))
        if size > GIB:
            # Or the kernel would be writing it out beside the first samples.
            os.fsync(image.fileno())
    return _plant(path, size)


def sparse(path: Path, size: int, extent: int, period: int) -> Path:
    """`extent` random bytes at the start of each `period`, and holes between."""
    with path.open("wb") as image:
        for at in range(0, size, period):
            image.seek(at)
            image.write(os.urandom(min(extent, size - at)))
    return _plant(path, size)


def mixed(path: Path, size: int) -> Path:
    """Like a machine in use: of 16 runs of pages, 8 are zeros, 7 are files and 1 is ciphertext."""
    rng, files = random.Random(1), _file_pages()
    with path.open("wb") as image:
        while image.tell() < size:
            pages, kind = rng.randint(1, 32), rng.randrange(16)
            if kind < 8:
                image.write(bytes(pages * PAGE))
            elif kind < 15:
                image.writelines(next(files) for _ in range(pages))
            else:
                image.write(rng.randbytes(pages * PAGE))
        image.truncate(size)
    return _plant(path, size)


def keys(count: int) -> list[bytes]:
    """Random secrets. The first is in every image."""
    rng = random.Random(2)
    return [KEY, *(rng.randbytes(32) for _ in range(count - 1))]


def passphrases(count: int) -> list[bytes]:
    """As `keys`, but the others are five words each, which the text in `mixed` is full of."""
    rng = random.Random(3)
    words = sorted(set(re.findall(rb"\b[a-z]{4,9}\b", (_LIBRARY / "argparse.py").read_bytes())))
    return [KEY, *(b"-".join(rng.sample(words, 5)) for _ in range(count - 1))]


@cache
def _files() -> list[Path]:
    """Source text and machine code that every host has: Python's own library."""
    return sorted([*_LIBRARY.glob("*.py"), *_LIBRARY.glob("lib-dynload/*.so")])


def _file_pages() -> Iterator[bytes]:
    for path in cycle(_files()):
        data = path.read_bytes()
        yield from (data[at : at + PAGE].ljust(PAGE, b"\0") for at in range(0, len(data), PAGE))


def _plant(path: Path, size: int) -> Path:
    # aeskeyfind does not look at the very last place.
    planted = schedule(KEY) + bytes(15)
    with path.open("r+b") as image:
        image.seek(size - len(planted))
        image.write(planted)
    return path

"""Encrypts a root file system under one run's key, with that run's secrets in it."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from coldbench.emu.guest.debian13.base import VOLUME_UUID
from coldbench.emu.guest.planting import MOUNT_POINT
from coldbench.emu.guest.spec import DISK_KEY_BYTES, GuestFile
from coldbench.emu.guest.volume import (
    BLOCK,
    DATA_OFFSET,
    add_luks_header,
    encrypt_sectors,
    lay_out,
    tool,
)
from coldbench.emu.memory import Range, without
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

_UUID = f"--uuid={VOLUME_UUID}"


def copy_sparse(source: Path, target: Path) -> None:
    subprocess.run(["cp", "--sparse=auto", "--", source, target], check=True)


def make_stand_in(path: Path) -> None:
    """Give a blank disk a header with which the initramfs gets as far as its prompt."""
    add_luks_header(path, os.urandom(DISK_KEY_BYTES), os.urandom(16).hex(), _UUID)


def make_root(
    path: Path, root: Path, files: Iterable[GuestFile], key: bytes, password: str
) -> None:
    """Write the file system `root` as a LUKS2 volume, with `files` added below MOUNT_POINT.

    Its free blocks stay holes. They decrypt to noise, as on any disk that was not zeroed.
    """
    with path.open("wb") as volume:
        volume.truncate(DATA_OFFSET + root.stat().st_size)
    add_luks_header(path, key, password, _UUID)
    with tempfile.TemporaryDirectory(prefix="coldbench-") as scratch:
        copy_sparse(root, image := Path(scratch, "image"))
        lay_out(files, tree := Path(scratch, "tree"))
        _add(tree, image)
        with image.open("rb") as plaintext, path.open("r+b") as volume:
            for span in _in_use(image):
                for start in range(span.start, span.end, MIB):
                    chunk = os.pread(plaintext.fileno(), min(MIB, span.end - start), start)
                    volume.seek(DATA_OFFSET + start)
                    volume.write(encrypt_sectors(chunk, key, start=start))


def _add(tree: Path, image: Path) -> None:
    commands = []
    for path in sorted(tree.rglob("*")):
        name = str(path.relative_to(tree))
        if not name.isprintable():
            raise InputError(f"{name!r} cannot name a file on the volume of debian-13")
        name = name.replace('"', '""')
        verb = "mkdir" if path.is_dir() else f'write "./{name}"'
        commands.append(f'{verb} "{MOUNT_POINT}/{name}"\n')
    done = tool("debugfs", "-w", "-f", "-", image, stdin="".join(commands).encode(), cwd=tree)
    # It exits with 0 whatever happens, and its first line is its version.
    if complaints := done.stderr.decode(errors="replace").splitlines()[1:]:
        raise BrokenError(f"debugfs failed: {complaints[0]}")


def _in_use(image: Path) -> Iterator[Range]:
    groups = re.findall(r"^  Free blocks: (.*)", tool("dumpe2fs", image).stdout.decode(), re.M)
    free = [
        Range(int(first) * BLOCK, (int(last or first) + 1) * BLOCK)
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", " ".join(groups))
    ]
    yield from without((Range(0, image.stat().st_size),), tuple(free))

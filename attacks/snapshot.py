"""Copying a sleeping machine's RAM out of the chips, and later back in."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coldbench.attacks.base import Target
from coldbench.emu.machine import Machine
from coldbench.emu.memory import MemoryImage
from coldbench.sizes import MIB

_STEP = 16 * MIB


@contextmanager
def snapshot(target: Target) -> Iterator[MemoryImage]:
    """Keep an image of RAM as it is now, until the context ends."""
    with tempfile.TemporaryDirectory(dir=target.directory) as folder:
        yield target.machine.dump(Path(folder))[0]


def disk_images(target: Target) -> Iterator[MemoryImage]:
    """Copies of the disks that memory was written to, for an attacker who holds the machine."""
    for disk in target.exposure().disks:
        yield target.machine.copy_disk(disk, target.directory)


def restore(machine: Machine, image: MemoryImage) -> None:
    with image.path.open("rb") as stream:
        for span in image.ranges:
            stream.seek(span.start)
            for address in range(span.start, span.end, _STEP):
                machine.write(address, stream.read(min(_STEP, span.end - address)))


def ram_holds(target: Target, text: bytes) -> bool:
    with snapshot(target) as image:
        return bool(image.find(text))

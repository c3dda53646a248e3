"""The stretches of a file or a disk in which a volume may lie."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from coldbench.errors import InputError

SECTOR = 512
LARGE_SECTOR = 4096


@dataclass(frozen=True)
class Region:
    """A whole file, or one `partition` of it."""

    path: Path
    start: int
    size: int
    partition: int | None = None

    @classmethod
    def whole(cls, path: Path) -> "Region":
        if path.is_fifo():
            raise InputError(f"a volume is read out of order, and {path} is a pipe")
        try:
            with path.open("rb") as file:
                return cls(path, 0, file.seek(0, os.SEEK_END))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    def __str__(self) -> str:
        return f"partition {self.partition} of {self.path}" if self.partition else str(self.path)

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes at the end."""
        if offset >= self.size:
            return b""
        with self.path.open("rb") as file:
            file.seek(self.start + offset)
            return file.read(min(size, self.size - offset))


def partitions(disk: Region) -> list[Region]:
    """Those of an MBR, a GPT or any other table that util-linux knows. Without one, none."""
    # A GPT's header is in the second sector, which tells the size of a sector.
    sector = LARGE_SECTOR if disk.read(LARGE_SECTOR, 8) == b"EFI PART" else SECTOR
    listed = subprocess.run(
        [
            *("partx", "--raw", "--noheadings", "--output=NR,START,SECTORS"),
            *(f"--sector-size={sector}", "-", disk.path.absolute()),
        ],
        capture_output=True,
    )
    rows = (map(int, line.split()) for line in listed.stdout.splitlines())
    return [
        Region(disk.path, SECTOR * start, min(SECTOR * size, disk.size - SECTOR * start), number)
        for number, start, size in rows
    ]

"""A machine's memory chips, kept in anonymous files that vanish with their last user."""

import errno
import mmap
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from coldbench.errors import InputError
from coldbench.host import memory_file


class Range(NamedTuple):
    """The addresses from `start` up to, but without, `end`."""

    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Region:
    """A named range of physical addresses."""

    name: str
    address: int
    size: int


@dataclass(frozen=True)
class MemoryImage:
    """A sparse raw image. In an image of RAM the file offset is the physical address."""

    name: str
    path: Path
    ranges: tuple[Range, ...]  # What the image holds; the rest of the file is holes.
    blocked: tuple[Range, ...] = ()  # Memory that is there, but could not be read.

    @classmethod
    def save(cls, name: str, data: bytes, directory: Path) -> Self:
        """Make an image of bytes that have no address, such as registers or a transcript."""
        path = directory / f"{name}.raw"
        path.write_bytes(data)
        return cls(name, path, (Range(0, len(data)),))

    def find(self, data: bytes) -> list[int]:
        """The address of each exact copy of `data`."""
        found = []
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
            address = -1
            while (address := view.find(data, address + 1)) >= 0:
                found.append(address)
        return found


@dataclass(frozen=True)
class Stores:
    """What was written to memory, in order. A burst is stores that followed on from one another."""

    bursts: tuple[Range, ...]
    values: bytes  # Of all bursts, end to end.

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Each burst's address and bytes."""
        offset = 0
        for burst in self.bursts:
            yield burst.start, self.values[offset : offset + burst.size]
            offset += burst.size


def offset_in(ranges: Iterable[Range], address: int, size: int, name: str) -> int:
    """Where these bytes lie if the ranges of the memory `name` are laid end to end."""
    base = 0
    for span in ranges:
        if span.start <= address <= address + size <= span.end:
            return base + address - span.start
        base += span.size
    raise InputError(f"{size} bytes at {address:#x} are not inside the machine's {name}")


def merged(ranges: Iterable[Range]) -> tuple[Range, ...]:
    """Join the neighbours among ascending ranges."""
    result: list[Range] = []
    for start, end in ranges:
        if result and result[-1].end == start:
            start = result.pop().start
        result.append(Range(start, end))
    return tuple(result)


def without(ranges: Iterable[Range], holes: tuple[Range, ...]) -> Iterator[Range]:
    """What is left of `ranges`; the holes ascend, and each lies inside one range."""
    for start, end in ranges:
        for hole in holes:
            if start <= hole.start < end:
                if start < hole.start:
                    yield Range(start, hole.start)
                start = hole.end
        if start < end:
            yield Range(start, end)


def written(fd: int, offset: int, end: int) -> Iterator[Range]:
    """The parts of a file between two offsets that are not holes."""
    while True:
        try:
            start = os.lseek(fd, offset, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:  # lseek(2): only holes follow.
                return
            raise
        if start >= end:
            return
        offset = min(os.lseek(fd, start, os.SEEK_HOLE), end)
        yield Range(start, offset)


class Memory:
    """Chips that back `ranges`, one after the other, in a file that the emulator maps."""

    def __init__(self, name: str, ranges: tuple[Range, ...]) -> None:
        self.name = name
        self.ranges = ranges
        self.size = sum(span.size for span in ranges)
        self.fd = memory_file(f"coldbench-{name}")
        os.ftruncate(self.fd, self.size)

    def close(self) -> None:
        os.close(self.fd)

    def clear(self, keep: Range | None = None) -> None:
        """Zero the memory, and give its pages back to the host."""
        kept = self.read(keep.start, keep.size) if keep else b""
        with mmap.mmap(self.fd, self.size) as view:
            view.madvise(mmap.MADV_REMOVE)
        if keep:
            self.write(keep.start, kept)

    def read(self, address: int, size: int) -> bytes:
        return os.pread(self.fd, size, self._offset(address, size))

    def write(self, address: int, data: bytes | memoryview) -> None:
        os.pwrite(self.fd, data, self._offset(address, len(data)))

    def dump(self, path: Path) -> MemoryImage:
        """Copy to `path` inside the kernel, leaving holes for pages that were never touched."""
        with path.open("wb", buffering=0) as image:
            image.truncate(self.ranges[-1].end)
            for span in self.ranges:
                base = self._offset(span.start, span.size)
                for offset, end in self.touched(base, base + span.size):
                    image.seek(span.start + offset - base)
                    while offset < end:
                        offset += os.sendfile(image.fileno(), self.fd, offset, end - offset)
        return MemoryImage(self.name, path, self.ranges)

    def touched(self, offset: int, end: int) -> Iterator[Range]:
        return written(self.fd, offset, end)

    def address(self, offset: int) -> int:
        """Where the byte at an offset in the file lies for the machine."""
        for span in self.ranges[:-1]:
            if offset < span.size:
                return span.start + offset
            offset -= span.size
        return self.ranges[-1].start + offset

    def _offset(self, address: int, size: int) -> int:
        return offset_in(self.ranges, address, size, self.name)

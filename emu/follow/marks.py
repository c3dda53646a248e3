"""The marks of one address space, read and written through a file."""

import os
from collections.abc import Collection, Iterator
from ctypes import sizeof
from dataclasses import dataclass
from functools import cache

import numpy as np

from coldbench.emu.follow.layout import DIRECT, MAX_SECRETS, AreaHeader, AreaLayout
from coldbench.emu.machine import PAGE_SIZE
from coldbench.errors import InputError

ALL_SECRETS = range(MAX_SECRETS)


def mark_of(secret: int) -> int:
    if secret not in ALL_SECRETS:
        raise InputError(f"at most {MAX_SECRETS} secrets can be followed apart")
    return DIRECT | 1 << secret


@cache
def secrets_of(mark: int) -> frozenset[int]:
    return frozenset(secret for secret in ALL_SECRETS if mark >> secret & 1)


@dataclass(frozen=True)
class Piece:
    """A run of bytes in one page, with one mark and one writer."""

    address: int
    size: int
    secrets: frozenset[int]
    direct: bool
    """False if the secrets reach it only through comparisons, as they reach a string's length."""
    writer: int
    """For `Follower.path`."""
    unfinished: bool = False
    """It is in the output of a routine that clears, which has been called and has not returned."""


@dataclass(frozen=True)
class Area:
    """Addresses here are cells: a program's addresses, or offsets in a machine's RAM."""

    file: int
    layout: AreaLayout

    def header(self) -> AreaHeader:
        return AreaHeader.from_buffer_copy(self._read(self.layout.start, sizeof(AreaHeader)))

    def marks(self, cell: int, size: int) -> bytes:
        return self._read(self.layout.marks + cell, size)

    def pieces(self, start: int, end: int, secrets: Collection[int]) -> Iterator[Piece]:
        """In order, those that have one of these secrets."""
        header = self.header()
        listed = np.frombuffer(self._read(self.layout.page_list, 4 * header.page_count), "<u4")
        unfinished = [each for each in np.ctypeslib.as_array(header.unfinished).tolist() if each[1]]
        wanted = sum(1 << secret for secret in set(secrets))
        for page in np.unique(listed).tolist():
            first, last = max(start, page * PAGE_SIZE), min(end, (page + 1) * PAGE_SIZE)
            marks = np.frombuffer(self.marks(first, max(0, last - first)), "u1")
            if not (marks & wanted).any():
                continue
            writers = self._read(self.layout.writers + 4 * first, 4 * len(marks))
            keys = np.frombuffer(writers, "<u4").astype("i8") << 9 | marks
            for cell, size, _ in unfinished:
                keys[max(0, cell - first) : max(0, cell + size - first)] |= 0x100
            keys[marks & wanted == 0] = 0
            edges = np.flatnonzero(np.diff(keys, prepend=-1, append=-1)).tolist()
            for at, to, key in zip(edges, edges[1:], keys[edges[:-1]].tolist(), strict=False):
                if key:
                    held, direct = secrets_of(key & 0xFF), bool(key & DIRECT)
                    yield Piece(first + at, to - at, held, direct, key >> 9, bool(key & 0x100))

    def write(self, cell: int, marks: bytes) -> None:
        """Replace marks, with no writer. Nothing else may run meanwhile."""
        layout = self.layout
        for page in range(cell // PAGE_SIZE, (cell + len(marks) - 1) // PAGE_SIZE + 1):
            if self._read(layout.page_flags + page, 1) == b"\0":
                count = self.header().page_count
                os.pwrite(self.file, b"\1", layout.page_flags + page)
                os.pwrite(self.file, page.to_bytes(4, "little"), layout.page_list + 4 * count)
                os.pwrite(self.file, (count + 1).to_bytes(4, "little"), layout.start)
        os.pwrite(self.file, marks, layout.marks + cell)
        os.pwrite(self.file, bytes(4 * len(marks)), layout.writers + 4 * cell)

    def clear(self, cell: int, size: int) -> None:
        for piece in list(self.pieces(cell, cell + size, ALL_SECRETS)):
            self.write(piece.address, bytes(piece.size))

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self.file, size, offset)

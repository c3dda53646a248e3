"""The bytes of a file, as the readers of formats see them: in order, and never all at once."""

import errno
import os
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from coldbench.errors import BrokenError

BLOCK = 1 << 20
EVERYTHING = 1 << 64

SMALL_HOLE = 32 << 10
"""Reading this many zeros costs less than stepping round them."""


class Incomplete(BrokenError):
    """The image is cut short or damaged here. What came before is good."""


class Piece(NamedTuple):
    """Memory at `address`: `data`, or a part of an open `file`, or with neither, zeros."""

    address: int
    size: int
    data: memoryview | None = None
    file: int | None = None
    offset: int = 0

    @classmethod
    def of(cls, address: int, data: bytes) -> "Piece":
        return cls(address, len(data), memoryview(data))

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_hole(self) -> bool:
        return self.data is None and self.file is None

    def clip(self, start: int, end: int) -> "Piece":
        """The part that lies in a range of addresses, which must meet it."""
        low, high = max(start - self.address, 0), min(end - self.address, self.size)
        data = None if self.data is None else self.data[low:high]
        return Piece(self.address + low, high - low, data, self.file, self.offset + low)

    def copy_to(self, target: memoryview) -> None:
        if self.file is None:
            target[:] = self.data or bytes(self.size)
        elif os.preadv(self.file, [target], self.offset) < self.size:
            raise BrokenError("the image shrank while it was being read")


class Stream(ABC):
    """`resources` holds whatever must stay open until the image is closed."""

    def __init__(self, resources: ExitStack) -> None:
        self.resources = resources
        self.position = 0

    @abstractmethod
    def peek(self, size: int) -> bytes:
        """The next bytes, fewer at the end, without moving on."""

    @abstractmethod
    def seek(self, position: int) -> None:
        """Move on. Only a FileStream can also go back."""

    @abstractmethod
    def rest(self, address: int, limit: int) -> Iterator[Piece]:
        """Up to `limit` more bytes, as the memory at `address`."""

    @abstractmethod
    def as_file(self) -> "FileStream":
        """The same bytes in any order, for a format that needs it. Call it before reading."""

    def ended(self) -> Incomplete:
        """The error for a read past the end."""
        return Incomplete("the file is truncated")

    def finish(self) -> None:  # noqa: B027
        """Raise any damage that lies beyond what was read."""

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        if len(data) < size:
            raise self.ended()
        self.seek(self.position + size)
        return data

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def memory(self, address: int, size: int) -> Iterator[Piece]:
        """The next `size` bytes, as the memory at `address`."""
        end = self.position + size
        yield from self.rest(address, size)
        if self.position < end:
            raise self.ended()


class FileStream(Stream):
    """A regular file. Its pieces are read later, by the thread that searches them.

    `threads` is how many may unpack it, if it is compressed.
    """

    def __init__(
        self, resources: ExitStack, file: int, damage: Incomplete | None = None, threads: int = 1
    ) -> None:
        super().__init__(resources)
        self.threads = threads
        self.size = os.fstat(file).st_size
        self._file = file
        self._damage = damage

    @classmethod
    def spool(cls, resources: ExitStack, pieces: Iterator[Piece]) -> "FileStream":
        """Write pieces to a nameless temporary file, each at its address."""
        import tempfile

        file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        damage = None
        try:
            for piece in pieces:
                for start in range(piece.address, piece.end, BLOCK):
                    part = piece.clip(start, start + BLOCK)
                    data = memoryview(bytearray(part.size))
                    part.copy_to(data)
                    file.seek(start)
                    file.write(data)
        except Incomplete as error:
            damage = error
        file.flush()
        return cls(resources, file.fileno(), damage)

    def peek(self, size: int) -> bytes:
        size = min(size, self.size - self.position)
        return os.pread(self._file, size, self.position) if size > 0 else b""

    def seek(self, position: int) -> None:
        self.position = position

    def rest(self, address: int, limit: int) -> Iterator[Piece]:
        shift, end = address - self.position, min(self.position + limit, self.size)
        while (start := self.position) < end:
            stop, file = self._next(os.SEEK_DATA, start), None
            if stop == start:
                stop, file = self._next(os.SEEK_HOLE, start), self._file
            elif stop < start + SMALL_HOLE:
                # Where there is one small hole there are many, so do not ask about each.
                stop, file = self._next(os.SEEK_HOLE, start + 8 * SMALL_HOLE), self._file
            self.position = min(stop, end)
            yield Piece(start + shift, self.position - start, None, file, start)

    def _next(self, kind: int, start: int) -> int:
        try:
            return os.lseek(self._file, start, kind)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return self.size
            raise

    def as_file(self) -> "FileStream":
        return self

    def ended(self) -> Incomplete:
        return self._damage or super().ended()

    def finish(self) -> None:
        if self._damage:
            raise self._damage


class BlockStream(Stream):
    """Bytes that come once and in order, from a decompressor or a pipe."""

    def __init__(self, resources: ExitStack, blocks: Iterator[bytes]) -> None:
        super().__init__(resources)
        self._blocks = blocks
        self._ahead = memoryview(b"")
        self._damage: Incomplete | None = None

    def _more(self) -> bool:
        try:
            block = next(self._blocks, None)
        except Incomplete as error:
            # It is raised only once the good bytes before it have been used.
            block, self._damage = None, error
        if block is not None:
            self._ahead = memoryview(bytes(self._ahead) + block)
        return block is not None

    def peek(self, size: int) -> bytes:
        while len(self._ahead) < size and self._more():
            pass
        return bytes(self._ahead[:size])

    def seek(self, position: int) -> None:
        if position < self.position:
            raise Incomplete("the file is damaged: it points back into its own header")
        for _ in self.rest(0, position - self.position):
            pass

    def rest(self, address: int, limit: int) -> Iterator[Piece]:
        shift, end = address - self.position, self.position + limit
        while (start := self.position) < end and (self._ahead or self._more()):
            data, self._ahead = self._ahead[: end - start], self._ahead[end - start :]
            self.position += len(data)
            if data:
                yield Piece(start + shift, len(data), data)

    def as_file(self) -> FileStream:
        return FileStream.spool(self.resources, self._to_end())

    def _to_end(self) -> Iterator[Piece]:
        yield from self.rest(self.position, EVERYTHING)
        if self._damage:
            raise self._damage

    def ended(self) -> Incomplete:
        return self._damage or super().ended()

    def finish(self) -> None:
        for _ in self._to_end():
            pass

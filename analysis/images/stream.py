"""The bytes of a file, as the readers of formats see them: in order, and never all at once."""

import errno
import os
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from coldbench.analysis.images.reading import Reading
from coldbench.errors import BrokenError

BLOCK = 1 << 20
EVERYTHING = 1 << 64

UNMAPPED = 1 << 60
"""Memory whose address is not known, such as video memory, is reported from here up."""
IN_FILE = 2 << 60
"""Other stored bytes, such as registers, are reported at this plus their offset in the file."""
ADDRESSED_AGAIN = 3 << 60
"""No CPU has memory from UNMAPPED to here."""

LOOK_AHEAD = 16 << 20
MAX_PIECE = 8 << 20
"""A file is handed out in steps, so that progress and the time limit are seen to between them."""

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

    @property
    def is_memory(self) -> bool:
        return not IN_FILE <= self.address < ADDRESSED_AGAIN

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
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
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

    def reaching(self, end: int) -> "Stream":
        """The same bytes, where `look` works up to `end`. Call it before reading."""
        return self if end <= LOOK_AHEAD else self.as_file()

    @abstractmethod
    def look(self, position: int, size: int) -> bytes:
        """Bytes further on, without moving on."""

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

    def stored(self, limit: int = EVERYTHING) -> Iterator[Piece]:
        """Up to `limit` more bytes, which are not memory or whose address is not known."""
        return self.rest(IN_FILE + self.position, limit)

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
        self, reading: Reading, file: int, damage: Incomplete | None = None, threads: int = 1
    ) -> None:
        super().__init__(reading)
        self.threads = threads
        self.size = os.fstat(file).st_size
        self._file = file
        self._damage = damage

    @classmethod
    def spool(cls, reading: Reading, pieces: Iterator[Piece]) -> "FileStream":
        """Write pieces to a nameless temporary file, each at its address."""
        import tempfile

        damage = None
        try:
            file = reading.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
            for piece in pieces:
                reading.grew_to(piece.end)
                for start in range(piece.address, piece.end, BLOCK):
                    reading.tick()
                    part = piece.clip(start, start + BLOCK)
                    data = memoryview(bytearray(part.size))
                    part.copy_to(data)
                    while data:
                        data = data[os.pwrite(file.fileno(), data, part.end - len(data)) :]
        except Incomplete as error:
            damage = error
        except OSError as error:
            raise BrokenError(f"cannot unpack the image into $TMPDIR: {error.strerror}") from None
        return cls(reading, file.fileno(), damage)

    def peek(self, size: int) -> bytes:
        self.reading.tick()
        size = min(size, self.size - self.position)
        return os.pread(self._file, size, self.position) if size > 0 else b""

    def look(self, position: int, size: int) -> bytes:
        self.reading.tick()
        if position + size > self.size:
            raise self.ended()
        return os.pread(self._file, size, position)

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
            stop = min(stop, end)
            for at in range(start, stop, EVERYTHING if file is None else MAX_PIECE):
                self.reading.tick()
                self.position = stop if file is None else min(at + MAX_PIECE, stop)
                yield Piece(at + shift, self.position - at, None, file, at)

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

    def __init__(self, reading: Reading, blocks: Iterator[bytes]) -> None:
        super().__init__(reading)
        self._blocks = blocks
        self._ahead = memoryview(b"")
        self._damage: Incomplete | None = None

    def _more(self) -> bool:
        self.reading.tick()
        try:
            block = next(self._blocks, None)
        except Incomplete as error:
            # It is raised only once the good bytes before it have been used.
            block, self._damage = None, error
        if block is not None:
            self._ahead = memoryview(bytes(self._ahead) + block)
            self.reading.grew_to(self.position + len(self._ahead))
        return block is not None

    def _fill(self, size: int) -> memoryview:
        while len(self._ahead) < size and self._more():
            pass
        return self._ahead[:size]

    def peek(self, size: int) -> bytes:
        return bytes(self._fill(size))

    def look(self, position: int, size: int) -> bytes:
        self._check_not_past(position)
        start = position - self.position
        if len(data := self._fill(start + size)[start:]) < size:
            raise self.ended()
        return bytes(data)

    def _check_not_past(self, position: int) -> None:
        if position < self.position:
            raise Incomplete("the file is damaged: it points back into its own header")

    def seek(self, position: int) -> None:
        self._check_not_past(position)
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
        return FileStream.spool(self.reading, self._to_end())

    def _to_end(self) -> Iterator[Piece]:
        yield from self.rest(self.position, EVERYTHING)
        if self._damage:
            raise self._damage

    def ended(self) -> Incomplete:
        return self._damage or super().ended()

    def finish(self) -> None:
        for _ in self._to_end():
            pass

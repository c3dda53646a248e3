"""Open an image, whatever its format, as pieces of memory."""

import fcntl
import os
import select
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from coldbench.analysis.deadline import Deadline
from coldbench.analysis.images import formats
from coldbench.analysis.images.chunks import thread_count
from coldbench.analysis.images.reading import OutOfTime, Reading
from coldbench.analysis.images.stream import (
    BLOCK,
    BlockStream,
    FileStream,
    Incomplete,
    Piece,
    Stream,
)
from coldbench.errors import InputError

POLL_MILLISECONDS = 200


class Image:
    """Iterate over it once for its pieces. After that, all of its attributes are final.

    `size` counts memory, and `other_size` the rest of what is stored, such as registers.
    """

    def __init__(self, path: Path, stream: Stream, raw: bool) -> None:
        self.path = path
        self.size = self.other_size = 0
        self.left_out = stream.reading.left_out
        self.notes = stream.reading.notes
        self.incomplete: str | None = None
        self.wrappers: list[str] = []
        self.format = "raw"
        self._stream = stream
        self._raw = raw

    def __iter__(self) -> Iterator[Piece]:
        reading = self._stream.reading
        try:
            for piece in self._pieces():
                if piece.end > 1 << 64:
                    raise Incomplete("the file is damaged: an address has over 64 bits")
                if piece.is_memory:
                    self.size += piece.size
                    reading.grew_to(self.size)
                else:
                    self.other_size += piece.size
                yield piece
            self.incomplete = reading.unfinished
        except (Incomplete, OutOfTime) as error:
            self.incomplete = "; ".join(filter(None, (reading.unfinished, str(error))))
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        if not (self.size or self.other_size or self.incomplete):
            raise InputError(f"{self.path} is empty: it holds no memory to search")

    def _pieces(self) -> Iterator[Piece]:
        stream, reader = self._stream, formats.RAW
        if not self._raw:
            stream = formats.unwrap(stream, self.wrappers)
            reader = formats.identify(stream)
        self.format = reader.name
        yield from stream.reading.headers
        yield from reader.read(stream)
        stream.finish()


@contextmanager
def open_image(
    path: str | Path,
    *,
    raw: bool = False,
    threads: int | None = None,
    deadline: Deadline | None = None,
) -> Iterator[Image]:
    """Open a file, a device or a pipe. With `raw`, take its bytes as they are.

    `threads` may unpack it; by default, one for each core. At the `deadline` it ends, incomplete.
    """
    path = Path(path)
    with Reading(deadline) as reading:
        try:
            file = reading.enter_context(path.open("rb", buffering=0))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            stream = FileStream(reading, file.fileno(), threads=thread_count(threads))
            reading.file_size = stream.size
            reading.share_read = lambda: min(stream.position / max(stream.size, 1), 1)
            yield Image(path, stream, raw)
        else:
            yield Image(path, BlockStream(reading, _arriving(file, reading)), raw)


def _arriving(file: FileIO, reading: Reading) -> Iterator[bytes]:
    """The blocks of a pipe or a device. A writer that stalls does not hold up the time limit."""
    # A pipe holds 64 KiB by default, so that its writer would stop at each read.
    with suppress(OSError):
        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, BLOCK)
    waiting = select.poll()
    waiting.register(file, select.POLLIN)
    while True:
        while not waiting.poll(POLL_MILLISECONDS):
            reading.tick()
        if not (block := file.read(BLOCK)):
            return
        reading.file_size += len(block)
        yield block

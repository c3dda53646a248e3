"""Open an image, whatever its format, as pieces of memory."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from coldbench.analysis.images import formats
from coldbench.analysis.images.chunks import thread_count
from coldbench.analysis.images.stream import (
    BLOCK,
    BlockStream,
    FileStream,
    Incomplete,
    Piece,
    Stream,
)
from coldbench.errors import InputError


class Image:
    """Iterate over it once for its pieces. After that, `size` and `incomplete` are final."""

    def __init__(self, path: Path, stream: Stream, raw: bool) -> None:
        self.path = path
        self.size = 0
        self.incomplete: str | None = None
        self.wrappers: list[str] = []
        self.format = "raw"
        self._stream = stream
        self._raw = raw

    def __iter__(self) -> Iterator[Piece]:
        try:
            for piece in self._pieces():
                if piece.end > 1 << 64:
                    raise Incomplete("the file is damaged: an address has over 64 bits")
                self.size += piece.size
                yield piece
        except Incomplete as error:
            self.incomplete = str(error)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        if not self.size and not self.incomplete:
            raise InputError(f"{self.path} is empty: it holds no memory to search")

    def _pieces(self) -> Iterator[Piece]:
        stream, reader = self._stream, formats.RAW
        if not self._raw:
            stream = formats.unwrap(stream, self.wrappers)
            reader = formats.identify(stream)
        self.format = reader.name
        yield from reader.read(stream)
        stream.finish()


@contextmanager
def open_image(
    path: str | Path, *, raw: bool = False, threads: int | None = None
) -> Iterator[Image]:
    """Open a file, a device or a pipe. With `raw`, take its bytes as they are.

    `threads` may unpack it; by default, one for each core.
    """
    path = Path(path)
    with ExitStack() as resources:
        try:
            file = resources.enter_context(path.open("rb", buffering=0))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            stream: Stream = FileStream(resources, file.fileno(), threads=thread_count(threads))
        else:
            # A pipe holds 64 KiB by default, so that its writer would stop at each read.
            with suppress(OSError):
                fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, BLOCK)
            stream = BlockStream(resources, iter(lambda: file.read(BLOCK), b""))
        yield Image(path, stream, raw)

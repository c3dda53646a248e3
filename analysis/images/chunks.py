"""Cut an image into overlapping chunks and search them on all cores, in flat memory."""

import ctypes
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from coldbench.analysis.images.stream import Piece
from coldbench.analysis.native import PADDING, function
from coldbench.errors import InputError
from coldbench.host import cores

Result = TypeVar("Result")

CHUNK_SIZE = 2 << 20
"""Chunks are cut at multiples of this address."""

MAX_THREADS = 32
"""Each needs up to two chunks of memory, and this many outrun any disk or page cache."""

CACHE_LINE = 64


class Chunk(NamedTuple):
    """Contiguous memory, valid until the search returns.

    What starts in the first `owned` bytes is this chunk's to report; the rest is the overlap with
    the next. `pointer` is where `data` is, for C, with PADDING readable bytes on each side.
    """

    address: int
    data: memoryview
    owned: int
    pointer: int

    def is_blank(self, filters: int) -> bool:
        """Whether it is known to hold only zeros."""
        blank = function("is_blank", ctypes.c_bool, *[ctypes.c_size_t] * 3)
        return bool(blank(filters, self.pointer, len(self.data)))


def thread_count(threads: int | None) -> int:
    """How many threads to use, given how many were asked for: by default, one for each core."""
    if threads is not None and threads < 1:
        raise InputError(f"a search needs at least one thread, not {threads}")
    return min(threads or cores(), MAX_THREADS)


def map_chunks(
    pieces: Iterable[Piece],
    search: Callable[[Chunk], Result],
    *,
    overlap: int,
    threads: int | None = None,
) -> Iterator[Result]:
    """Yield `search` of each chunk, in order. Any `overlap` contiguous bytes lie whole in the
    chunk that owns their start, unless they are all in a hole."""
    threads = thread_count(threads)
    local = threading.local()

    def work(parts: list[Piece], owned: int) -> Result:
        if not hasattr(local, "buffer"):
            local.buffer = _buffer(CHUNK_SIZE + overlap)
        buffer, pointer = local.buffer
        start = parts[0].address
        for part in parts:
            part.copy_to(buffer[part.address - start : part.end - start])
        return search(Chunk(start, buffer[: parts[-1].end - start], owned, pointer))

    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for parts, owned in _cut(_without_holes(pieces, overlap), overlap):
            running.append(pool.submit(work, parts, owned))
            if len(running) > threads + 8:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _buffer(size: int) -> tuple[memoryview, int]:
    memory = bytearray(size + 2 * PADDING + CACHE_LINE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    start = PADDING + -base % CACHE_LINE
    return memoryview(memory)[start : start + size], base + start


def _without_holes(pieces: Iterable[Piece], margin: int) -> Iterator[Piece]:
    """Keep only the ends of each run of zeros, where a finding may begin or end."""

    def ends(hole: Piece | None) -> list[Piece]:
        if hole and hole.size > 2 * margin:
            return [Piece(hole.address, margin), Piece(hole.end - margin, margin)]
        return [hole] if hole else []

    hole = None
    for piece in pieces:
        if hole and piece.is_hole and piece.address == hole.end:
            hole = Piece(hole.address, hole.size + piece.size)
            continue
        yield from ends(hole)
        hole = piece if piece.is_hole else None
        if not hole:
            yield piece
    yield from ends(hole)


def _cut(pieces: Iterable[Piece], overlap: int) -> Iterator[tuple[list[Piece], int]]:
    """The parts of each chunk, and how many bytes it owns."""
    run: list[Piece] = []
    for piece in pieces:
        if not piece.size:
            continue
        if run and piece.address != run[-1].end:
            yield run, run[-1].end - run[0].address
            run = []
        run.append(piece)
        while piece.end > (cut := (run[0].address // CHUNK_SIZE + 1) * CHUNK_SIZE) + overlap:
            start, end = run[0].address, cut + overlap
            yield [part.clip(start, end) for part in run if part.address < end], cut - start
            run = [part.clip(cut, piece.end) for part in run if part.end > cut]
    if run:
        yield run, run[-1].end - run[0].address

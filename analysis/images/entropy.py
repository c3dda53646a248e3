"""A map of an image's entropy, which shows at a glance what was encrypted."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from coldbench.analysis import native
from coldbench.analysis.findings import EntropyBlock
from coldbench.analysis.images.chunks import Chunk
from coldbench.analysis.images.stream import ADDRESSED_AGAIN, IN_FILE, Piece
from coldbench.errors import InputError

MIN_BLOCK = 4096


class EntropyMap:
    """Pass the image through `watch`, `measure` each chunk, `add` the result, and `finish`."""

    def __init__(self, block: int) -> None:
        if block < MIN_BLOCK:
            raise InputError(f"an entropy block has at least {MIN_BLOCK} bytes")
        self._block = block
        self._sizes: Counter[int] = Counter()
        self._bits: dict[int, float] = defaultdict(float)

    def _parts(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        if IN_FILE <= start < ADDRESSED_AGAIN:
            return
        for block in range(start - start % self._block, end, self._block):
            low = max(block, start)
            yield block, low, min(block + self._block, end) - low

    def watch(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """Holes never reach a chunk, but they are part of the map."""
        for piece in pieces:
            for block, _, size in self._parts(piece.address, piece.end):
                self._sizes[block] += size
            yield piece

    def measure(self, chunk: Chunk) -> list[tuple[int, float]]:
        entropy = native.function("entropy", ctypes.c_double, ctypes.c_void_p, ctypes.c_size_t)
        return [
            (block, size * entropy(chunk.pointer + start - chunk.address, size))
            for block, start, size in self._parts(chunk.address, chunk.address + chunk.owned)
        ]

    def add(self, measured: Iterable[tuple[int, float]]) -> None:
        for block, bits in measured:
            self._bits[block] += bits

    def finish(self) -> tuple[EntropyBlock, ...]:
        return tuple(
            EntropyBlock(block, size, round(self._bits[block] / size, 2))
            for block, size in sorted(self._sizes.items())
        )

"""The blocks of glibc's malloc, read from their headers. No symbol is needed.

A mapping counts as a heap only if a chain of headers leads exactly to its end, so the memory of
another allocator is never taken for one.
"""

import bisect
from typing import NamedTuple

from coldbench.forensics.watch.memory import PAGE, Mapping, Memory

_MAX_HEAP = 256 << 20
_ARENA = 64 << 20
_HEADER = 16
_PREVIOUS_IN_USE, _MAPPED, _FLAGS = 1, 2, 7
_FIRST_BLOCK = 64 << 10
"""An arena's own header comes before the first block, or a static program's thread storage."""


class Block(NamedTuple):
    """`address` is what malloc returned, and `size` is the room that it gave."""

    address: int
    size: int
    freed: bool
    is_top: bool = False


class Heap:
    def __init__(self, memory: Memory, mapping: Mapping, *, suspected: bool = False) -> None:
        self._memory = memory
        self._mapping = mapping
        size = mapping.end - mapping.start
        likely = suspected or mapping.path == "[heap]" or not mapping.start % _ARENA
        data = memory.read(mapping.start, size) if likely and size <= _MAX_HEAP else b""
        self._words = memoryview(data).cast("Q")
        starts = range(0, min(len(data), _FIRST_BLOCK), _HEADER)
        self._chunks = next(filter(None, map(self._chain, starts)), [])

    def block_at(self, address: int) -> Block | None:
        base, chunks = self._mapping.start, self._chunks
        # A block's last 8 bytes lie in the header of the next.
        if not (after := bisect.bisect(chunks, address - base - 8)):
            return None if chunks else self._mapped_block(address)
        chunk = chunks[after - 1]
        size, is_top = self._size(chunk), after == len(chunks)
        freed = is_top or not self._head(chunk + size) & _PREVIOUS_IN_USE or self._is_listed(chunk)
        return Block(base + chunk + _HEADER, size - 8, freed, is_top)

    def _head(self, chunk: int) -> int:
        return self._words[chunk // 8 + 1]

    def _size(self, chunk: int) -> int:
        return self._head(chunk) & ~_FLAGS

    def _chain(self, chunk: int) -> list[int]:
        chunks, end = [], self._words.nbytes
        while chunk < end and (size := self._size(chunk)) >= 2 * _HEADER and not size % _HEADER:
            chunks.append(chunk)
            chunk += size
        return chunks if chunk == end else []

    def _is_listed(self, chunk: int) -> bool:
        """Whether it is in a thread's cache or a fast bin, whose blocks stay marked as in use.

        Since glibc 2.32 such a block starts with a link to the next, XORed with its page number.
        """
        start = self._mapping.start + _HEADER
        link = self._words[chunk // 8 + 2] ^ (start + chunk) // PAGE
        return not link or (
            not link % _HEADER
            and 0 <= link - start < self._words.nbytes
            and self._size(link - start) == self._size(chunk)
        )

    def _mapped_block(self, address: int) -> Block | None:
        """A large block has pages of its own, with a header on the first."""
        first = max(self._mapping.start, address - _ARENA)
        for page in range(address // PAGE * PAGE, first - 1, -PAGE):
            head = self._memory.word(page + 8)
            size = head - _MAPPED
            if not size % PAGE and address < page + size <= self._mapping.end:
                return Block(page + _HEADER, size - _HEADER, freed=False)
        return None

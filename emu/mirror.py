"""A copy of a machine's memory that is brought up to date, and says which pages changed."""

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import ExitStack

from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Memory, Range, merged

_BLOCK = 64 * PAGE_SIZE
"""Most of memory does not change, so it is compared this much at a time."""

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
_ZEROS = ctypes.create_string_buffer(_BLOCK)


class Mirror:
    """It compares rather than asks the emulator, so no writer can be missed: CPU, device or host.

    The machine must be held still during `update`. The copy starts as zeros.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._parts = ExitStack()
        self._live = self._parts.enter_context(mmap.mmap(memory.fd, memory.size))
        self._copy = self._parts.enter_context(mmap.mmap(-1, memory.size, mmap.MAP_PRIVATE))
        self._pointers = [
            ctypes.addressof(ctypes.c_char.from_buffer(view)) for view in (self._live, self._copy)
        ]
        self._first = True

    def close(self) -> None:
        self._parts.close()

    def update(self) -> tuple[Range, ...]:
        """Return the pages that changed, as offsets in the memory's file."""
        if self._first:
            self._first = False
            self._drop_zeros()
        live, copy = self._pointers
        changed = []
        for block in self._blocks():
            if _memcmp(live + block.start, copy + block.start, block.size):
                for page in range(block.start, block.end, PAGE_SIZE):
                    if _memcmp(live + page, copy + page, PAGE_SIZE):
                        ctypes.memmove(copy + page, live + page, PAGE_SIZE)
                        changed.append(Range(page, page + PAGE_SIZE))
        return merged(changed)

    def _drop_zeros(self) -> None:
        """Make holes of zeros, which the guest cannot tell apart, so that they cost no time."""
        live = self._pointers[0]
        blank = [b for b in self._blocks() if not _memcmp(live + b.start, _ZEROS, b.size)]
        for span in merged(blank):
            self._live.madvise(mmap.MADV_REMOVE, span.start, span.size)

    def _blocks(self) -> Iterator[Range]:
        for start, end in self._memory.touched(0, self._memory.size):
            yield from (Range(at, min(at + _BLOCK, end)) for at in range(start, end, _BLOCK))

"""A copy of a machine's memory that is brought up to date, and says which pages changed."""

import ctypes
import mmap
from contextlib import ExitStack

from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Memory, Range, merged, without

_BLOCK = 16 * PAGE_SIZE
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
        self._blocks: list[Range] = []  # Those that are compared, ascending.
        self._holes = [Range(0, memory.size)]  # The rest, which nothing had written to.

    def close(self) -> None:
        self._parts.close()

    def update(self) -> tuple[Range, ...]:
        """Return the pages that changed, as offsets in the memory's file."""
        self._take_in_new_blocks()
        live, copy = self._pointers
        changed = []
        for start, end in self._blocks:
            if _memcmp(live + start, copy + start, end - start):
                for page in range(start, end, PAGE_SIZE):
                    if _memcmp(live + page, copy + page, PAGE_SIZE):
                        ctypes.memmove(copy + page, live + page, PAGE_SIZE)
                        changed.append(Range(page, page + PAGE_SIZE))
        return merged(changed)

    def _take_in_new_blocks(self) -> None:
        """Only the holes are asked about, since the host is slow to find where data ends."""
        written = {
            Range(at, min(at + _BLOCK, self._memory.size))
            for hole in self._holes
            for start, end in self._memory.touched(*hole)
            for at in range(start - start % _BLOCK, end, _BLOCK)
        }
        blank = {b for b in written if not _memcmp(self._pointers[0] + b.start, _ZEROS, b.size)}
        for span in merged(sorted(blank)):  # The guest cannot tell a hole from zeros.
            self._live.madvise(mmap.MADV_REMOVE, span.start, span.size)
        if new := written - blank:
            self._blocks = sorted([*self._blocks, *new])
            self._holes = list(without([Range(0, self._memory.size)], merged(self._blocks)))

"""What an address is to the program: a stack, a heap block or some other mapping."""

from collections.abc import Mapping as Table

from coldbench.forensics.watch.heap import Heap
from coldbench.forensics.watch.memory import Mapping, Memory, mapping_at
from coldbench.forensics.watch.result import Place
from coldbench.forensics.watch.tasks import Space

_RED_ZONE = 128
"""A function may use this much below the stack pointer."""


class Places:
    """Valid while the process stands still. `pointers` has the rsp of each thread, by number."""

    def __init__(
        self,
        space: Space,
        memory: Memory,
        mappings: list[Mapping],
        pointers: Table[int, int],
        *,
        heap_is_named: bool = True,
    ) -> None:
        self._space = space
        self._memory = memory
        self._mappings = mappings
        self._pointers = pointers
        self._heap_is_named = heap_is_named
        self._heaps: dict[int, Heap] = {}

    def of(self, address: int) -> Place:
        mapping = mapping_at(self._mappings, address)
        if not mapping:
            return Place("mapping", "memory")
        return self._stack(mapping, address) or self._heap(mapping, address) or self._other(mapping)

    def _stack(self, mapping: Mapping, address: int) -> Place | None:
        # A thread's stack has a guard page below it. A later thread may take over an earlier's.
        below = mapping_at(self._mappings, mapping.start - 1)
        guarded = below is not None and below.access.startswith("---")
        owners = [
            thread
            for thread, top in self._space.stacks.items()
            if top and guarded and address < top <= mapping.end
        ]
        if mapping.path != "[stack]" and not owners:
            return None
        thread = max(owners, default=1)
        text = f"the stack of thread {thread}"
        pointer = self._pointers.get(thread, 0)
        if mapping.start <= pointer < mapping.end:
            if dead := address < pointer - _RED_ZONE:
                text += f", in a dead frame {pointer - address} bytes below the stack pointer"
            else:
                text += f", {address - pointer} bytes from the stack pointer"
            return Place("stack", text, thread, dead)
        if self._pointers and thread not in self._pointers:
            return Place("stack", f"{text}, which has ended", thread, freed=True)
        return Place("stack", text, thread)

    def _heap(self, mapping: Mapping, address: int) -> Place | None:
        if mapping.path not in ("", "[heap]"):
            return None
        if mapping.start not in self._heaps:
            self._heaps[mapping.start] = Heap(
                self._memory, mapping, suspected=not self._heap_is_named
            )
        # A match may start a few bytes early by chance.
        if not (block := self._heaps[mapping.start].block_at(address + 3)):
            return Place("heap", "the heap") if mapping.path else None
        if block.is_top:
            return Place("heap", "freed memory at the top of the heap", freed=True)
        # Without pointers, the memory is on its way back to the kernel.
        freed = block.freed or not self._pointers
        state = "freed" if freed else "live"
        text = f"a {state} heap block of {block.size} bytes at {block.address:#x}"
        return Place("heap", text, freed=freed)

    def _other(self, mapping: Mapping) -> Place:
        before = mapping_at(self._mappings, mapping.start - 1)
        name = mapping.path or "anonymous memory"
        if not mapping.path and before and before.path.startswith("/") and before.access[1] == "w":
            name += f" after the data of {before.path}"
        traits = {
            "shared": mapping.access[3] == "s",
            "unreadable": mapping.access[0] != "r",
            "locked": "lo" in mapping.flags,
            "hidden from core dumps": "dd" in mapping.flags,
        }
        size = f"{(mapping.end - mapping.start) // 1024} KiB"
        words = ", ".join([size, *(trait for trait, holds in traits.items() if holds)])
        return Place("mapping", f"{name} ({words})")

"""Stops at the call and the return of named functions."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from coldbench.forensics.watch import ptrace
from coldbench.forensics.watch.code import Code
from coldbench.forensics.watch.moments import Moment
from coldbench.forensics.watch.ptrace import Request
from coldbench.forensics.watch.tasks import Space, Task, Tasks

_INT3 = 0xCC
_CLONE_SUFFIX = re.compile(r"(\.(constprop|isra|lto_priv|llvm)\.\d+)+$")
"""What a compiler adds to the name of a function that it has specialised."""


class Breakpoints:
    """A breakpoint stays once it is set, since another thread may already have hit it."""

    def __init__(self, moments: Collection[Moment], tasks: Tasks, code: Code) -> None:
        self.found: set[str] = set()
        self._moments = moments
        self._tasks = tasks
        self._code = code
        self._entries: dict[Space, dict[int, set[str]]] = defaultdict(dict)
        # How many calls are open, by return address and function. Go moves them between threads.
        self._open: dict[Space, Counter[tuple[int, str]]] = defaultdict(Counter)

    def inherit(self, child: Space, parent: Space) -> None:
        self._entries[child] = dict(self._entries[parent])
        self._open[child] = self._open[parent].copy()

    def plant(self, task: Task, start: int = 0, end: int = 1 << 64) -> None:
        """Find the functions in the code that has just been mapped in this range."""
        space, wanted = task.space, {moment.value for moment in self._moments}
        for stale in [address for address in space.breakpoints if start <= address < end]:
            del space.breakpoints[stale]
            self._entries[space].pop(stale, None)
        for mapping in task.memory.mappings():
            low, high = max(start, mapping.start), min(end, mapping.end)
            if low < high and (binary := self._code.binary(mapping)):
                bias = binary.bias(mapping)
                for linked, _, symbol in binary.functions:
                    name = known_as(symbol, wanted)
                    if name in wanted and low <= linked + bias < high:
                        self.found.add(name)
                        self._entries[space].setdefault(linked + bias, set()).add(name)
                        _set(task, linked + bias)

    def hit(self, task: Task) -> list[Moment] | None:
        """The moments that a thread's int3 stands for. None if the int3 is the program's own."""
        registers = ptrace.registers(task.tid)
        registers.rip -= 1
        if registers.rip not in task.space.breakpoints:
            return None
        ptrace.set_registers(task.tid, registers)
        calls, reached = self._open[task.space], []
        for address, name in +calls:
            if address == registers.rip:
                calls[address, name] -= 1
                reached.append(Moment("return", name))
        for name in self._entries[task.space].get(registers.rip, ()):
            reached.append(Moment("call", name))
            if Moment("return", name) in self._moments:
                calls[(caller := task.memory.word(registers.rsp)), name] += 1
                _set(task, caller)
        return [moment for moment in reached if moment in self._moments]

    def step_over(self, task: Task) -> bool:
        """Run the instruction under the breakpoint, as `Tasks.step` does."""
        # While it is lifted, another thread could pass unnoticed.
        self._tasks.halt(self._tasks.sharing(task.space))
        address = ptrace.registers(task.tid).rip
        _poke(task, address, task.space.breakpoints[address])
        stepped = self._tasks.step(task)
        _poke(task, address, _INT3)
        return stepped


def known_as(symbol: str, wanted: Collection[str]) -> str:
    return symbol if symbol in wanted else _CLONE_SUFFIX.sub("", symbol)


def _set(task: Task, address: int) -> None:
    if address not in task.space.breakpoints and (original := task.memory.read(address, 1)):
        _poke(task, address, _INT3)
        task.space.breakpoints[address] = original[0]


def _poke(task: Task, address: int, byte: int) -> None:
    start, shift = address // 8 * 8, address % 8 * 8
    word = task.memory.word(start) & ~(0xFF << shift) | byte << shift
    ptrace.request(Request.POKETEXT, task.tid, start, word)

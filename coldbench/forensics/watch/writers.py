"""Catch the code that writes a copy, in another run with the same addresses.

A copy in memory gets one of the CPU's four watchpoints. Registers have none, so for a copy in a
register the program is stepped, from the moment that the secret arrives.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from coldbench.forensics.watch import ptrace, registers
from coldbench.forensics.watch.code import Snapshot
from coldbench.forensics.watch.ptrace import Registers
from coldbench.forensics.watch.search import SAMPLE, Found, Site
from coldbench.forensics.watch.tasks import Space, Task

WATCHPOINTS = 4
MAX_STEPS = 30_000

_STACK_KEPT = 256 << 10
# Intel SDM, volume 3, section 18.2: DR6 says which watchpoints were hit, and DR7 sets them up.
_STATUS, _CONTROL = 6, 7
_ON_WRITE_OF_4 = 0b1101


class Writers:
    def __init__(self, sites: Sequence[Site]) -> None:
        self._in_memory = [site for site in sites if not site.in_register]
        self._in_registers = [site for site in sites if site.in_register]
        self._steps_left = MAX_STEPS if self._in_registers else 0
        self._writes: dict[Space, dict[Site, Snapshot]] = defaultdict(dict)
        self._before: dict[Task, tuple[Registers, bytes]] = {}

    @property
    def wants_steps(self) -> bool:
        return self._steps_left > 0

    def arm(self, task: Task) -> None:
        """A thread starts with no watchpoints. Some virtual machines have none to give."""
        with suppress(OSError):
            control = 0
            for number, site in enumerate(self._in_memory):
                if site.program == task.space.program:
                    ptrace.set_debug_register(task.tid, number, site.where)
                    control |= 1 << 2 * number | _ON_WRITE_OF_4 << 16 + 4 * number
            ptrace.set_debug_register(task.tid, _CONTROL, control)

    def inherit(self, child: Space, parent: Space) -> None:
        self._writes[child] = dict(self._writes[parent])

    def trapped(self, task: Task) -> None:
        """The thread has hit a watchpoint, or has taken a step."""
        hits = ptrace.debug_register(task.tid, _STATUS) if self._in_memory else 0
        self._stored(task, (site for n, site in enumerate(self._in_memory) if hits >> n & 1))
        if task in self._before:
            (general, before), (_, now) = self._before.pop(task), self._state(task)
            for site in self._in_registers:
                word = slice(site.where, site.where + SAMPLE)
                if now[word] == site.value != before[word]:
                    # The stack is read one instruction late, which leaves the callers' part alone.
                    self._writes[task.space][site] = _snapshot(task, general, after=False)

    def stepping(self, task: Task) -> None:
        """The thread is about to take a step."""
        self._steps_left -= 1
        self._before[task] = self._state(task)

    def delivered(self, task: Task, start: int, size: int) -> None:
        """A read has filled this buffer. The kernel's own writes set off no watchpoint."""
        self._stored(task, (site for site in self._in_memory if 0 <= site.where - start < size))

    def results(self, left: Iterable[Found]) -> dict[Site, Snapshot]:
        """The last write to each site, if this run too has left a copy there."""
        return {
            site: write
            for found in left
            for site, write in self._writes[found.space].items()
            if site[:2] == found.site[:2] and abs(site.where - found.site.where) <= SAMPLE
        }

    def _stored(self, task: Task, sites: Iterable[Site]) -> None:
        for site in sites:
            if task.memory.read(site.where, SAMPLE) == site.value:
                general = ptrace.registers(task.tid)
                self._writes[task.space][site] = _snapshot(task, general, after=True)

    @staticmethod
    def _state(task: Task) -> tuple[Registers, bytes]:
        general, xsave = task.state()
        return general, registers.image(general, xsave)


def _snapshot(task: Task, general: Registers, *, after: bool) -> Snapshot:
    memory = task.memory
    return Snapshot(general, memory.read(general.rsp, _STACK_KEPT), memory.mappings(), after)

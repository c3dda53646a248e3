"""The program's threads and processes, as a tracer sees them come, stop and go."""

import ctypes
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from coldbench.analysis import native
from coldbench.errors import BrokenError
from coldbench.forensics.watch import ptrace
from coldbench.forensics.watch.memory import Memory
from coldbench.forensics.watch.ptrace import Event, Registers, Request

# __WALL, and __WNOTHREAD: the children of the caller's other threads are not ours to reap.
_OUR_THREADS = 0x40000000 | 0x20000000
CLONE, _FORK, VFORK, _CLONE3 = 56, 57, 58, 435
CLONE_VM, _CLONE_THREAD = 0x100, 0x10000
_CODE_64 = 0x33

FOREIGN_CODE = "has 32-bit code; watch follows only x86-64"


class OutOfTime(Exception):
    """The deadline has passed."""


@dataclass(eq=False)
class Space:
    """An address space. Threads share one, and so does the child of a vfork until its exec.

    They are numbered from 1, in order of birth. `stacks` has the top of each thread's stack, by
    the thread's number; it is None for a stack that the kernel made.
    """

    number: int
    program: str
    parent: "Space | None" = None
    dumpable: int = 1
    stacks: dict[int, int | None] = field(default_factory=dict)
    breakpoints: dict[int, int] = field(default_factory=dict)
    ended: bool = False

    @property
    def identity(self) -> tuple[str, int]:
        return self.program, self.number


@dataclass(eq=False)
class Task:
    """A thread; the first in each space is number 1.

    In a vfork or an exec it waits for other threads, and cannot be stopped. `parked` then has the
    registers with which it went in. `on_return` is called when its present system call returns.
    """

    tid: int
    pid: int
    space: Space
    number: int = 1
    running: bool = True
    parked: tuple[Registers, bytes] | None = field(default=None, repr=False)
    in_exec: bool = False
    on_return: Callable[[Registers], None] | None = None

    @property
    def memory(self) -> Memory:
        return Memory(self.tid)

    def state(self) -> tuple[Registers, bytes]:
        """Its general registers, and its XSAVE area."""
        return self.parked or (ptrace.registers(self.tid), ptrace.xsave_area(self.tid))


class Tasks:
    """Every method must be called by the one thread that started the program."""

    def __init__(self, root: int) -> None:
        self.live = {root: Task(root, root, Space(0, "", ended=True))}
        """The threads that have not begun to exit."""
        self.spaces: list[Space] = []
        self.deadline = 0
        """The id of the timer that ends the run."""
        self._unreaped = {root}
        self._timers: set[int] = set()
        self._queue: deque[tuple[int, int]] = deque()
        self._unannounced: dict[int, int] = {}
        self._numbers = count(1)

    def timer(self, seconds: float) -> int:
        """`next` returns this id after so long."""
        pid: int = native.function("watch_timer", ctypes.c_int, ctypes.c_double)(seconds)
        if pid < 0:
            raise BrokenError(f"cannot start a process: {os.strerror(-pid)}")
        self._timers.add(pid)
        return pid

    @property
    def remain(self) -> bool:
        return bool(self._queue or self._unreaped - self._unannounced.keys())

    def next(self) -> tuple[int, int]:
        """The id and wait status of the next thread to stop or die, or of a timer."""
        while not self._queue:
            self._collect()
        return self._queue.popleft()

    def sharing(self, space: Space) -> list[Task]:
        return [task for task in self.live.values() if task.space is space]

    def halt(self, tasks: Iterable[Task]) -> None:
        """Stop these threads. Each stop comes out of `next` later, like any other."""
        moving = [task for task in tasks if task.running and not task.parked]
        for task in moving:
            with suppress(ProcessLookupError):
                ptrace.request(Request.INTERRUPT, task.tid)
        while any(task.running for task in moving):
            self._collect()

    def resume(self, task: Task, how: Request = Request.CONT, number: int = 0) -> None:
        """Let it go on, and deliver the signal of this number."""
        task.running = True
        with suppress(ProcessLookupError):
            ptrace.request(how, task.tid, 0, number)

    def step(self, task: Task) -> bool:
        """Run one instruction. False if something else came first, which `next` will return."""
        while True:
            self.resume(task, Request.SINGLESTEP)
            while task.running:
                self._collect()
            status = self._queue[-1][1] >> 8
            if status == signal.SIGTRAP:
                self._queue.pop()
                return True
            if status != Event.STOP << 8 | signal.SIGTRAP:  # left over from an earlier halt
                return False
            self._queue.pop()

    def adopt(self, parent: Task) -> Task:
        """Take in the thread or process that `parent` has just made."""
        tid, registers = ptrace.event_message(parent.tid), ptrace.registers(parent.tid)
        flags, stack = _birth(parent, registers)
        space = parent.space
        if flags & CLONE_VM:
            number = max(space.stacks) + 1
        else:
            number, stack = 1, stack or space.stacks[parent.number]
            space = self._new_space(space.program, space)
            space.dumpable = parent.space.dumpable
            space.breakpoints = dict(parent.space.breakpoints)
        space.stacks[number] = stack
        self.live[tid] = Task(tid, parent.pid if flags & _CLONE_THREAD else tid, space, number)
        self._unreaped.add(tid)
        if tid in self._unannounced:
            self._file(tid, self._unannounced.pop(tid))
        return self.live[tid]

    def executed(self, pid: int) -> tuple[Task, Task]:
        """A thread before and after its exec, in which it takes its process's id."""
        before = self.live.pop(ptrace.event_message(pid))
        self._unreaped.discard(before.tid)
        self._unreaped.add(pid)
        # The kernel ends the other threads of the process, and need not report its first.
        self.live = {tid: task for tid, task in self.live.items() if task.pid != pid}
        try:
            program = Path(f"/proc/{pid}/exe").readlink().name
        except PermissionError:
            raise BrokenError(
                "the program cannot be searched, since this user may run its file but not read it"
            ) from None
        if ptrace.registers(pid).cs != _CODE_64:
            raise BrokenError(f"{program} {FOREIGN_CODE}")
        self.live[pid] = Task(pid, pid, self._new_space(program), running=False)
        self.live[pid].space.stacks[1] = None
        return before, self.live[pid]

    def end(self) -> None:
        """Kill whatever is left of the program, and the timers, and wait until all are gone."""
        for pid in self._unreaped | self._timers:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for tid in self._unreaped:
            with suppress(ProcessLookupError):
                ptrace.request(Request.CONT, tid)
        with suppress(ChildProcessError):
            while True:
                tid, status = os.waitpid(-1, _OUR_THREADS)
                if os.WIFSTOPPED(status):
                    with suppress(ProcessLookupError):
                        os.kill(tid, signal.SIGKILL)
                        ptrace.request(Request.CONT, tid)

    def _new_space(self, program: str, parent: Space | None = None) -> Space:
        self.spaces.append(Space(next(self._numbers), program, parent))
        return self.spaces[-1]

    def _collect(self) -> None:
        tid, status = os.waitpid(-1, _OUR_THREADS)
        known = tid in self._unreaped or tid in self._timers or status >> 16 == Event.EXEC
        if os.WIFSTOPPED(status):
            self._unreaped.add(tid)
        else:
            self._unreaped.discard(tid)
            self._timers.discard(tid)
        if tid == self.deadline:
            raise OutOfTime
        if known and tid not in self._unannounced:
            self._file(tid, status)
        else:
            # A new thread may stop before its parent reports it.
            self._unannounced[tid] = status

    def _file(self, tid: int, status: int) -> None:
        if task := self.live.get(tid):
            if not task.running:
                # It was killed while it stood, so its earlier stop is over.
                self._queue = deque(each for each in self._queue if each[0] != tid)
            task.running = False
        if not os.WIFSTOPPED(status):
            self._unreaped.discard(tid)
        self._queue.append((tid, status))


def _birth(parent: Task, registers: Registers) -> tuple[int, int | None]:
    """The flags with which `parent` is making a thread, and the top of the stack that it gives."""
    if registers.orig_rax == _CLONE3:
        arguments = memoryview(parent.memory.read(registers.rdi, 64).ljust(64, b"\0")).cast("Q")
        return arguments[0], arguments[5] + arguments[6] or None
    if registers.orig_rax == CLONE:
        return registers.rdi, registers.rsi or None
    return {_FORK: 0, VFORK: CLONE_VM}[registers.orig_rax], None

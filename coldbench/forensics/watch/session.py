"""One run of the program: answer each of its stops, and look when a moment comes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import Searcher
from coldbench.errors import BrokenError, no_function
from coldbench.forensics.watch import ptrace, shields, syscalls
from coldbench.forensics.watch.evidence import Evidence
from coldbench.forensics.watch.launch import Launch, captured, fix_randomness
from coldbench.forensics.watch.moments import EXIT, Moment, signal_name
from coldbench.forensics.watch.ptrace import Event, Registers, Request
from coldbench.forensics.watch.search import Haul, Search
from coldbench.forensics.watch.syscalls import Call
from coldbench.forensics.watch.tasks import FOREIGN_CODE, OutOfTime, Task, Tasks

if TYPE_CHECKING:
    from coldbench.following.routines import Named
    from coldbench.forensics.watch.breakpoints import Breakpoints
    from coldbench.forensics.watch.emulated import Emulated
    from coldbench.forensics.watch.writers import Writers

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)
_READ_STRIDE = 1 << 20
_MAX_WRITE = 1 << 24


@dataclass(frozen=True, repr=False)
class Plan:
    """What all runs of one `watch` share."""

    launch: Launch
    secrets: Sequence[Secret]
    searcher: Searcher
    at: Sequence[Moment]
    seen_at: Sequence[Moment]
    once: bool
    timeout: float
    routines: "Sequence[Named] | None" = None
    """The user's own, if the secrets are to be followed."""
    sources: Sequence[Path | None] = ()
    """The files that hold the first secret and nothing else. None is the standard input."""

    @property
    def names(self) -> list[str]:
        """Of the secrets, and then of those that are only derived."""
        known = [secret.name for secret in self.secrets]
        derived = dict.fromkeys(each.secret for each in self.routines or () if each.secret)
        return known + [name for name in derived if name not in known]

    def moments(self, *kinds: str) -> list[Moment]:
        return [each for each in dict.fromkeys((*self.seen_at, *self.at)) if each.kind in kinds]


class _Done(Exception):
    """Every look that was asked for has been taken."""


class Session:
    """`run` it once, and then read its attributes."""

    def __init__(
        self,
        plan: Plan,
        *,
        fixed_addresses: bool = True,
        writers: "Writers | None" = None,
        emulated: "Emulated | None" = None,
    ) -> None:
        self.evidence = Evidence(plan.names, len(plan.secrets), plan.searcher, plan.at)
        self.search = emulated or Search(plan.searcher)
        self.notes: dict[str, None] = {}
        self.ended = "was ended by coldbench"
        self.exit_code: int | None = None
        self.output = b""
        self.looks = 0
        self.look_seconds = 0.0
        self._plan = plan
        self._fixed_addresses = fixed_addresses
        self._writers = writers
        self._emulated = emulated
        self._launch = emulated.launch(plan.launch) if emulated else plan.launch
        self._breakpoints: Breakpoints | None = None
        self._timers: dict[int, Moment] = {}
        self._printed: dict[tuple[int, int], bytes] = {}
        self._before_exec: dict[Task, Haul] = {}
        self._deadline: int | None = None
        self._started = threading.Event()

    def run(self) -> "Session":
        # A tracer is a thread. One of our own can wait for any child without taking the caller's.
        with captured(self._plan.launch) as output, ThreadPoolExecutor(1) as tracer:
            work = tracer.submit(self._trace, output.sink)
            try:
                work.result()
            finally:
                # After Ctrl-C, an early deadline makes the tracer clean up.
                self._started.wait()
                if not work.done() and self._deadline:
                    with suppress(ProcessLookupError):
                        os.kill(self._deadline, signal.SIGKILL)
        self.output = output.tail
        return self

    def _trace(self, output: int) -> None:
        plan = self._plan
        rules = [*syscalls.ALWAYS]
        rules += syscalls.INPUT if self._writers or not plan.seen_at else ()
        rules += syscalls.OUTPUT if plan.moments("output") else ()
        rules += syscalls.NEW_CODE if plan.moments("call", "return") else ()
        rules += syscalls.NEW_FILES if self._emulated else ()
        try:
            program = syscalls.seccomp_filter(rules)
            self._root = self._launch.start(program, output, self._fixed_addresses, self._fed)
            self._tasks = Tasks(self._root)
            try:
                self._deadline = self._tasks.deadline = self._tasks.timer(plan.timeout)
                self._started.set()
                self._follow()
            finally:
                self._deadline = None
                self._tasks.end()
        finally:
            self._started.set()

    def _fed(self, pipe: int) -> None:
        if self._emulated and None in self._plan.sources:
            self._emulated.feeds(pipe)

    def _follow(self) -> None:
        plan, tasks = self._plan, self._tasks
        self._timers = {tasks.timer(float(each.value)): each for each in plan.moments("time")}
        if (functions := plan.moments("call", "return")) and not self._emulated:
            from coldbench.forensics.watch.breakpoints import Breakpoints
            from coldbench.forensics.watch.code import Code

            self._breakpoints = Breakpoints(functions, tasks, Code())
        try:
            while tasks.remain:
                self._answer(*tasks.next())
            for space in tasks.spaces:
                if not space.ended:
                    lost = f"{space.program} (process {space.number}) was killed before its search"
                    self.evidence.given_back(Haul([], [lost]))
            if EXIT in plan.at:
                self._note_entries()
                self.evidence.look(EXIT, Haul([], []))
        except _Done:
            pass
        except PermissionError as error:
            self._problem(f"a process of the program is closed to this user: {error}")
        except OutOfTime:
            self._problem(
                f"the program was still running after {plan.timeout:g} s, and was killed. Raise "
                "--timeout or, for a program that never ends, use --at with --once"
            )
        self.evidence.search_input()
        self._note_entries()
        missing = {each.value for each in functions}
        if self._breakpoints:
            missing -= self._breakpoints.found
        if emulated := self._emulated:
            missing = missing - emulated.stopping | set(emulated.ledger.unfound())
            self.evidence.problems |= dict.fromkeys(emulated.ledger.follower.gaps())
        for name in missing:
            self._problem(no_function(name))

    def _note_entries(self) -> None:
        """A secret that has been marked has been in the program."""
        self.evidence.search_input()
        if self._emulated and not self._plan.seen_at:
            for index, where in self._emulated.entries():
                self.evidence.seen.setdefault(index, f"at {where}")

    def _problem(self, text: str) -> None:
        self.evidence.problems[text] = None

    def _answer(self, tid: int, status: int) -> None:
        if tid in self._timers:
            self._reach(self._timers.pop(tid))
        elif not os.WIFSTOPPED(status):
            self._died(tid, os.waitstatus_to_exitcode(status))
        else:
            event, number = Event(status >> 16), os.WSTOPSIG(status)
            # A thread that is killed while we work on it reports that next.
            with suppress(ProcessLookupError):
                if (
                    task := self._executed(tid)
                    if event == Event.EXEC
                    else self._tasks.live.get(tid)
                ):
                    self._stopped(task, event, number)
                else:
                    ptrace.request(Request.CONT, tid)

    def _stopped(self, task: Task, event: Event, number: int) -> None:
        deliver = 0
        if event == Event.SECCOMP:
            self._system_call(task, ptrace.registers(task.tid))
        elif event in ptrace.BIRTHS:
            self._born(task, event)
        elif event == Event.VFORK_DONE:
            task.parked = None
        elif event == Event.EXIT:
            self._exiting(task, ptrace.event_message(task.tid))
        elif event == Event.STOP and number != signal.SIGTRAP:
            return self._tasks.resume(task, Request.LISTEN)  # stopped until a SIGCONT, as usual
        elif event in (Event.STOP, Event.EXEC) and self._writers:
            self._writers.arm(task)
        elif event == Event.NONE and number == ptrace.SYSCALL_RETURN:
            then, task.on_return = task.on_return, None
            if then:
                then(ptrace.registers(task.tid))
        elif event == Event.NONE:
            if (passed := self._signal(task, number)) is None:
                return None
            deliver = passed
        how = Request.SYSCALL if task.on_return else Request.CONT
        writers = self._writers
        if how == Request.CONT and writers and writers.wants_steps and self.evidence.seen:
            writers.stepping(task)
            how = Request.SINGLESTEP
        return self._tasks.resume(task, how, deliver)

    def _signal(self, task: Task, number: int) -> int | None:
        """The signal to pass on, or 0. None if the thread has stopped again for another reason."""
        code = ptrace.signal_code(task.tid) if number == signal.SIGTRAP else None
        if self._writers and code in ptrace.BY_DEBUG_UNIT:
            self._writers.trapped(task)
            return 0
        breakpoints = self._breakpoints
        if breakpoints and code == ptrace.BY_INT3 and (hit := breakpoints.hit(task)) is not None:
            for moment in hit:
                self._reach(moment)
            return 0 if breakpoints.step_over(task) else None
        if self._emulated and number == signal.SIGSTOP and (stop := self._emulated.moment(task)):
            self._reach(stop)
            return 0
        if (moment := Moment("signal", signal_name(number))) in self._plan.moments("signal"):
            self._reach(moment)
            return 0 if number == signal.SIGSTOP else number
        return number

    def _system_call(self, task: Task, call: Registers) -> None:
        if ptrace.event_message(task.tid) == syscalls.FOREIGN and call.orig_rax < 1 << 31:
            raise BrokenError(f"{task.space.program} {FOREIGN_CODE}")
        number = call.orig_rax
        for start, end in syscalls.given_back(task, call):
            self.evidence.given_back(self.search.pages(task, start, end, Call(number).name))
        if number in syscalls.READS and (self._writers or not self.evidence.all_seen):
            task.on_return = partial(self._delivered, task, call)
        elif number in syscalls.WRITES and call.rdi in (1, 2):
            self._printing(task, call)
        elif number == Call.mmap and self._breakpoints and call.rdx & syscalls.PROT_EXEC:
            plant = partial(self._breakpoints.plant, task)
            task.on_return = lambda done: plant(done.rax, done.rax + call.rsi)
        elif number == Call.mmap and self._emulated:
            self._emulated.maps(task, call.rdi, call.r8 & 0xFFFFFFFF)
        elif number in syscalls.EXECS:
            self._executing(task)
        elif number == Call.exit_group and self._owns_space(task):
            self._space_ends(task)
        elif note := shields.lower(task, call):
            self.notes[note] = None

    def _delivered(self, task: Task, call: Registers, done: Registers) -> None:
        stream = task.space.program, task.pid, call.rdi
        for address, size in syscalls.buffers(task, call, done.result) if done.result > 0 else ():
            if self._writers:
                self._writers.delivered(task, address, size)
            for start in range(address, address + size, _READ_STRIDE):
                if not self.evidence.all_seen and not self._plan.seen_at:
                    data = task.memory.read(start, min(_READ_STRIDE, address + size - start))
                    self.evidence.delivered(stream, data)
        if self._writers and self._writers.wants_steps:
            self.evidence.search_input()

    def _printing(self, task: Task, call: Registers) -> None:
        moments = {each: os.fsencode(each.value) for each in self._plan.moments("output")}
        stream = task.pid, call.rdi
        earlier = self._printed.get(stream, b"")
        parts = syscalls.buffers(task, call, _MAX_WRITE)
        text = earlier + b"".join(task.memory.read(*part) for part in parts)
        self._printed[stream] = text[-max(map(len, moments.values()), default=1) :]
        for moment, wanted in moments.items():
            if wanted in text[max(0, len(earlier) - len(wanted) + 1) :]:
                self._reach(moment)

    def _born(self, parent: Task, event: Event) -> None:
        child = self._tasks.adopt(parent)
        for helper in (self._breakpoints, self._writers):
            if helper and child.space is not parent.space:
                helper.inherit(child.space, parent.space)
        if self._emulated and child.space is not parent.space:
            # Natively there would be no such copy to search.
            child.space.ended = self._emulated.lends_its_memory(parent)
        if event == Event.VFORK:
            parent.parked = parent.state()

    def _executing(self, task: Task) -> None:
        """Search the memory that an exec will drop. That counts only if the exec succeeds."""

        def failed(_: Registers) -> None:
            task.parked, task.in_exec = None, False
            self._before_exec.pop(task, None)

        if not task.space.ended and self._owns_space(task):
            self._before_exec[task] = self._whole(task, "exec", given_back=True)
        task.parked, task.in_exec, task.on_return = task.state(), True, failed

    def _executed(self, pid: int) -> Task:
        before, task = self._tasks.executed(pid)
        if before in self._before_exec:
            before.space.ended = True
            self.evidence.given_back(self._before_exec.pop(before))
        if self._emulated:
            self._emulated.started(task)
        if self._fixed_addresses:
            fix_randomness(task.tid)
        if self._breakpoints:
            self._breakpoints.plant(task)
        return task

    def _exiting(self, task: Task, status: int) -> None:
        others = [each for each in self._tasks.sharing(task.space) if each is not task]
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) in _CRASHES:
            self._killed(task.space.program, os.WTERMSIG(status))
        try:
            if task.space.ended or any(each in self._before_exec for each in others):
                return
            if not others or (os.WIFSIGNALED(status) and self._owns_space(task)):
                self._space_ends(task)
            else:
                self.evidence.given_back(self.search.thread(task))
        finally:
            del self._tasks.live[task.tid]

    def _died(self, tid: int, status: int) -> None:
        self._tasks.live.pop(tid, None)
        if tid != self._root:
            return
        if not self._tasks.spaces:
            raise self._plan.launch.failure(status)
        if status >= 0:
            self.ended, self.exit_code = f"exited with {status}", status
        else:
            self.ended = f"was killed by {signal_name(-status)}"
            if -status not in _CRASHES:
                self._killed("the program", -status)

    def _killed(self, who: str, number: int) -> None:
        if Moment("signal", signal_name(number)) not in self._plan.at:
            self._problem(
                f"{who} was killed by {signal_name(number)}, so it did not run to its end"
            )

    def _owns_space(self, task: Task) -> bool:
        """Whether its memory ends with its process. After a vfork it does not."""
        return all(each.pid == task.pid for each in self._tasks.sharing(task.space))

    def _space_ends(self, task: Task) -> None:
        if not task.space.ended:
            at_exit = EXIT in self._plan.at
            self.looks += at_exit
            self.evidence.given_back(self._whole(task, "exit", given_back=not at_exit))
            task.space.ended = True

    def _whole(self, task: Task, when: str, *, given_back: bool) -> Haul:
        threads = sorted(self._tasks.sharing(task.space), key=lambda each: each is not task)
        self._tasks.halt(threads)
        return self._timed(partial(self.search.process, threads, when, given_back=given_back))

    def _timed(self, search: Callable[[], Haul]) -> Haul:
        start = time.perf_counter()
        haul = search()
        self.look_seconds += time.perf_counter() - start
        return haul

    def _reach(self, moment: Moment) -> None:
        """Stop the whole program, and search it."""
        plan, tasks = self._plan, self._tasks
        if moment not in plan.at and self.evidence.all_seen:
            return
        tasks.halt(tasks.live.values())
        hauls = list(self._before_exec.values())
        leaving = {task.space for task in self._before_exec}
        for space in tasks.spaces:
            if not space.ended and space not in leaving and (threads := tasks.sharing(space)):
                hauls.append(self._timed(partial(self.search.process, threads, str(moment))))
        haul = Haul(
            [found for each in hauls for found in each.found],
            [problem for each in hauls for problem in each.problems],
            [left for each in hauls for left in each.residue],
        )
        self.looks += 1
        if moment in plan.seen_at:
            self.evidence.control(moment, haul)
            return
        self._note_entries()
        self.evidence.look(moment, haul)
        only_times = all(each.kind == "time" for each in plan.at)
        if (plan.once and self.evidence.complete) or (only_times and not self._timers):
            raise _Done

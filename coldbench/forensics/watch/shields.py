"""Two requests with which a program hides its memory even from the process that started it.

Each is answered so that the program notices nothing, and its memory can still be searched. That
exposes no secret further: coldbench, a process of the same user, holds them all too.
"""

from coldbench.forensics.watch import ptrace
from coldbench.forensics.watch.ptrace import Registers
from coldbench.forensics.watch.syscalls import PR_GET_DUMPABLE, PR_SET_DUMPABLE, Call
from coldbench.forensics.watch.tasks import Task

_SKIP = (1 << 64) - 1
_O_CLOEXEC, _MFD_CLOEXEC = 0o2000000, 1
_NAME = b"secret\0"


def lower(task: Task, call: Registers) -> str | None:
    """If the call is one of the two, answer it. Returns a note for the user, if one is due."""
    if call.orig_rax == Call.memfd_secret and not call.rdi & ~_O_CLOEXEC:
        _plain_memfd(task, call)
        return "memfd_secret gave the program ordinary memory, so that it could be searched"
    if call.orig_rax == Call.prctl and call.rdi == PR_GET_DUMPABLE:
        _answer(task, call, task.space.dumpable)
    elif call.orig_rax == Call.prctl and call.rdi == PR_SET_DUMPABLE and call.rsi in (0, 1):
        task.space.dumpable = call.rsi
        if not call.rsi:
            _answer(task, call, 0)
            return "PR_SET_DUMPABLE was answered but not applied, so that memory could be searched"
    return None


def _answer(task: Task, call: Registers, result: int) -> None:
    call.orig_rax, call.rax = _SKIP, result
    ptrace.set_registers(task.tid, call)


def _plain_memfd(task: Task, call: Registers) -> None:
    flags, second = call.rdi, call.rsi
    # The file's name borrows a word of the stack, which is put back before the thread runs again.
    word = task.memory.word(call.rsp)

    def restore(done: Registers) -> None:
        ptrace.request(ptrace.Request.POKETEXT, task.tid, done.rsp, word)
        done.rdi, done.rsi = flags, second
        ptrace.set_registers(task.tid, done)

    ptrace.request(ptrace.Request.POKETEXT, task.tid, call.rsp, int.from_bytes(_NAME, "little"))
    call.orig_rax, call.rdi, call.rsi = Call.memfd_create, call.rsp, _MFD_CLOEXEC if flags else 0
    ptrace.set_registers(task.tid, call)
    task.on_return = restore

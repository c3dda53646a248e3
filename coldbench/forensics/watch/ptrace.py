"""Linux's ptrace on x86-64, as ptrace(2) and <sys/user.h> describe it."""

import ctypes
import os
from enum import IntEnum
from typing import Any


class Request(IntEnum):
    PEEKUSER = 3
    POKETEXT = 4
    POKEUSER = 6
    CONT = 7
    SINGLESTEP = 9
    GETREGS = 12
    SETREGS = 13
    SYSCALL = 24
    GETEVENTMSG = 0x4201
    GETSIGINFO = 0x4202
    GETREGSET = 0x4204
    INTERRUPT = 0x4207
    LISTEN = 0x4208


class Event(IntEnum):
    """Bits 16 and up of a wait status. NONE is a signal, or the return of a system call."""

    NONE = 0
    FORK = 1
    VFORK = 2
    CLONE = 3
    EXEC = 4
    VFORK_DONE = 5
    EXIT = 6
    SECCOMP = 7
    STOP = 128


_TRACESYSGOOD, _EXITKILL = 1, 1 << 20
OPTIONS = _TRACESYSGOOD | _EXITKILL | sum(1 << event for event in range(1, Event.SECCOMP + 1))
"""Report every event, and kill the program if its tracer dies, so that none is left stopped."""

BIRTHS = (Event.FORK, Event.VFORK, Event.CLONE)
SYSCALL_RETURN = 0x85
"""In place of a signal: SIGTRAP with TRACESYSGOOD's bit."""

BY_INT3, BY_DEBUG_UNIT = 0x80, (1, 2, 4)
"""A SIGTRAP's si_code: SI_KERNEL; and TRAP_BRKPT, TRAP_TRACE and TRAP_HWBKPT."""

GENERAL = (
    *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx"),
    *("rsi", "rdi", "orig_rax", "rip", "cs", "eflags", "rsp", "ss", "fs_base", "gs_base"),
    *("ds", "es", "fs", "gs"),
)

_NT_X86_XSTATE = 0x202
_MAX_XSTATE = 16384
_DEBUG_REGISTERS = 848
"""offsetof(struct user, u_debugreg)."""

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
libc.ptrace.restype = ctypes.c_long


class Registers(ctypes.Structure):
    """struct user_regs_struct."""

    _fields_ = tuple((name, ctypes.c_uint64) for name in GENERAL)

    @property
    def arguments(self) -> tuple[int, ...]:
        """Those of a system call."""
        return self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9

    @property
    def result(self) -> int:
        """That of a system call; an error is negative."""
        return ctypes.c_int64(self.rax).value


def request(what: Request, tid: int, address: int = 0, data: Any = 0) -> int:
    """Raises ProcessLookupError if the thread has been killed meanwhile."""
    ctypes.set_errno(0)
    result: int = libc.ptrace(what, tid, address, data)
    if result == -1 and (number := ctypes.get_errno()):
        raise OSError(number, f"PTRACE_{what.name}: {os.strerror(number)}")
    return result


def registers(tid: int) -> Registers:
    request(Request.GETREGS, tid, 0, ctypes.byref(values := Registers()))
    return values


def set_registers(tid: int, values: Registers) -> None:
    request(Request.SETREGS, tid, 0, ctypes.byref(values))


def xsave_area(tid: int) -> bytes:
    """The x87, vector and mask registers."""
    area = ctypes.create_string_buffer(_MAX_XSTATE)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(area), _MAX_XSTATE)
    request(Request.GETREGSET, tid, _NT_X86_XSTATE, vector)
    return ctypes.string_at(area, vector[1])


def event_message(tid: int) -> int:
    request(Request.GETEVENTMSG, tid, 0, ctypes.byref(message := ctypes.c_ulong()))
    return message.value


def signal_code(tid: int) -> int:
    request(Request.GETSIGINFO, tid, 0, info := (ctypes.c_int * 32)())
    return int(info[2])


def debug_register(tid: int, number: int) -> int:
    return request(Request.PEEKUSER, tid, _DEBUG_REGISTERS + 8 * number)


def set_debug_register(tid: int, number: int, value: int) -> None:
    request(Request.POKEUSER, tid, _DEBUG_REGISTERS + 8 * number, value)

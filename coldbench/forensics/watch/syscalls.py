"""The system calls at which the program stops, and what each does to its memory.

A seccomp filter picks them inside the kernel, so that all others run at full speed.
"""

import struct
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from coldbench.forensics.watch.memory import PAGE
from coldbench.forensics.watch.ptrace import Registers
from coldbench.forensics.watch.tasks import Task


class Call(IntEnum):
    """Numbers on x86-64."""

    read = 0
    write = 1
    mmap = 9
    munmap = 11
    brk = 12
    pread = 17
    readv = 19
    writev = 20
    mremap = 25
    madvise = 28
    recvfrom = 45
    recvmsg = 47
    execve = 59
    shmdt = 67
    prctl = 157
    exit_group = 231
    preadv = 295
    memfd_create = 319
    execveat = 322
    preadv2 = 327
    memfd_secret = 447


PR_GET_DUMPABLE, PR_SET_DUMPABLE = 3, 4
PROT_EXEC = 4
FOREIGN = 1
"""The filter's message for a call of 32-bit code, whose numbers mean something else."""

_MAP_FIXED, _MREMAP_FIXED = 0x10, 2
# MADV_DONTNEED, FREE, REMOVE, DONTNEED_LOCKED and GUARD_INSTALL.
_DISCARDING = (4, 8, 9, 24, 102)
_MAX_VECTORS = 1024

# Classic BPF, over struct seccomp_data.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_X86_64, _X32 = 0xC000003E, 0x40000000
_TRACE, _ALLOW = 0x7FF00000, 0x7FFF0000


class Rule(NamedTuple):
    """Stop at `call`; with an `argument`, only if that passes `test` with `value`."""

    call: Call
    argument: int | None = None
    value: int = 0
    test: int = _IF_EQUAL


_PLAIN_READS = (Call.read, Call.pread, Call.recvfrom)
READS = (*_PLAIN_READS, Call.readv, Call.preadv, Call.preadv2, Call.recvmsg)
WRITES = (Call.write, Call.writev)
EXECS = (Call.execve, Call.execveat)

ALWAYS = (
    *map(Rule, (Call.munmap, Call.brk, Call.mremap, Call.shmdt, Call.exit_group, *EXECS)),
    Rule(Call.mmap, 3, _MAP_FIXED, _IF_ANY_BIT),
    *(Rule(Call.madvise, 2, advice) for advice in _DISCARDING),
    *(Rule(Call.prctl, 0, option) for option in (PR_GET_DUMPABLE, PR_SET_DUMPABLE)),
    Rule(Call.memfd_secret),
)
INPUT = tuple(map(Rule, READS))
OUTPUT = tuple(Rule(call, 0, descriptor) for call in WRITES for descriptor in (1, 2))
NEW_FILES = (Rule(Call.mmap),)
NEW_CODE = (Rule(Call.mmap, 2, PROT_EXEC, _IF_ANY_BIT),)


def seccomp_filter(rules: Iterable[Rule]) -> bytes:
    # Each instruction is its code, the jumps if true and if false, and its operand.
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, 2, _X86_64),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _X32),
        (_RETURN, 0, 0, _TRACE | FOREIGN),
    ]
    for call, argument, value, test in rules:
        body = [(_RETURN, 0, 0, _TRACE)]
        if argument is not None:
            body[:0] = [(_LOAD, 0, 0, _ARGUMENTS + 8 * argument), (test, 0, 1, value)]
        program += [(_LOAD, 0, 0, _NUMBER), (_IF_EQUAL, 0, len(body), call), *body]
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("<HBBI", *instruction) for instruction in program)


def given_back(task: Task, call: Registers) -> Iterator[tuple[int, int]]:
    """The ranges whose pages the call is about to return to the kernel."""
    address, size, third, flags, target, _ = call.arguments
    number = call.orig_rax
    if number == Call.brk and address:
        for mapping in task.memory.mappings():
            if mapping.path == "[heap]" and _whole(address) < mapping.end:
                yield max(mapping.start, _whole(address)), mapping.end
    elif address % PAGE:
        return
    elif number == Call.mremap:
        if _whole(third) < _whole(size):
            yield address + _whole(third), address + _whole(size)
        if flags & _MREMAP_FIXED and not target % PAGE:
            yield target, target + _whole(third)
    elif number == Call.shmdt:
        yield from ((m.start, m.end) for m in task.memory.mappings() if m.start == address)
    elif (
        number == Call.munmap
        or (number == Call.mmap and flags & _MAP_FIXED)
        or (number == Call.madvise and third in _DISCARDING)
    ):
        yield address, address + _whole(size)


def buffers(task: Task, call: Registers, total: int) -> Iterator[tuple[int, int]]:
    """The address and size of each buffer of a read or a write, up to `total` bytes."""
    _, address, count, *_ = call.arguments
    if call.orig_rax in (*_PLAIN_READS, Call.write):
        yield address, min(count, total)
        return
    if call.orig_rax == Call.recvmsg:
        address, count = task.memory.word(address + 16), task.memory.word(address + 24)
    vectors = task.memory.read(address, 16 * min(count, _MAX_VECTORS))
    for start, size in struct.iter_unpack("<QQ", vectors[: len(vectors) // 16 * 16]):
        yield start, min(size, total)
        total -= min(size, total)


def _whole(size: int) -> int:
    return size + -size % PAGE

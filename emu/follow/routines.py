"""Named routines: where one is, where it puts its output, and what the engine does to that."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from elftools.elf.elffile import ELFFile

from coldbench.emu.follow import layout
from coldbench.emu.follow.marks import mark_of
from coldbench.emu.machine import PAGE_SIZE
from coldbench.errors import InputError

RESULT = layout.FROM_RESULT
"""As an argument's number: what the routine returned."""


class Action(IntEnum):
    """After CLEAR and MARK, the known values in the output are marked."""

    CLEAR = 0
    """Take all marks off the bytes that the call wrote, unless a routine that clears called it."""
    MARK = 1
    """The output becomes the routine's `secret`, and no other."""
    STOP = 2
    """In a single program, the thread sends itself SIGSTOP."""


@dataclass(frozen=True)
class Value:
    """(The low `width` bytes of an argument, or those at `at` past it) * times + plus.

    Arguments are numbered from 0, in System V's order. Without one, this is a constant.
    """

    argument: int | None = None
    at: int | None = None
    width: int = 8
    times: int = 1
    plus: int = 0

    def __post_init__(self) -> None:
        if not 0 <= (self.argument or 0) <= RESULT:
            raise InputError(f"only the first {layout.ARGUMENTS} arguments of a routine are read")
        if self.width not in (1, 2, 4, 8):
            raise InputError(f"a number has 1, 2, 4 or 8 bytes, not {self.width}")


@dataclass(frozen=True)
class Code:
    """A routine, wherever it is loaded: its offset in a page, and that page's code from `start`."""

    offset: int
    start: int
    window: bytes


@dataclass(frozen=True)
class Routine:
    """Acts on `size` bytes at `pointer`, or without a pointer on the result in RAX."""

    name: str
    where: int | Code
    action: Action
    pointer: Value | None = None
    size: Value = Value()
    secret: int = 0
    on_entry: bool = False
    """Act at the call, and not at the return."""
    message: tuple[Value, Value] | None = None
    """A pointer and a size. Clear nothing if all the output's secrets were in these bytes."""


def code_in(path: Path, address: int) -> Code:
    """The routine at this address of an ELF file, as linked."""
    with path.open("rb") as stream:
        for segment in ELFFile(stream).iter_segments("PT_LOAD"):
            first, end = segment["p_vaddr"], segment["p_vaddr"] + segment["p_filesz"]
            if first <= address < end:
                page = address - address % PAGE_SIZE
                end = min(end, page + PAGE_SIZE, address + layout.CODE_WINDOW)
                start = max(first, page, end - layout.CODE_WINDOW)
                stream.seek(segment["p_offset"] + start - first)
                return Code(address - page, start - page, stream.read(end - start))
    raise InputError(f"{path} has no code at {address:#x}")


def _raw(value: Value | None) -> layout.RawValue:
    if value is None:
        return layout.RawValue(source=layout.FROM_NOTHING)
    source = layout.FROM_NOTHING if value.argument is None else value.argument
    indirect = value.at is not None
    return layout.RawValue(value.at or 0, value.times, value.plus, source, indirect, value.width, 1)


def encode(routine: Routine) -> layout.RawRoutine:
    raw = layout.RawRoutine(
        output=layout.RawBuffer(_raw(routine.pointer), _raw(routine.size)),
        message=layout.RawBuffer(*map(_raw, routine.message or (None, None))),
        action=routine.action,
        mark=mark_of(routine.secret),
        on_entry=routine.on_entry,
    )
    if isinstance(code := routine.where, Code):
        raw.address, raw.window_start, raw.window_size = code.offset, code.start, len(code.window)
        raw.window[: len(code.window)] = code.window
    else:
        raw.address = code
    return raw

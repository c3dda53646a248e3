"""Following data in a single program, which runs in qemu-x86_64."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from coldbench.emu.follow.follower import Follower
from coldbench.emu.follow.layout import GUEST_END, MAX_SOURCES, PROGRAM_AREA, AreaLayout
from coldbench.emu.follow.marks import ALL_SECRETS, Area, Piece, mark_of
from coldbench.emu.follow.routines import Routine
from coldbench.emu.qemu.build import PROGRAM_BINARY, program_qemu
from coldbench.errors import InputError

__all__ = ["GUEST_END", "ProgramFollower", "Register", "guest_command"]

_GENERAL = [*(f"r{name}" for name in ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di"))]
_GENERAL += [f"r{number}" for number in range(8, 16)]
# How far apart QEMU keeps vector and x87 registers.
_VECTOR_STRIDE, _FLOAT_STRIDE = 64, 16


@dataclass(frozen=True, repr=False)
class Register:
    thread: int
    name: str
    value: bytes
    marks: bytes


def guest_command(pid: int) -> list[str]:
    """The path and the arguments of the program that this process emulates."""
    words = [os.fsdecode(w) for w in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[:-1]]
    return words[6:]


class ProgramFollower(Follower):
    """The program's addresses are the emulator's own, below GUEST_END.

    A process must be stopped while a method that takes its `pid` runs.
    """

    def __enter__(self) -> Self:
        super().__enter__()
        self._shared.cells = GUEST_END
        return self

    def command(self, argv: Sequence[str], executable: Path | None = None) -> list[str]:
        """The command that runs an ELF program, and all that it starts, under the engine."""
        emulator = str(program_qemu() / PROGRAM_BINARY)
        options = ["-follow", self._path, "-0", argv[0], "--"]
        return [emulator, *options, str(executable or argv[0]), *argv[1:]]

    def source(self, file: int | Path, secret: int) -> None:
        """Mark all that is read from this pipe or file, even a byte at a time."""
        shared, status = self._shared, os.fstat(file) if isinstance(file, int) else file.stat()
        if shared.source_count == MAX_SOURCES:
            raise InputError(f"at most {MAX_SOURCES} files of secrets can be followed")
        shared.sources[shared.source_count][:] = status.st_dev, status.st_ino, mark_of(secret)
        shared.source_count += 1

    def pieces(
        self, pid: int, start: int = 0, end: int = GUEST_END, secrets: Collection[int] = ALL_SECRETS
    ) -> list[Piece]:
        with self.area(pid) as area:
            return list(area.pieces(start, end, secrets))

    def mark(self, pid: int, address: int, size: int, secret: int) -> None:
        """The process must have stopped in a system call or at a routine, or follow `start`."""
        with self.area(pid) as area:
            area.write(address, bytes([mark_of(secret)]) * size)
        self._shared.entered |= mark_of(secret)
        self.start()

    def clear(self, pid: int, address: int, size: int) -> None:
        with self.area(pid) as area:
            area.clear(address, size)

    def registers(self, pid: int) -> list[Register]:
        """The general, vector and x87 registers of each thread."""
        shared = self._shared
        places = [(name, shared.registers_at + 8 * n, 8) for n, name in enumerate(_GENERAL)]
        places += [(f"ymm{n}", shared.vectors_at + _VECTOR_STRIDE * n, 32) for n in range(16)]
        places += [(f"fpr{n}", shared.floats_at + _FLOAT_STRIDE * n, 10) for n in range(8)]
        span = max(at + size for _, at, size in places)
        live = {int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()}
        found = []
        with self.area(pid) as area:
            for thread, state in area.header().threads:
                if thread in live:
                    values, marks = (
                        os.pread(area.file, span, state + at) for at in (0, shared.marks_at)
                    )
                    found += [
                        Register(thread, name, values[at : at + size], marks[at : at + size])
                        for name, at, size in places
                    ]
        return found

    def stopped_at(self, pid: int) -> Routine | None:
        with self.area(pid) as area:
            number: int = area.header().stopped_at
        return self._routines[number - 1] if number else None

    @contextmanager
    def area(self, pid: int) -> Iterator[Area]:
        """The marks themselves."""
        with Path(f"/proc/{pid}/mem").open("r+b", buffering=0) as memory:
            yield Area(memory.fileno(), AreaLayout(PROGRAM_AREA, GUEST_END))

"""Following data in a whole machine."""

import os
from collections.abc import Collection
from dataclasses import replace

from coldbench.emu.follow.follower import Follower
from coldbench.emu.follow.layout import SHARED_SIZE, AreaLayout
from coldbench.emu.follow.marks import ALL_SECRETS, Area, Piece, mark_of
from coldbench.emu.follow.routines import Action, Routine
from coldbench.emu.machine import Machine, MachineConfig
from coldbench.emu.memory import offset_in
from coldbench.emu.qemu.board import ram_ranges
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import InputError
from coldbench.sizes import MIB

# After the main RAM come QEMU's other blocks: video memory and firmware.
_OTHER_BLOCKS = 64 * MIB


class MachineFollower(Follower):
    """Addresses are physical. The marks outlast the power, as RAM's contents do."""

    _machine: QemuMachine | None = None

    def equip(self, config: MachineConfig) -> MachineConfig:
        """The same machine with the engine in it."""
        self._memory, self._ranges = config.memory, ram_ranges(config.memory)
        self._shared.cells = 2 * (config.memory + _OTHER_BLOCKS)  # Plain, and encrypted.
        self._area = Area(self._file, AreaLayout(SHARED_SIZE, self._shared.cells))
        os.ftruncate(self._file, self._area.layout.end)
        return replace(config, follow=self._path)

    def attach(self, machine: Machine) -> None:
        """Needed before anything is started, added or marked on a machine that is on."""
        if not isinstance(machine, QemuMachine):
            raise InputError("data can be followed only in QEMU's x86 machine")
        self._machine = machine

    def _changed(self) -> None:
        if self._machine:
            self._machine.forget_code()

    def add(self, *routines: Routine) -> None:
        if any(routine.action is Action.STOP for routine in routines):
            raise InputError("only a single program can stop at a routine")
        super().add(*routines)

    def mark(self, address: int, size: int, secret: int) -> None:
        """The machine must be paused."""
        self._area.write(self._cell(address, size), bytes([mark_of(secret)]) * size)
        self._shared.entered |= mark_of(secret)
        self.start()

    def clear(self, address: int, size: int) -> None:
        self._area.clear(self._cell(address, size), size)

    def pieces(self, secrets: Collection[int] = ALL_SECRETS) -> list[Piece]:
        """What is marked in RAM's chips. They hold only ciphertext of what SME encrypts."""
        low, high = self._ranges[0], self._ranges[-1]
        pieces = list(self._area.pieces(0, low.end, secrets))
        above = self._area.pieces(low.end, self._memory, secrets)
        return pieces + [replace(p, address=p.address - low.end + high.start) for p in above]

    def _cell(self, address: int, size: int) -> int:
        return offset_in(self._ranges, address, size, "RAM")

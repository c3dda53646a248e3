"""A machine with 128 KiB of RAM on its chip, which no attack reaches, and DRAM, which all do."""

import os
import re
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from coldbench.emu.arm import board, tools
from coldbench.emu.arm.probe import Probe
from coldbench.emu.cache import sha256
from coldbench.emu.machine import MachineConfig
from coldbench.emu.memory import Memory, MemoryImage, Range, Stores
from coldbench.emu.qemu.base import QemuBase
from coldbench.errors import InputError
from coldbench.sizes import MIB


class ArmMachine(QemuBase):
    """Boots `config.kernel`, an ELF file for on-chip RAM, with `config.initrd` at DRAM's start.

    The board has one CPU, and no TPM, IOMMU, disk, screen or keyboard.
    """

    name = "the ARM machine"
    has_dram_bus = True

    entropy: bytes
    """What stood in for the chip's random-number generator at the last start."""

    def __init__(self, config: MachineConfig, device_key: bytes = bytes(board.KEY_SIZE)) -> None:
        super().__init__(config)
        if config.memory > board.MAX_DRAM:
            raise InputError(f"{self.name} has up to {board.MAX_DRAM // MIB} MiB of DRAM")
        if len(device_key) != board.KEY_SIZE:
            raise InputError(f"a device key has {board.KEY_SIZE} bytes, not {len(device_key)}")
        asked = {
            "disk": config.disks,
            "DMA device": config.dma_device,
            "tracer": config.plugin,
            "network card": config.network,
            "Multiboot loader": config.modules,
        }
        if parts := [part for part, wanted in asked.items() if wanted]:
            raise self.lacks(parts[0])
        self._device_key = device_key

    def __enter__(self) -> Self:
        tools.require()
        self.config.log_dir.mkdir(parents=True, exist_ok=True)
        with ExitStack() as parts:
            self._dram = parts.enter_context(
                closing(Memory("ram", (Range(0, self.config.memory),)))
            )
            self._probe = Probe() if self.config.dram_probe else None
            if self._probe:
                parts.callback(self._probe.record.close)
            parts.callback(self.power_off)
            self.power_on()
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._parts.close()

    # Power

    def power_on(self) -> None:
        self.power_off()
        self._dram.clear()
        if self.config.initrd:
            self.write(board.DRAM_BASE, self.config.initrd.read_bytes())
        self._start()

    def reset(self) -> None:
        # QEMU's own reset would hand over the same entropy again.
        self.check("reset")
        self._start()

    def _start(self) -> None:
        self.entropy = os.urandom(board.ENTROPY_SIZE)
        secrets = self._device_key + self.entropy
        with (
            closing(Memory("handover", (Range(0, len(secrets)),))) as handover,
            self._starting(board.PORTS) as theirs,
        ):
            handover.write(0, secrets)
            command = board.command_line(self.config, theirs, self._dram.fd, handover.fd)
            fds = [*theirs.values(), self._dram.fd, handover.fd]
            if self._probe:
                command += ["-plugin", self._probe.option(self._dram)]
                fds.append(self._probe.record.fd)
            self._launch(command, fds)

    # The emulator's side

    def registers(self, cpu: int = 0) -> dict[str, int]:
        """The current mode's "r0" to "r15", and "psr"."""
        found = re.findall(r"\b(?:R0?(\d+)|PSR)=([0-9a-f]{8})", self.hmp("info registers", cpu))
        return {f"r{number}" if number else "psr": int(value, 16) for number, value in found}

    def read_chip(self, address: int, size: int) -> bytes:
        """Read on-chip RAM, as only the emulator can."""
        if not board.CHIP_RAM.start <= address <= address + size <= board.CHIP_RAM.end:
            raise InputError(f"{size} bytes at {address:#x} are not inside on-chip RAM")
        with tempfile.NamedTemporaryFile() as copy:
            self.qmp("pmemsave", val=address, size=size, filename=copy.name)
            return copy.read()

    def versions(self) -> dict[str, str]:
        binary = Path(shutil.which(tools.EMULATOR) or tools.EMULATOR)
        return {
            "qemu-arm": tools.version(tools.EMULATOR),
            "qemu-arm-sha256": sha256(binary),
        }

    def emulated(self) -> tuple[str, ...]:
        return (
            "The board is QEMU's i.MX 6UltraLite, with one Cortex-A7 whatever `cpus` says: there "
            "are no caches, and DRAM is not real DRAM.",
            "On-chip RAM is the emulator's own memory, which no attack here reads.",
            "The chip's fused key and random numbers are put into on-chip RAM by the harness.",
            f"Addresses in an image of DRAM count from its start, {board.DRAM_BASE:#x}.",
        )

    # The physical attacker

    @property
    def ram_ranges(self) -> tuple[Range, ...]:
        return (Range(board.DRAM_BASE, board.DRAM_BASE + self.config.memory),)

    def read(self, address: int, size: int) -> bytes:
        return self._dram.read(self._offset(address, size), size)

    def write(self, address: int, data: bytes) -> None:
        """Code that has already run from DRAM does not see the change: QEMU keeps its own copy."""
        with self.paused():
            self._dram.write(self._offset(address, len(data)), data)
            if self._probe:
                self._probe.add(address, data)

    def dump(self, directory: Path) -> tuple[MemoryImage, ...]:
        """The image starts at DRAM's first byte, which spares every reader a hole of 2 GiB."""
        directory.mkdir(parents=True, exist_ok=True)
        with self.paused():
            return (self._dram.dump(directory / "ram.raw"),)

    def chips(self) -> tuple[Memory, ...]:
        return (self._dram,)

    def dram_stores(self) -> Stores:
        if not self._probe:
            raise InputError("this machine was made without the probe on its DRAM bus")
        with self.paused():
            return self._probe.stores()

    def _offset(self, address: int, size: int) -> int:
        (dram,) = self.ram_ranges
        if not dram.start <= address <= address + size <= dram.end:
            raise InputError(f"{size} bytes at {address:#x} are not inside the machine's DRAM")
        return address - dram.start

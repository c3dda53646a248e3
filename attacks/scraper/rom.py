"""Puts the scraper and its job into a PCI boot ROM."""

import struct
from dataclasses import dataclass
from pathlib import Path

from coldbench.emu.machine import Firmware
from coldbench.emu.memory import Range
from coldbench.toolchain import native

REGISTERS_SIZE = 4096  # As in registers.h.

_JOB = struct.Struct("<32x4Q64s")  # struct job in job.h.
_MULTIBOOT_EXTENT = struct.Struct("<16xI4xI")  # load_addr and bss_end_addr in the scraper's header.

# PCI Firmware 3.0, 5.1.1 and 5.1.2.
_BLOCK = 512
_HEADER_BLOCKS = 2
_HEADER_PCI_DATA = 0x18
_PCI_DATA_BLOCKS = 0x10


@dataclass(frozen=True)
class Job:
    """The scraper's disk gets RAM at its addresses, then video memory, then registers."""

    ram: tuple[Range, ...]
    video_size: int

    @property
    def video(self) -> Range:
        return Range(self.ram[-1].end, self.ram[-1].end + self.video_size)

    @property
    def registers(self) -> Range:
        return Range(self.video.end, self.video.end + REGISTERS_SIZE)


def build(change: native.Mutant | None = None) -> Path:
    """Compile the scraper and the ROM's start, in the cache."""
    sources = ["attacks/scraper", "firmware"]
    return native.make("scraper", "attacks/scraper/Makefile", sources, change=change)


def assemble(built: Path, job: Job, name: str = "scraper", firmware: Firmware = "bios") -> bytes:
    """The ROM. It holds the scraper's zeroed data too, as room for the RAM that it displaces."""
    scraper = (built / f"{name}.bin").read_bytes()
    start, end = _MULTIBOOT_EXTENT.unpack_from(scraper)
    ranges = b"".join(struct.pack("<2Q", *span) for span in job.ram)

    rom = bytearray((built / ("rom-uefi.bin" if firmware == "uefi" else "rom.bin")).read_bytes())
    rom += _JOB.pack(job.registers.start, job.video.start, job.video_size, len(job.ram), ranges)
    rom += scraper.ljust(end - start, b"\0")
    if firmware == "uefi":
        (blocks,) = struct.unpack_from("<H", rom, _HEADER_BLOCKS)
        return bytes(rom) + bytes(blocks * _BLOCK - len(rom))
    rom += bytes(_BLOCK - len(rom) % _BLOCK)  # At least one byte, for the checksum.
    rom[_HEADER_BLOCKS] = rom[rom[_HEADER_PCI_DATA] + _PCI_DATA_BLOCKS] = len(rom) // _BLOCK
    rom[-1] = -sum(rom) % 256
    return bytes(rom)

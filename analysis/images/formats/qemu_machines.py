"""Where QEMU's machines map their blocks of RAM, which a migration stream does not say."""

import re
from typing import NamedTuple

from coldbench.analysis.images.stream import UNMAPPED

GIB = 1 << 30
BLOCK_SPACING = 1 << 48

MAIN_RAM = re.compile(rb"[\w.-]+\.ram|(/objects/)?[\w-]+")
"""A machine's own RAM, or a memory backend. A device's block is named by its path."""
MIN_RAM = 8 << 20

# The section of a PC's clock chip starts with its CMOS memory. There, at 0x5b, hw/i386/pc.c tells
# the firmware how much RAM lies above 4 GiB, in units of 64 KiB.
CMOS = re.compile(rb"\x0bmc146818rtc\0{7}[\x01-\x03].{91}(...)", re.DOTALL)
CMOS_UNIT = 1 << 16


class Place(NamedTuple):
    """A block starts at `base`, and from the offset `split` it goes on at 4 GiB."""

    base: int
    split: int

    def address(self, offset: int) -> int:
        return self.base + offset if offset < self.split else 4 * GIB + offset - self.split


def main_block(sizes: dict[bytes, int]) -> bytes | None:
    """None if there are several, as under NUMA: their order in memory is not known."""
    main = [name for name, size in sizes.items() if size >= MIN_RAM and MAIN_RAM.fullmatch(name)]
    return main[0] if len(main) == 1 else None


def stated_place(devices: bytes, size: int) -> Place | None:
    """Where the state of a PC's devices puts a main memory of this size."""
    found = CMOS.findall(devices)
    if not found or (high := int.from_bytes(found[-1], "little") * CMOS_UNIT) >= size:
        return None
    return Place(0, (size - high) // CMOS_UNIT * CMOS_UNIT if high else size)


def default_place(machine: bytes, size: int) -> Place | None:
    """As hw/i386/pc_q35.c, pc_piix.c, microvm.c and hw/arm/virt.c place main memory by default."""
    if b"q35" in machine:
        return Place(0, 2 * GIB if size >= 0xB000_0000 else size)
    # A stream from before QEMU 2.4 does not name its machine.
    if b"i440fx" in machine or not machine:
        return Place(0, 3 * GIB if size >= 0xE000_0000 else size)
    if machine == b"microvm":
        return Place(0, min(size, 3 * GIB))
    return Place(GIB, size) if machine.startswith(b"virt-") else None


def places(machine: bytes, sizes: dict[bytes, int], devices: bytes) -> dict[bytes, Place]:
    """The place of each block. `devices` is their saved state, if that can be read ahead."""
    placed = {
        name: Place(UNMAPPED + number * BLOCK_SPACING, BLOCK_SPACING)
        for number, name in enumerate(sizes)
    }
    if (main := main_block(sizes)) and (default := default_place(machine, sizes[main])):
        placed[main] = (default.base == 0 and stated_place(devices, sizes[main])) or default
    return placed

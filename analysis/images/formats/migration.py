"""QEMU's migration stream (its migration/savevm.c and ram.c).

RAM comes as pages of named blocks. The stream does not say where a block is mapped, so that comes
from the machine's type. Device state follows RAM and is not searched.
"""

import re
import struct
from collections.abc import Iterator

from coldbench.analysis.images.stream import Incomplete, Piece, Stream
from coldbench.errors import InputError

MAGIC = re.compile(rb"QEVM")
VERSION = 3

START, PART, END, SUBSECTION, CONFIGURATION, FOOTER = 0x01, 0x02, 0x03, 0x05, 0x07, 0x7E
COMMAND = 0x08
HARMLESS_COMMANDS = (1, 2, 11)
"""Of enum qemu_vm_cmd: open the return path, ping, and start the switchover."""

FILLED, BLOCKS, PAGE, END_OF_SECTION, SAME_BLOCK, XBZRLE = 0x02, 0x04, 0x08, 0x10, 0x20, 0x40
MULTIFD_FLUSH = 0x200
FLAGS = 0x3FF
ZERO_PAGE = struct.Struct(">Qx")

GIB = 1 << 30
UNMAPPED = 1 << 60
"""Blocks other than main memory, such as video memory, are reported from this address up."""
BLOCK_SPACING = 1 << 48

MAIN_RAM = re.compile(rb"[\w.-]+\.ram|(/objects/)?[\w-]+")
"""A machine's own RAM, or a memory backend. A device's block is named by its path."""
MIN_RAM = 8 << 20


def read(stream: Stream) -> Iterator[Piece]:
    if (version := stream.unpack(">4xI")[0]) != VERSION:
        raise InputError(f"version {version} of QEMU's migration stream cannot be decoded")
    ram = _Ram(stream)
    while True:
        (kind,) = stream.unpack("B")
        if kind == CONFIGURATION:
            ram.machine = stream.read(stream.unpack(">I")[0] & 0xFF)
        elif kind == SUBSECTION:
            ram.configure()
        elif kind == COMMAND:
            command, size = stream.unpack(">HH")
            if command not in HARMLESS_COMMANDS:
                raise InputError("this QEMU migration stream uses postcopy: it cannot be decoded")
            stream.read(size)
        elif kind == FOOTER:
            stream.unpack(">I")
        elif kind in (START, PART, END):
            stream.unpack(">I")
            if kind == START:
                _expect(_name(stream), b"ram")
                stream.unpack(">II")
            yield from ram.section()
            if kind == END:
                return
        else:
            raise InputError(
                f"this QEMU migration stream has a section of type {kind:#x} before the end of RAM "
                "(it may be damaged), which cannot be decoded"
            )


def _name(stream: Stream) -> bytes:
    return stream.read(stream.read(1)[0])


def _expect(name: bytes, *known: bytes) -> None:
    if name not in known:
        raise InputError(f"this QEMU migration stream uses {name!r}, which cannot be decoded")


def _main_memory(machine: bytes, size: int) -> tuple[int, int] | None:
    """As hw/i386/pc_q35.c, pc_piix.c, microvm.c and hw/arm/virt.c place it by default."""
    if b"q35" in machine:
        return 0, 2 * GIB if size >= 0xB000_0000 else size
    # A stream from before QEMU 2.4 does not name its machine.
    if b"i440fx" in machine or not machine:
        return 0, 3 * GIB if size >= 0xE000_0000 else size
    if machine == b"microvm":
        return 0, 3 * GIB
    return (GIB, size) if machine.startswith(b"virt-") else None


class _Ram:
    def __init__(self, stream: Stream) -> None:
        self.machine = b""
        self._stream = stream
        self._page_size = 4096
        # For each block: its address, and the offset from which it goes on at 4 GiB.
        self._blocks: dict[bytes, tuple[int, int]] = {}
        self._block = b""

    def configure(self) -> None:
        name = _name(self._stream)
        _expect(name, b"configuration/target-page-bits", b"configuration/uuid")
        if name.endswith(b"uuid"):
            self._stream.unpack(">I16x")
        else:
            self._page_size = 1 << min(self._stream.unpack(">4xI")[0], 16)

    def section(self) -> Iterator[Piece]:
        stream = self._stream
        while True:
            (word,) = stream.unpack(">Q")
            offset, flags = word & ~FLAGS, word & FLAGS & ~SAME_BLOCK
            if flags == END_OF_SECTION:
                return
            if flags == BLOCKS:
                self._read_blocks(offset)
            elif flags in (FILLED, PAGE):
                if not word & SAME_BLOCK:
                    self._block = _name(stream)
                address = self._address(offset)
                if flags == PAGE:
                    yield Piece.of(address, stream.read(self._page_size))
                elif (byte := stream.read(1)) != b"\0":
                    yield Piece.of(address, byte * self._page_size)
                else:
                    yield Piece(address, self._zeros_from(offset))
            else:
                feature = {XBZRLE: "xbzrle", MULTIFD_FLUSH: "multifd", 0: "mapped-ram"}
                raise InputError(
                    f"this QEMU migration stream uses {feature.get(flags, 'compression')} or is "
                    "damaged, and cannot be decoded"
                )

    def _zeros_from(self, offset: int) -> int:
        """Most pages are zeros: pass the records of those that follow this one all at once."""
        end, split = offset + self._page_size, self._blocks[self._block][1]
        ahead = self._stream.peek(256 * ZERO_PAGE.size)
        used = 0
        while end != split and ahead.startswith(ZERO_PAGE.pack(end | SAME_BLOCK | FILLED), used):
            end += self._page_size
            used += ZERO_PAGE.size
        self._stream.seek(self._stream.position + used)
        return end - offset

    def _read_blocks(self, total: int) -> None:
        sizes = {}
        while total > 0:
            if not (name := _name(self._stream)):
                raise InputError("this QEMU migration stream uses mapped-ram: it cannot be decoded")
            (sizes[name],) = self._stream.unpack(">Q")
            total -= sizes[name]
        for number, (name, size) in enumerate(sizes.items()):
            self._blocks[name] = UNMAPPED + number * BLOCK_SPACING, size
        # With several, as under NUMA, their order in memory is not known.
        main = [
            name for name, size in sizes.items() if size >= MIN_RAM and MAIN_RAM.fullmatch(name)
        ]
        if len(main) == 1 and (place := _main_memory(self.machine, sizes[main[0]])):
            self._blocks[main[0]] = place

    def _address(self, offset: int) -> int:
        if self._block not in self._blocks or offset >= BLOCK_SPACING:
            raise Incomplete("the file is damaged: a page belongs to no block of RAM")
        base, split = self._blocks[self._block]
        return base + offset if offset < split else 4 * GIB + offset - split

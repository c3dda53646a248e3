"""QEMU's migration stream (its migration/savevm.c and ram.c).

RAM comes as pages of named blocks. All other sections, such as the CPUs' registers and the state of
the devices, are searched as they are stored.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator

from coldbench.analysis.images.formats import qemu_machines
from coldbench.analysis.images.formats.qemu_machines import BLOCK_SPACING, Place
from coldbench.analysis.images.stream import BLOCK, FileStream, Incomplete, Piece, Stream
from coldbench.errors import InputError

MAGIC = re.compile(rb"QEVM")
VERSION = 3

EOF, START, PART, END, FULL, SUBSECTION, CONFIGURATION, COMMAND = 0, 1, 2, 3, 4, 5, 7, 8
FOOTER = 0x7E
POSTCOPY_ADVISE = 3
HARMLESS_COMMANDS = (1, 2, POSTCOPY_ADVISE, 11)
"""Of enum qemu_vm_cmd: open the return path, ping, offer postcopy, and start the switchover."""

FILLED, BLOCKS, PAGE, END_OF_SECTION, SAME_BLOCK, XBZRLE = 0x02, 0x04, 0x08, 0x10, 0x20, 0x40
MULTIFD_FLUSH = 0x200
FLAGS = 0x3FF
ZERO_PAGE = struct.Struct(">Qx")

PAGE_SIZES = (4096, 1024, 8192, 16384, 65536)
"""Of QEMU's targets (target/*/cpu-param.h), the usual one first."""
MAX_BLOCKS = 4096
DEVICES_SIZE = 8 << 20
"""How much of the devices' state is read for the map of memory."""
LAST = re.compile(rb"\x7e.{4}\0(\x06.{4}\{|\0*\Z)", re.DOTALL)
"""The last footer and EOF, and then the devices' description in JSON, or nothing."""


def read(stream: Stream) -> Iterator[Piece]:
    if (version := stream.unpack(">4xI")[0]) != VERSION:
        raise InputError(f"version {version} of QEMU's migration stream cannot be decoded")
    ram, ram_section = _Ram(stream), None
    while True:
        (kind,) = stream.unpack("B")
        if kind == CONFIGURATION:
            ram.machine = stream.read(stream.unpack(">I")[0] & 0xFF)
        elif kind == SUBSECTION:
            ram.configure()
        elif kind == COMMAND:
            command, size = stream.unpack(">HH")
            if command not in HARMLESS_COMMANDS:
                raise _refusal("postcopy or COLO")
            if (data := stream.read(size)) and command == POSTCOPY_ADVISE:
                ram.host_page_sizes = int.from_bytes(data[:8])
        elif kind == FOOTER:
            stream.unpack(">I")
        elif kind in (START, PART, END, FULL):
            section = stream.read(4)
            if kind in (START, FULL):
                ram_section = section if _name(stream) == b"ram" else ram_section
                stream.unpack(">II")
            if section != ram_section:
                yield from _other_section(stream, section)
                continue
            yield from ram.section()
            if kind == END:
                break
        elif kind == EOF and ram_section is None:
            stream.reading.left_out.append("all of RAM, as only the devices were saved")
            break
        else:
            raise Incomplete(f"the file is damaged: no section starts at offset {stream.position}")
    devices = stream.peek(DEVICES_SIZE)
    ram.check(devices)
    yield from stream.stored()
    # Streams from before QEMU 2.4 have no footers.
    if (
        devices.startswith(bytes([FOOTER]))
        and len(devices) < DEVICES_SIZE
        and not LAST.search(devices)
    ):
        raise stream.ended()


def _other_section(stream: Stream, section: bytes) -> Iterator[Piece]:
    """Only its owner knows its layout. It ends where its footer is followed by another section."""
    footer = re.compile(re.escape(bytes([FOOTER]) + section) + rb"[\0-\x04\x08]")
    size = 256
    while not (found := footer.search(ahead := stream.peek(size))):
        if len(ahead) < size:
            yield from stream.stored()
            raise stream.ended()
        yield from stream.stored(size - len(section) - 1)
        size = min(4 * size, BLOCK)
    yield from stream.stored(found.start())


def _name(stream: Stream) -> bytes:
    return stream.read(stream.read(1)[0])


def _refusal(feature: str) -> InputError:
    return InputError(f"this QEMU migration stream uses {feature}, and cannot be decoded")


class _Ram:
    def __init__(self, stream: Stream) -> None:
        self.machine = b""
        self.host_page_sizes = 0
        self._stream = stream
        self._page_size = 0
        self._ignores_shared = False
        self._sizes: dict[bytes, int] = {}
        self._places: dict[bytes, Place] = {}
        self._sent: Counter[bytes] = Counter()
        self._block = b""

    def configure(self) -> None:
        stream = self._stream
        name = _name(stream)
        if name == b"configuration/uuid":
            stream.unpack(">I16x")
        elif name == b"configuration/target-page-bits":
            self._page_size = 1 << min(stream.unpack(">4xI")[0], 16)
        elif name == b"configuration/capabilities":
            for _ in range(stream.unpack(">4xI")[0]):
                if (capability := _name(stream)) != b"x-ignore-shared":
                    raise _refusal(ascii(capability.decode("latin-1")))
                self._ignores_shared = True
        else:
            raise _refusal(ascii(name.decode("latin-1")))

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
                piece = self._page(offset, flags)
                self._sent[self._block] += piece.size
                yield piece
            else:
                feature = {XBZRLE: "xbzrle", MULTIFD_FLUSH: "multifd"}.get(flags, "compression")
                raise _refusal(f"{feature} or is damaged")

    def check(self, devices: bytes) -> None:
        """Say which RAM never came, and whether the addresses can be trusted."""
        reading = self._stream.reading
        for name, size in self._sizes.items():
            if (missing := size - self._sent[name]) > 0:
                block = ascii(name.decode("latin-1"))
                reading.left_out.append(f"{missing:,} bytes of {block} that QEMU did not send")
        main = qemu_machines.main_block(self._sizes)
        if not main or (used := self._places[main]).base:
            return
        if not (stated := qemu_machines.stated_place(devices, self._sizes[main])):
            reading.notes.append("the addresses assume that max-ram-below-4g was not set")
        elif stated != used:
            reading.notes.append(
                f"the addresses from {min(used.split, stated.split):#x} up are wrong: the stream's "
                f"end says that RAM goes on at 4 GiB after {stated.split:#x} bytes; scan it as a "
                "plain file for the true ones"
            )

    def _page(self, offset: int, flags: int) -> Piece:
        if self._block not in self._places or offset >= BLOCK_SPACING:
            raise Incomplete("the file is damaged: a page belongs to no block of RAM")
        self._page_size = self._page_size or self._find_page_size(offset, flags)
        address = self._places[self._block].address(offset)
        if flags == PAGE:
            return Piece.of(address, self._stream.read(self._page_size))
        if (byte := self._stream.read(1)) != b"\0":
            return Piece.of(address, byte * self._page_size)
        return Piece(address, self._zeros_from(offset))

    def _find_page_size(self, offset: int, flags: int) -> int:
        """A target's smallest size is not stated. But the first pages are sent in order."""
        ahead = self._stream.peek(3 * max(PAGE_SIZES))

        def fits(size: int) -> bool:
            at, kind = 0, flags
            for following in (offset + size, offset + 2 * size):
                at += (size if kind == PAGE else 1) + 8
                kind = int.from_bytes(ahead[at - 8 : at]) ^ (following | SAME_BLOCK)
                if kind not in (FILLED, PAGE):
                    return False
            return True

        return next(filter(fits, PAGE_SIZES), PAGE_SIZES[0])

    def _zeros_from(self, offset: int) -> int:
        """Most pages are zeros: pass the records of those that follow this one all at once."""
        end, split = offset + self._page_size, self._places[self._block].split
        ahead = self._stream.peek(256 * ZERO_PAGE.size)
        used = 0
        while end != split and ahead.startswith(ZERO_PAGE.pack(end | SAME_BLOCK | FILLED), used):
            end += self._page_size
            used += ZERO_PAGE.size
        self._stream.seek(self._stream.position + used)
        return end - offset

    def _read_blocks(self, total: int) -> None:
        stream = self._stream
        while total > 0:
            if not (name := _name(stream)) or len(self._sizes) == MAX_BLOCKS:
                raise Incomplete("the file is damaged: its list of RAM blocks does not end")
            (self._sizes[name],) = stream.unpack(">Q")
            total -= self._sizes[name]
            # If postcopy was offered, a block in huge pages states their size.
            word = int.from_bytes(stream.peek(8))
            if word.bit_count() == 1 and word & self.host_page_sizes:
                stream.read(8)
            if self._ignores_shared:
                stream.read(8)
        devices = b""
        if isinstance(stream, FileStream):
            size = min(DEVICES_SIZE, stream.size)
            devices = stream.look(stream.size - size, size)
        self._places = qemu_machines.places(self.machine, self._sizes, devices)

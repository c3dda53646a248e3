"""ELF core files (System V ABI, chapters 4 and 5): of a virtual machine, a kernel or a process.

pyelftools needs to seek, which a compressed stream cannot, and the two tables are small.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from coldbench.analysis.images.formats import extents
from coldbench.analysis.images.formats.extents import MAX_EXTENTS, Extent
from coldbench.analysis.images.stream import BLOCK, Incomplete, Piece, Stream
from coldbench.errors import InputError

# Only ET_CORE: raw memory may well start with a program.
MAGIC = re.compile(rb"\x7fELF[\x01\x02](\x01.{10}\x04\0|\x02.{10}\0\x04)", re.DOTALL)

HEADER_SIZE = 64
PT_LOAD, PT_NOTE = 1, 4
PF_W = 2
PN_XNUM = 0xFFFF
KERNEL_HALF = 1 << 63

DUMP_ELF_INCOMPLETE = 1
"""makedumpfile sets this bit of e_flags when the disk is full."""
OWN_USE_OF_THAT_BIT = (8, 21, 243, 258)
"""EM_MIPS, EM_PPC64, EM_RISCV and EM_LOONGARCH."""


class Layout(NamedTuple):
    header: str  # e_machine, e_phoff, e_shoff, e_flags, e_phentsize, e_phnum
    segment: str
    fields: tuple[str, ...]
    section: str  # sh_info
    no_address: int


_PLACE = "offset", "virtual", "physical", "size", "memory_size"
LAYOUTS = {
    1: Layout("18xH8xIII2xHH", "7I", ("kind", *_PLACE, "flags"), "28xI", (1 << 32) - 1),
    2: Layout("18xH12xQQI2xHH", "II5Q", ("kind", "flags", *_PLACE), "44xI", (1 << 64) - 1),
}


class Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    virtual: int
    physical: int
    size: int
    memory_size: int

    @property
    def missing(self) -> int:
        return max(self.memory_size - self.size, 0)


def read(stream: Stream) -> Iterator[Piece]:
    head = stream.look(0, HEADER_SIZE)
    layout, order = LAYOUTS[head[4]], "<" if head[5] == 1 else ">"
    machine, table, sections, flags, entry_size, count = struct.unpack_from(
        order + layout.header, head
    )
    if count == PN_XNUM:
        section = struct.Struct(order + layout.section)
        stream = stream.reaching(sections + section.size)
        (count,) = section.unpack(stream.look(sections, section.size))
    if count > MAX_EXTENTS:
        raise InputError(f"this ELF core has {count} segments; the limit is {MAX_EXTENTS}")
    entry = struct.Struct(order + layout.segment)
    if count and entry_size < entry.size:
        raise Incomplete("the file is damaged: its program headers are too small")

    stream = stream.reaching(table + count * entry_size)
    rows = (entry.unpack(stream.look(table + n * entry_size, entry.size)) for n in range(count))
    segments = [Segment(**dict(zip(layout.fields, row, strict=True))) for row in rows]
    loads = [segment for segment in segments if segment.kind == PT_LOAD]
    notes = [segment for segment in segments if segment.kind == PT_NOTE and segment.size]
    if flags & DUMP_ELF_INCOMPLETE and machine not in OWN_USE_OF_THAT_BIT:
        stream.reading.unfinished = "makedumpfile marked this dump as incomplete"
    elif not loads:
        raise InputError(
            "this ELF core has no memory segments, as in Xen's form, and cannot be decoded; search "
            "its bytes as they are with --raw"
        )

    by_qemu = False
    if notes and all(notes[0].offset < load.offset for load in loads if load.size):
        size = min(notes[0].size, BLOCK)
        stream = stream.reaching(notes[0].offset + size)
        by_qemu = b"QEMU\0" in stream.look(notes[0].offset, size)
    of_process = (
        not by_qemu
        and not any(load.physical for load in loads)
        and any(0 < load.virtual < KERNEL_HALF for load in loads)
    )
    if of_process:
        stream.reading.notes.append(_process_note(loads))
    # What QEMU names and does not store is the memory of devices.
    elif not by_qemu and (missing := sum(load.missing for load in loads)):
        stream.reading.left_out.append(f"{missing:,} bytes of RAM that the dumper filtered out")

    def address(load: Segment) -> int:
        return load.virtual if of_process or load.physical == layout.no_address else load.physical

    yield from extents.read(
        stream,
        (Extent(load.offset, load.size, address(load)) for load in loads),
        max([HEADER_SIZE, *(note.offset + note.size for note in notes)]),
    )


def _process_note(loads: list[Segment]) -> str:
    """Linux lists such memory just as it lists memory that was never used, and gdb not at all."""
    note = "a core file omits memory marked MADV_DONTDUMP, where some libraries keep their keys"
    if missing := sum(load.missing for load in loads if load.flags & PF_W):
        note += f"; this one lacks {missing:,} writable bytes, which may also never have been used"
    return note

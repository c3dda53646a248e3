"""ELF core files (System V ABI, chapters 4 and 5): of a virtual machine, a kernel or a process.

pyelftools needs to seek, which a compressed stream cannot, and the two tables are small.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from coldbench.analysis.images.stream import Incomplete, Piece, Stream
from coldbench.errors import InputError

# Only ET_CORE: raw memory may well start with a program.
MAGIC = re.compile(rb"\x7fELF[\x01\x02](\x01.{10}\x04\0|\x02.{10}\0\x04)", re.DOTALL)

PT_LOAD = 1
PN_XNUM = 0xFFFF
MAX_SEGMENTS = 1 << 20
KERNEL_HALF = 1 << 63


class Layout(NamedTuple):
    header: str  # e_phoff, e_shoff, e_phentsize, e_phnum
    segment: str  # p_type, p_offset, p_vaddr, p_paddr, p_filesz
    section: str  # sh_info
    no_address: int


LAYOUTS = {
    1: Layout("28xII6xHH", "IIIII", "28xI", (1 << 32) - 1),
    2: Layout("32xQQ6xHH", "I4xQQQQ", "44xI", (1 << 64) - 1),
}


class Segment(NamedTuple):
    offset: int
    virtual: int
    physical: int
    size: int


def read(stream: Stream) -> Iterator[Piece]:
    head = stream.peek(64)
    if len(head) < 64:
        raise stream.ended()
    layout, order = LAYOUTS[head[4]], "<" if head[5] == 1 else ">"
    table, sections, entry_size, count = struct.unpack_from(order + layout.header, head)
    if count == PN_XNUM:
        stream = stream.as_file()
        stream.seek(sections)
        (count,) = stream.unpack(order + layout.section)
    if count > MAX_SEGMENTS:
        raise InputError(f"this ELF core has {count} segments; the limit is {MAX_SEGMENTS}")
    if count and entry_size < struct.calcsize(order + layout.segment):
        raise Incomplete("the file is damaged: its program headers are too small")

    segments = []
    for number in range(count):
        stream.seek(table + number * entry_size)
        kind, *fields = stream.unpack(order + layout.segment)
        if kind == PT_LOAD and fields[-1]:
            segments.append(Segment(*fields))
    if not segments:
        raise InputError("this ELF core has no memory segments; Xen's form cannot be decoded")

    of_process = not any(s.physical for s in segments) and segments[0].virtual < KERNEL_HALF
    for segment in sorted(segments):
        virtual = of_process or segment.physical == layout.no_address
        address = segment.virtual if virtual else segment.physical
        # A dump with paging lists the same bytes once for each mapping.
        seen = max(stream.position - segment.offset, 0)
        if seen < segment.size:
            stream.seek(segment.offset + seen)
            yield from stream.memory(address + seen, segment.size - seen)
    stream.finish()

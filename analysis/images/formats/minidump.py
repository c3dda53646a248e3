"""Minidumps of a process, from Windows, Breakpad or Crashpad (minidumpapiset.h).

The library reads the lists of memory. The header and the directory are read here, because it takes
the flags from the wrong offset and stops at a kind of stream that is newer than itself.
"""

import io
import re
import struct
from collections.abc import Iterator

from coldbench.analysis.images.formats import extents
from coldbench.analysis.images.formats.extents import MAX_EXTENTS, Extent
from coldbench.analysis.images.stream import Incomplete, Piece, Stream
from coldbench.errors import InputError

MAGIC = re.compile(rb"MDMP\x93\xa7")

HEADER = struct.Struct("<8xII8xQ")  # NumberOfStreams, StreamDirectoryRva, Flags
ENTRY = struct.Struct("<III")  # StreamType, DataSize, Rva
MEMORY_LIST, MEMORY64_LIST = 5, 9
DESCRIPTOR_SIZE = 16
WITH_FULL_MEMORY, WITH_PRIVATE_READ_WRITE_MEMORY = 0x2, 0x200


def read(stream: Stream) -> Iterator[Piece]:
    count, directory, flags = HEADER.unpack(stream.look(0, HEADER.size))
    if count > MAX_EXTENTS:
        raise InputError(f"this minidump has {count} streams; the limit is {MAX_EXTENTS}")
    stream = stream.reaching(directory + count * ENTRY.size)
    entries = list(ENTRY.iter_unpack(stream.look(directory, count * ENTRY.size)))
    table: list[Extent] = []
    for kind, size, offset in entries:
        if kind in (MEMORY_LIST, MEMORY64_LIST):
            if len(table) + size // DESCRIPTOR_SIZE > MAX_EXTENTS:
                raise InputError(f"this minidump has over {MAX_EXTENTS} ranges, which is the limit")
            stream = stream.reaching(offset + size)
            table += _ranges(kind, stream.look(offset, size))
    if not flags & (WITH_FULL_MEMORY | WITH_PRIVATE_READ_WRITE_MEMORY):
        stream.reading.left_out.append("the heap, as this minidump was taken without full memory")
    ends = (offset + size for _, size, offset in entries if size)
    yield from extents.read(stream, table, max([HEADER.size, *ends]))


def _ranges(kind: int, data: bytes) -> Iterator[Extent]:
    from minidump.streams.Memory64ListStream import MINIDUMP_MEMORY64_LIST
    from minidump.streams.MemoryListStream import MINIDUMP_MEMORY_LIST

    count = int.from_bytes(data[: 4 if kind == MEMORY_LIST else 8], "little")
    before = len(data) - count * DESCRIPTOR_SIZE
    if before < (4 if kind == MEMORY_LIST else 16):
        raise Incomplete("the file is damaged: its list of memory is too short")
    if kind == MEMORY_LIST:
        # Breakpad pads the count to eight bytes on some systems.
        listed = MINIDUMP_MEMORY_LIST.parse(io.BytesIO(data[:4] + data[8 if before == 8 else 4 :]))
        for each in listed.MemoryRanges:
            yield Extent(each.Rva, each.DataSize, each.StartOfMemoryRange)
    else:
        listed = MINIDUMP_MEMORY64_LIST.parse(io.BytesIO(data))
        offset = listed.BaseRva
        for each in listed.MemoryRanges:
            yield Extent(offset, each.DataSize, each.StartOfMemoryRange)
            offset += each.DataSize

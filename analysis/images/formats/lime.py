"""LiME: each range of RAM follows a 32-byte header (lime_mem_range_header in its lime.h)."""

import re
import struct
from collections.abc import Iterator

from coldbench.analysis.images.stream import Incomplete, Piece, Stream
from coldbench.errors import InputError

# The header is in the byte order of the machine.
BIG_ENDIAN = b"LiME\0\0\0\1"
MAGIC = re.compile(b"EMiL|" + BIG_ENDIAN)


def read(stream: Stream) -> Iterator[Piece]:
    for address, size in ranges(stream, version=1):
        yield from stream.memory(address, size)


def ranges(stream: Stream, version: int) -> Iterator[tuple[int, int]]:
    """The address and size in each header that has a body. The caller reads that."""
    start = stream.peek(len(BIG_ENDIAN))
    header = struct.Struct((">" if start == BIG_ENDIAN else "<") + "4sIQQ8x")
    while stream.peek(1):
        position = stream.position
        magic, found_version, first, last = header.unpack(stream.read(header.size))
        if not start.startswith(magic) or last < first:
            raise Incomplete(f"the file is damaged: no range starts at offset {position}")
        if found_version != version:
            raise InputError(f"version {found_version} of LiME's format cannot be decoded")
        # AVML 0.17 writes only the header of a range of zeros.
        ahead = stream.peek(header.size).ljust(header.size, b"\0")
        if not (ahead.startswith(start) and header.unpack(ahead)[2] > last):
            yield first, last - first + 1

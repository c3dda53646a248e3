"""LiME: each range of RAM follows a 32-byte header (lime_mem_range_header in its lime.h)."""

import re
from collections.abc import Iterator

from coldbench.analysis.images.stream import Incomplete, Piece, Stream
from coldbench.errors import InputError

MAGIC = re.compile(rb"EMiL")


def read(stream: Stream) -> Iterator[Piece]:
    for address, size in ranges(stream, MAGIC, version=1):
        yield from stream.memory(address, size)


def ranges(stream: Stream, magic: re.Pattern[bytes], version: int) -> Iterator[tuple[int, int]]:
    """The address and size in each header. The caller reads what follows it."""
    while stream.peek(1):
        position = stream.position
        found, found_version, first, last = stream.unpack("<4sIQQ8x")
        if not magic.match(found) or last < first:
            raise Incomplete(f"the file is damaged: no range starts at offset {position}")
        if found_version != version:
            raise InputError(f"version {found_version} of LiME's format cannot be decoded")
        yield first, last - first + 1

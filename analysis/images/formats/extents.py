"""Read a file that has a table of where its memory lies, and every byte that the table omits."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from coldbench.analysis.images.stream import IN_FILE, FileStream, Piece, Stream

MAX_EXTENTS = 1 << 20


class Extent(NamedTuple):
    """`size` bytes at `offset` in the file are the memory at `address`."""

    offset: int
    size: int
    address: int


def read(stream: Stream, table: Iterable[Extent], least_size: int) -> Iterator[Piece]:
    """The stream must be at its start. With fewer than `least_size` bytes it is truncated."""
    extents = list(_tile(table, least_size))
    end = extents[-1].offset + extents[-1].size
    by_address = sorted(extents, key=lambda extent: extent.address)
    # A key may lie across two extents, so neighbours in memory must come one after the other.
    if any(
        low.address + low.size == high.address and low.offset + low.size != high.offset
        for low, high in pairwise(by_address)
    ):
        stream, extents = stream.as_file(), by_address
    for extent in extents:
        stream.seek(extent.offset)
        yield from stream.rest(extent.address, extent.size)
    if end > (stream.size if isinstance(stream, FileStream) else stream.position):
        raise stream.ended()
    stream.seek(end)
    yield from stream.stored()
    stream.finish()


def _tile(table: Iterable[Extent], least_size: int) -> Iterator[Extent]:
    """Extents that cover the file once, in its order."""
    end = 0
    for offset, size, address in sorted(extent for extent in table if extent.size):
        if offset > end:
            yield Extent(end, offset - end, IN_FILE + end)
        # A dump with paging lists the same bytes once for each mapping.
        if (seen := max(end - offset, 0)) < size:
            yield Extent(offset + seen, size - seen, address + seen)
            end = offset + size
    if least_size > end:
        yield Extent(end, least_size - end, IN_FILE + end)

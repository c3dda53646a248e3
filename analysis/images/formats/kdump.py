"""kdump's compressed format, from makedumpfile or QEMU (diskdump_mod.h; QEMU's dump.h).

A header, a sub-header, two bitmaps, a descriptor for each page that the second one marks, and the
pages, each compressed alone.
"""

import re
import struct
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, cast

from coldbench.analysis.images.stream import BLOCK, FileStream, Incomplete, Piece, Stream
from coldbench.errors import InputError

MAGIC = re.compile(rb"KDUMP   ")

# Where `status` is in the header, and `dump_level` in the sub-header: with 64-bit longs, and 32.
OFFSETS = ((424, 8), (412, 4))
PAGE_SIZES = [4096 << shift for shift in range(7)]
DESCRIPTOR = struct.Struct("<qII8x")

ZLIB, LZO, SNAPPY, INCOMPLETE, ZSTD = 0x1, 0x2, 0x4, 0x8, 0x20
EXCLUDE_ZEROS = 1
"""The one dump level that loses nothing."""


class Header(NamedTuple):
    status: int
    page_size: int
    level: int
    bitmaps: int
    bitmap_size: int


def read(source: Stream) -> Iterator[Piece]:
    stream = source.as_file()
    status, page_size, level, bitmaps, bitmap_size = _header(stream)
    if status & INCOMPLETE:
        stream.reading.unfinished = "makedumpfile marked this dump as incomplete"
    # The sub-header has the notes, with each CPU's registers.
    stream.seek(0)
    yield from stream.stored(bitmaps)

    descriptors = bitmaps + 2 * bitmap_size
    present, dumped = (_count(stream, at, bitmap_size) for at in (bitmaps, bitmaps + bitmap_size))
    if present > dumped and level != EXCLUDE_ZEROS:
        stream.reading.left_out.append(
            f"{present - dumped:,} of {present:,} pages, which makedumpfile filtered out at dump "
            f"level {level}"
        )
    end = descriptors + dumped * DESCRIPTOR.size
    zeros, zeros_at = bytes(page_size), None
    gaps = []
    for number, frame in enumerate(_frames(stream, bitmaps + bitmap_size, bitmap_size)):
        descriptor = stream.look(descriptors + number * DESCRIPTOR.size, DESCRIPTOR.size)
        offset, size, flags = DESCRIPTOR.unpack(descriptor)
        if offset <= descriptors or not 0 < size <= page_size:
            stream.finish()
            raise Incomplete(f"the file is damaged: page {frame:#x} has no data")
        if offset > end:
            gaps.append((end, offset - end))
        end = max(end, offset + size)
        # All pages of zeros share one copy.
        if offset != zeros_at:
            stream.seek(offset)
            page = _expand(stream.read(size), flags, page_size)
            if page != zeros:
                yield Piece.of(frame * page_size, page)
                continue
            zeros_at = offset
        yield Piece(frame * page_size, page_size)

    for offset, size in gaps:
        stream.seek(offset)
        yield from stream.stored(size)
    stream.seek(end)
    if stream.peek(6) == b"erase ":
        stream.reading.left_out.append("the kernel's data that makedumpfile was told to erase")
    yield from stream.stored()
    stream.finish()


def _header(stream: FileStream) -> Header:
    header = stream.read(PAGE_SIZES[0])
    for at, level_at in OFFSETS:
        status, page_size, sub_header, bitmaps = struct.unpack_from("<4I", header, at)
        if page_size in PAGE_SIZES and sub_header and bitmaps:
            level, split = struct.unpack("<II", stream.look(page_size + level_at, 8))
            if split:
                raise InputError("this is part of a split kdump; use `makedumpfile --reassemble`")
            start = (1 + sub_header) * page_size
            return Header(status, page_size, level, start, bitmaps * page_size // 2)
    stream.finish()
    raise InputError("this kdump is big-endian or has a damaged header, and cannot be decoded")


def _count(stream: FileStream, bitmap: int, size: int) -> int:
    blocks = (stream.look(bitmap + at, min(BLOCK, size - at)) for at in range(0, size, BLOCK))
    return sum(int.from_bytes(block).bit_count() for block in blocks)


def _frames(stream: FileStream, bitmap: int, size: int) -> Iterator[int]:
    for start in range(0, size, BLOCK):
        stream.seek(bitmap + start)
        for byte in re.finditer(rb"[^\0]", stream.read(min(BLOCK, size - start))):
            first, bits = 8 * (start + byte.start()), byte.group()[0]
            yield from (first + bit for bit in range(8) if bits >> bit & 1)


def _expand(data: bytes, flags: int, size: int) -> bytes:
    expand, fault = _codec(flags)
    try:
        page = expand(data, size)
    except fault as error:
        raise Incomplete(f"the file is damaged: a page cannot be decoded: {error}") from None
    if len(page) != size:
        raise Incomplete("the file is damaged: a page has the wrong size")
    return page


@cache
def _codec(flags: int) -> tuple[Callable[[bytes, int], bytes], type[Exception]]:
    """How to expand a page, given its size, and what that raises."""
    if flags == 0:
        return lambda data, _: data, ValueError
    if flags == ZLIB:
        from isal import isal_zlib

        fault = cast(type[Exception], isal_zlib.error)
        return lambda data, size: isal_zlib.decompressobj().decompress(data, size + 1), fault
    if flags == LZO:
        from lzallright import LZOCompressor, LZOError

        return LZOCompressor.decompress, LZOError
    if flags == SNAPPY:
        import cramjam

        def expand(data: bytes, size: int) -> bytes:
            page = bytearray(size)
            return bytes(page[: cramjam.snappy.decompress_raw_into(data, page)])

        return expand, cramjam.DecompressionError
    if flags == ZSTD:
        import pyzstd

        return lambda data, size: pyzstd.ZstdDecompressor().decompress(data, size), pyzstd.ZstdError
    raise InputError(f"this kdump's pages have compression {flags:#x}, which cannot be decoded")

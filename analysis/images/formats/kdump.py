"""kdump's compressed format, from makedumpfile or QEMU (diskdump_mod.h; QEMU's dump.h).

A header, a sub-header, two bitmaps, a descriptor for each page that the second one marks, and the
pages, each compressed alone.
"""

import re
import struct
from collections.abc import Callable, Iterator
from functools import cache
from typing import cast

from coldbench.analysis.images.stream import BLOCK, FileStream, Incomplete, Piece, Stream
from coldbench.errors import InputError

MAGIC = re.compile(rb"KDUMP   ")

# Where `status` is in the header, and `split` in the sub-header: with 64-bit longs, and 32-bit.
OFFSETS = ((424, 12), (412, 8))
PAGE_SIZES = [4096 << shift for shift in range(7)]
DESCRIPTOR = struct.Struct("<qII8x")

ZLIB, LZO, SNAPPY, INCOMPLETE, ZSTD = 0x1, 0x2, 0x4, 0x8, 0x20


def read(source: Stream) -> Iterator[Piece]:
    stream = source.as_file()
    status, page_size, bitmap, bitmap_size = _header(stream)
    descriptors = bitmap + bitmap_size
    zeros, zeros_at = bytes(page_size), None
    for number, frame in enumerate(_frames(stream, bitmap, bitmap_size)):
        stream.seek(descriptors + number * DESCRIPTOR.size)
        offset, size, flags = DESCRIPTOR.unpack(stream.read(DESCRIPTOR.size))
        if offset <= descriptors or not 0 < size <= page_size:
            stream.finish()
            raise Incomplete(f"the file is damaged: page {frame:#x} has no data")
        # All pages of zeros share one copy.
        if offset != zeros_at:
            stream.seek(offset)
            page = _expand(stream.read(size), flags, page_size)
            if page != zeros:
                yield Piece.of(frame * page_size, page)
                continue
            zeros_at = offset
        yield Piece(frame * page_size, page_size)
    stream.finish()
    if status & INCOMPLETE:
        raise Incomplete("makedumpfile marked this dump as incomplete")


def _header(stream: FileStream) -> tuple[int, int, int, int]:
    """The status, the page size, and the offset and size of the second bitmap."""
    header = stream.read(PAGE_SIZES[0])
    for at, split_at in OFFSETS:
        status, page_size, sub_header, bitmaps = struct.unpack_from("<4I", header, at)
        if page_size in PAGE_SIZES and sub_header and bitmaps:
            stream.seek(page_size + split_at)
            if stream.unpack("<I")[0]:
                raise InputError("this is part of a split kdump; use `makedumpfile --reassemble`")
            size = bitmaps * page_size // 2
            return status, page_size, (1 + sub_header) * page_size + size, size
    stream.finish()
    raise InputError("this kdump is big-endian or has a damaged header, and cannot be decoded")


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

"""Cut an xz file into its blocks, each as a file of its own (The .xz File Format, 2.1 to 4).

That needs the sizes in each block's header, which xz writes when it runs with threads.
"""

import re
import struct
import zlib
from collections.abc import Iterator

from coldbench.analysis.images.formats.parts import MAX_PART, Irregular, Part, members
from coldbench.analysis.images.stream import Stream

MAGIC = re.compile(rb"\xfd7zXZ\0")

_HEADER_SIZE = 12
_FLAGS = slice(6, 8)
_CHECK_SIZES = (0, 4, 4, 4, 8, 8, 8, 16, 16, 16, 32, 32, 32, 64, 64, 64)
_HAS_SIZES = 0xC0
_SIZES = re.compile(rb"([\x80-\xff]{0,8}[\0-\x7f])" * 2)


def split(stream: Stream) -> Iterator[Part]:
    for header in members(stream, MAGIC, _HEADER_SIZE):
        flags, records = header[_FLAGS], []
        check_size = _CHECK_SIZES[flags[1] & 0xF]
        while (head := stream.peek(20))[:1] != b"\0":
            if not (sizes := _SIZES.match(head, 2)) or head[1] & _HAS_SIZES != _HAS_SIZES:
                raise Irregular
            packed, plain = map(_decode, sizes.groups())
            if max(packed, plain) > MAX_PART:
                raise Irregular
            unpadded = 4 * (head[0] + 1) + packed + check_size
            records.append(_encode(unpadded) + _encode(plain))
            block = stream.read(unpadded + -unpadded % 4)
            yield Part(b"".join((header, block, _trailer(flags, records[-1:]))), plain)
        trailer = _trailer(flags, records)
        # Without a block, nothing has checked the header.
        if not records or stream.read(len(trailer)) != trailer:
            raise Irregular


def _trailer(flags: bytes, records: list[bytes]) -> bytes:
    """The index and the footer that must follow these blocks."""
    index = b"".join((b"\0", _encode(len(records)), *records))
    index += bytes(-len(index) % 4)
    footer = struct.pack("<I", len(index) // 4) + flags
    return index + struct.pack("<II", zlib.crc32(index), zlib.crc32(footer)) + footer + b"YZ"


def _decode(number: bytes) -> int:
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(number))


def _encode(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _encode(high) if high else bytes([low])

"""Cut a bzip2 file into its blocks, each as a file of its own.

A stream is `BZh`, a level, blocks, and an end. A block is a 48-bit marker, a CRC and data; the end
is another marker and a CRC of those CRCs. They start at any bit, and no length is stored, so the
markers are sought. One that is there by chance gives two halves that do not decode.
"""

import re
from collections.abc import Iterator

from coldbench.analysis.images.formats.parts import Irregular, Part, members
from coldbench.analysis.images.stream import Stream

MAGIC = re.compile(rb"BZh[1-9]")

_BLOCK, _END = 0x314159265359, 0x177245385090
_MARKER_BITS, _CRC_BITS = 48, 32
_HEAD_BITS = _MARKER_BITS + _CRC_BITS
_MAX_PACKED = 1 << 20
"""Noise makes a block of 900,000 bytes grow by under 1%."""
_MAX_PLAIN = 900_000 // 5 * 259
"""Five bytes can stand for a run of 259."""
_STEP = 16 << 10


def split(stream: Stream) -> Iterator[Part]:
    for header in members(stream, MAGIC, 4):
        start, combined = 0, 0
        while True:
            data = stream.peek(_MAX_PACKED)
            marker, crc = divmod(_bits(data, start, _HEAD_BITS), 1 << _CRC_BITS)
            if (marker, crc) == (_END, combined):
                break
            if marker != _BLOCK:
                raise Irregular
            combined = (combined << 1 | combined >> 31) & 0xFFFFFFFF ^ crc
            end = _block_end(data, start + _HEAD_BITS)
            whole = (_bits(data, start, end - start) << _MARKER_BITS | _END) << _CRC_BITS | crc
            size = end - start + _HEAD_BITS
            yield Part(header + (whole << -size % 8).to_bytes((size + 7) // 8), _MAX_PLAIN)
            stream.seek(stream.position + end // 8)
            start = end % 8
        stream.seek(stream.position + (start + _HEAD_BITS + 7) // 8)


def _bits(data: bytes, start: int, count: int) -> int:
    end = start + count
    if end > 8 * len(data):
        raise Irregular
    return int.from_bytes(data[start // 8 : (end + 7) // 8]) >> -end % 8 & (1 << count) - 1


def _block_end(data: bytes, start: int) -> int:
    following = _find(_BLOCK, data, start)
    # A block at a whole byte may be the first of the next stream.
    if following is None or following % 8 == 0:
        following = _find(_END, data[: following and following // 8], start) or following
    if following is None:
        raise Irregular
    return following


def _find(marker: int, data: bytes, start: int) -> int | None:
    """The first bit from `start` on where `marker` is."""
    # At any shift, a marker fills the five bytes after its first.
    needles = [(marker << 8 - shift).to_bytes(7)[1:6] for shift in range(8)]
    for low in range(start // 8 + 1, len(data), _STEP):
        places = []
        for shift, needle in enumerate(needles):
            at = low - 1
            while (at := data.find(needle, at + 1, low + _STEP + len(needle) - 1)) >= 0:
                place = 8 * (at - 1) + shift
                if place >= start and _bits(data, place, _MARKER_BITS) == marker:
                    places.append(place)
                    break
        if places:
            return min(places)
    return None

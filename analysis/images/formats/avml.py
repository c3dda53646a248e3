"""AVML's compressed format: LiME's headers, each followed by a Snappy stream and its length."""

import re
from collections.abc import Iterator

from coldbench.analysis.images.formats import lime
from coldbench.analysis.images.stream import Incomplete, Piece, Stream

MAGIC = re.compile(rb"AVML")

# Snappy's framing_format.txt, section 4.
STREAM_IDENTIFIER = b"\xff\x06\x00\x00sNaPpY"


def read(stream: Stream) -> Iterator[Piece]:
    for address, size in lime.ranges(stream, version=2):
        end = address + size
        while address < end:
            data = _frame(stream)
            yield Piece.of(address, data)
            address += len(data)
        if address > end:
            raise Incomplete("the file is damaged: a range is longer than its header says")
        stream.unpack("<Q")


def _frame(stream: Stream) -> bytes:
    """Only the headers say where the stream ends, so the library gets one frame at a time."""
    import cramjam

    header = stream.read(4)
    frame = header + stream.read(int.from_bytes(header[1:], "little"))
    try:
        return bytes(cramjam.snappy.decompress(STREAM_IDENTIFIER + frame))
    except cramjam.DecompressionError as error:
        raise Incomplete(f"the file is damaged: {error}") from None

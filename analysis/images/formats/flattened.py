"""makedumpfile's flattened form, which QEMU also writes: the writes that would make a dump."""

import re
from collections.abc import Iterator

from coldbench.analysis.images.stream import FileStream, Incomplete, Piece, Stream

MAGIC = re.compile(rb"makedumpfile\0")
HEADER_SIZE = 4096
END = -1
MAX_OFFSET = 1 << 43


def open_stream(stream: Stream) -> Stream:
    return FileStream.spool(stream.reading, _writes(stream))


def _writes(stream: Stream) -> Iterator[Piece]:
    stream.read(HEADER_SIZE)
    while (write := stream.unpack(">qq")) != (END, END):
        offset, size = write
        if not 0 <= offset <= offset + size < MAX_OFFSET:
            raise Incomplete(f"the file is damaged: no record ends at offset {stream.position}")
        yield from stream.memory(offset, size)
    stream.finish()

"""gzip, zlib, xz, bzip2 and zstd, of any number of members.

The libraries' file objects drop good data before a fault, or take a damaged later member for the
end of the file. So their decompressors are driven from here, and imported only when needed.
"""

import re
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple, Protocol, cast

from coldbench.analysis.images.formats import bzip2_blocks, xz_blocks
from coldbench.analysis.images.formats.parts import Irregular, Part, unpack_parts
from coldbench.analysis.images.stream import BLOCK, BlockStream, FileStream, Incomplete, Stream

INPUT_SIZE = 128 << 10


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class Codec(NamedTuple):
    name: str
    matches: Callable[[bytes], object]
    new: Callable[[], tuple[Decompressor, type[Exception]]]
    split: Callable[[Stream], Iterator[Part]] | None = None

    def open(self, stream: Stream) -> Stream:
        if self.split and isinstance(stream, FileStream):
            blocks = self._in_parts(stream, self.split(stream))
            return BlockStream(stream.reading, stream.reading.enter_context(closing(blocks)))
        return BlockStream(stream.reading, self._blocks(stream))

    def _in_parts(self, stream: FileStream, parts: Iterator[Part]) -> Generator[bytes, None, None]:
        """On all threads. At anything amiss, the file is read again in order, which decides."""
        start, given = stream.position, 0
        try:
            for block in unpack_parts(parts, self._unpack, stream.threads):
                given += len(block)
                yield block
        except (Irregular, Incomplete):
            stream.seek(start)
            for block in self._blocks(stream):
                yield block[given:]
                given = max(given - len(block), 0)
        stream.finish()

    def _unpack(self, packed: bytes) -> Iterator[bytes]:
        member, fault = self.new()
        try:
            yield member.decompress(packed, BLOCK)
            while not (member.eof or member.needs_input):
                yield member.decompress(b"", BLOCK)
        except fault:
            raise Irregular from None
        if not member.eof or member.unused_data:
            raise Irregular

    def _blocks(self, stream: Stream) -> Iterator[bytes]:
        def more() -> bytes:
            return stream.read(len(stream.peek(INPUT_SIZE)))

        data = b""
        while data := data or more():
            # xz, and tapes, pad with zeros between members.
            if not (data := data.lstrip(b"\0")):
                continue
            member, fault = self.new()
            while not member.eof:
                if member.needs_input and not (data := data or more()):
                    raise Incomplete(f"the {self.name} stream is truncated")
                try:
                    block, data = member.decompress(data, BLOCK), b""
                except fault as error:
                    raise Incomplete(f"the {self.name} stream cannot be decoded: {error}") from None
                yield block
            data = member.unused_data
        stream.finish()


def _deflate(container: str) -> tuple[Decompressor, type[Exception]]:
    from isal import igzip_lib

    # Its type stubs call the exception's class an instance.
    fault = cast(type[Exception], igzip_lib.IsalError)
    flag = igzip_lib.DECOMP_GZIP if container == "gzip" else igzip_lib.DECOMP_ZLIB
    return igzip_lib.IgzipDecompressor(flag), fault


def _is_zlib(head: bytes) -> bool:
    """One file of noise in 2,000 starts with a valid header, so what follows must decode too."""
    try:
        member = zlib.decompressobj()
        return bool(member.decompress(head) or member.eof)
    except zlib.error:
        return False


def _xz() -> tuple[Decompressor, type[Exception]]:
    import lzma

    return lzma.LZMADecompressor(), lzma.LZMAError


def _bzip2() -> tuple[Decompressor, type[Exception]]:
    import bz2

    return bz2.BZ2Decompressor(), OSError


def _zstd() -> tuple[Decompressor, type[Exception]]:
    import pyzstd

    return pyzstd.ZstdDecompressor(), pyzstd.ZstdError


CODECS = (
    Codec("gzip", re.compile(rb"\x1f\x8b\x08[\0-\x1f]").match, partial(_deflate, "gzip")),
    Codec("xz", xz_blocks.MAGIC.match, _xz, xz_blocks.split),
    Codec("bzip2", bzip2_blocks.MAGIC.match, _bzip2, bzip2_blocks.split),
    # pzstd starts with a skippable frame (RFC 8878, 3.1.2).
    Codec("zstd", re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18").match, _zstd),
    Codec("zlib", _is_zlib, partial(_deflate, "zlib")),
)

"""Unpack the independent parts of a compressed file on several threads, in bounded memory."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from coldbench.analysis.images.stream import BLOCK, Stream

MAX_PART = 192 << 20
"""The blocks of `xz -9`."""
MAX_AHEAD = 3 * MAX_PART
"""Bytes, packed and plain, in the parts that are under way."""

_ZEROS = bytes(BLOCK)


class Irregular(Exception):
    """The file cannot be cut here. Only reading it in order can tell whether it is damaged."""


class Part(NamedTuple):
    """A whole compressed file, which unpacks to `limit` bytes at most."""

    packed: bytes
    limit: int


def members(stream: Stream, magic: re.Pattern[bytes], header_size: int) -> Iterator[bytes]:
    """The header of each member, past any zeros before it. The caller reads the rest."""
    while ahead := stream.peek(4096):
        if zeros := len(ahead) - len(ahead.lstrip(b"\0")):
            stream.seek(stream.position + zeros)
        elif magic.match(ahead):
            yield stream.read(header_size)
        else:
            raise Irregular


def unpack_parts(
    parts: Iterable[Part], unpack: Callable[[bytes], Iterator[bytes]], threads: int
) -> Iterator[bytes]:
    """The blocks that `unpack` gives for each part, in order."""

    def work(packed: bytes) -> list[bytes]:
        return [_ZEROS if block == _ZEROS else block for block in unpack(packed)]

    pool = ThreadPoolExecutor(threads)
    running: deque[tuple[Future[list[bytes]], int]] = deque()
    previous = None
    try:
        for part in parts:
            cost = len(part.packed) + part.limit
            while len(running) > threads + 1 or sum(n for _, n in running) + cost > MAX_AHEAD:
                yield from running.popleft()[0].result()
            # Memory that was never used packs to the same part, over and over.
            if part != previous:
                previous, future = part, pool.submit(work, part.packed)
            running.append((future, cost))
        while running:
            yield from running.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)

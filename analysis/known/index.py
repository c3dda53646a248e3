"""The native index of known secrets, and the matches that it finds in a chunk."""

import ctypes
import weakref
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from coldbench.analysis import native
from coldbench.analysis.images.chunks import Chunk
from coldbench.analysis.known.forms import Form
from coldbench.analysis.known.secret import LEAK_BITS


class Kind(IntEnum):
    """enum kind in matches.c."""

    LONGEST = 0
    COPY = 1
    PAGE_EDGE = 2


class Pattern(NamedTuple):
    secret: int
    form: Form
    weak: bool


class Hit(NamedTuple):
    """`size` bytes of a pattern, from `offset` on, lie at `address`."""

    pattern: Pattern
    kind: int
    address: int
    offset: int
    size: int
    bits: float
    bit_errors: int


class _Pattern(ctypes.Structure):
    _fields_ = (
        ("bytes", ctypes.c_char_p),
        ("weights", ctypes.c_char_p),
        ("size", ctypes.c_uint32),
        ("wide", ctypes.c_bool),
        ("weak", ctypes.c_bool),
        ("floor", ctypes.c_void_p),
    )


class _Match(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_uint64),
        ("pattern", ctypes.c_uint32),
        ("offset", ctypes.c_uint32),
        ("size", ctypes.c_uint32),
        ("bit_errors", ctypes.c_uint32),
        ("kind", ctypes.c_uint32),
        ("bits", ctypes.c_float),
    )


class Index:
    """Finds every match of `seed_size + stride - 1` bytes; see index.h.

    `floors` has the bits of each secret's best exact match, which the caller may raise as it goes.
    """

    def __init__(
        self,
        patterns: Sequence[Pattern],
        floors: "ctypes.Array[ctypes.c_float]",
        seed_size: int,
        stride: int,
    ) -> None:
        self._patterns = patterns
        self._floors = floors
        base, size = ctypes.addressof(floors), ctypes.sizeof(ctypes.c_float)
        self._borrowed = (_Pattern * len(patterns))(
            *[
                _Pattern(f.data, f.weights, len(f.data), f.step > 1, weak, base + size * secret)
                for secret, f, weak in patterns
            ]
        )
        new = native.function("index_new", ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_uint32] * 3)
        self._native = new(self._borrowed, len(patterns), seed_size, stride)
        if not self._native:
            raise MemoryError
        weakref.finalize(self, native.function("index_free", None, ctypes.c_void_p), self._native)

    def find(self, chunk: Chunk, filters: int) -> list[Hit]:
        """Hits in the overlap come again from the next chunk."""
        arguments = filters, chunk.pointer, len(chunk.data), self._native, chunk.address, LEAK_BITS
        return [
            Hit(
                self._patterns[match.pattern],
                match.kind,
                chunk.address + match.position,
                match.offset,
                match.size,
                match.bits,
                match.bit_errors,
            )
            for match in native.collect("find_matches", _Match, *arguments)
        ]

"""The native index of known secrets, and the matches that it finds in a chunk."""

import ctypes
import struct
import weakref
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from coldbench.analysis import native
from coldbench.analysis.images.chunks import Chunk
from coldbench.analysis.known.forms import Form
from coldbench.analysis.known.secret import LEAK_BITS


class Kind(IntEnum):
    """enum kind in matches.h."""

    LONGEST = 0
    COPY = 1
    PAGE_EDGE = 2
    ALTERED = 3


class Pattern(NamedTuple):
    secret: int
    form: Form
    weak: bool


class Hit(NamedTuple):
    """`size` bytes of a pattern, from `offset` on, lie in the `span` bytes at `address`.

    `form` says in words how. A hit is `exact` if nothing in it is wrong or mistyped.
    """

    pattern: Pattern
    kind: int
    address: int
    offset: int
    size: int
    bits: float
    bit_errors: int
    span: int
    form: str
    exact: bool


_PATTERN = struct.Struct("PPPI??B???BB0P")
"""struct pattern in index.h. Packing is several times quicker than a ctypes structure."""

_NOTATIONS = ("", "hex", "list of numbers")
_WIDTHS = {0: "", 2: "utf-16", 4: "utf-32", 8: "widened to 64 bits"}


class _Match(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("position", "pattern", "offset", "size", "span")),
        ("bit_errors", ctypes.c_uint32),
        ("bits", ctypes.c_float),
        *((name, ctypes.c_uint8) for name in ("kind", "mask", "shift", "limb", "mistyped")),
        *((name, ctypes.c_uint8) for name in ("notation", "widened")),
    )

    def form(self, base: str) -> str:
        """Its name: what was done to the secret, in order."""
        steps = (
            "" if base == "bytes" or self.limb or self.shift else base,
            self.limb and f"{self.limb}-bit limbs",
            self.shift and "bit-shifted",
            self.mistyped and "mistyped",
            self.mask and f"under a {self.mask}-byte XOR mask".replace("a 8", "an 8"),
            _NOTATIONS[self.notation],
            _WIDTHS[self.widened],
        )
        return " ".join(filter(None, steps)) or base


class Index:
    """Finds every match of `seed_size + stride - 1` bytes; see index.h.

    `floors` has the bits of each secret's best exact match, which the caller may raise as it goes.
    A `plain` index finds the patterns only as they are.
    """

    def __init__(
        self,
        patterns: Sequence[Pattern],
        floors: "ctypes.Array[ctypes.c_float]",
        seed_size: int,
        stride: int,
        plain: bool = False,
    ) -> None:
        self._patterns = patterns
        self._floors = floors
        self._bytes = b"".join([each for _, f, _ in patterns for each in (f.data, f.weights)])
        at = ctypes.cast(ctypes.c_char_p(self._bytes), ctypes.c_void_p).value or 0
        packed = []
        for secret, form, weak in patterns:
            size = len(form.data)
            floor = ctypes.addressof(floors) + ctypes.sizeof(ctypes.c_float) * secret
            packed.append(
                _PATTERN.pack(
                    *(at, at + size, floor, size, form.step > 1, weak, form.sparse, form.masked),
                    *(form.shifted, form.limbs, form.character, form.slip),
                )
            )
            at += 2 * size
        self._borrowed = b"".join(packed)
        types = ctypes.c_char_p, *[ctypes.c_uint32] * 3, ctypes.c_bool
        new = native.function("index_new", ctypes.c_void_p, *types)
        self._native = new(self._borrowed, len(patterns), seed_size, stride, plain)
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
                match.span,
                match.form(self._patterns[match.pattern].form.name),
                not (match.bit_errors or match.mistyped),
            )
            for match in native.collect("find_matches", _Match, *arguments)
        ]

"""The search for known secrets beside Hyperscan, on the forms that are plain strings.

Hyperscan cannot express masks, limbs, slips or decoded views, so here we do without them too.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

from coldbench.analysis import native
from coldbench.analysis.images.chunks import CHUNK_SIZE, Chunk
from coldbench.analysis.known.forms import forms_of
from coldbench.analysis.known.index import Index, Kind, Pattern
from coldbench.analysis.known.parts import further_parts
from coldbench.analysis.known.search import SEED_SIZE, STRIDE
from coldbench.analysis.known.secret import MIN_SECRET_SIZE, Secret
from coldbench.errors import BrokenError

PEER = "Hyperscan"
LIBRARY = "libhs.so.5"
"""From Debian's libhyperscan5."""

_BLOCK_MODE = 1
_MOST_BYTES = 1 << 30  # One call takes a length of 32 bits.
_OnMatch = ctypes.CFUNCTYPE(c_int, c_uint, ctypes.c_ulonglong, ctypes.c_ulonglong, c_uint, c_void_p)


class Literals:
    """Both searches of one image in memory, which holds the first secret. Neither is timed while
    it prepares."""

    def __init__(self, image: bytes, secrets: Sequence[Secret]) -> None:
        self.size = min(len(image), _MOST_BYTES)
        padding = bytes(native.PADDING)
        self._padded = b"".join((padding, memoryview(image)[-self.size :], padding))
        self._start = (ctypes.cast(c_char_p(self._padded), c_void_p).value or 0) + native.PADDING
        parts = [part for secret in secrets for part in (secret, *further_parts(secret))]
        self._patterns = [Pattern(0, form, False) for part in parts for form in forms_of(part)]

    def ours(self) -> Callable[[], None]:
        index = Index(self._patterns, (ctypes.c_float * 1)(), SEED_SIZE, STRIDE, plain=True)
        filters = next(iter(native.instruction_sets().values()))
        overlap = max(len(pattern.form.data) for pattern in self._patterns)
        data = memoryview(self._padded)[native.PADDING : -native.PADDING]
        chunks = [
            Chunk(at, data[at : at + CHUNK_SIZE + overlap], CHUNK_SIZE, self._start + at)
            for at in range(0, self.size, CHUNK_SIZE)
        ]

        def search() -> None:
            if Kind.COPY not in {hit.kind for each in chunks for hit in index.find(each, filters)}:
                raise BrokenError("the index missed a secret")

        return search

    def peer(self) -> Callable[[], None]:
        """Raises OSError if the library is not installed."""
        library, database, scratch = ctypes.CDLL(LIBRARY), c_void_p(), c_void_p()
        fragments = self._fragments()
        count = len(fragments)
        texts, sizes = (c_char_p * count)(*fragments), (c_size_t * count)(*map(len, fragments))
        if library.hs_compile_lit_multi(
            texts, None, None, sizes, count, _BLOCK_MODE, None, byref(database), byref(c_void_p())
        ) or library.hs_alloc_scratch(database, byref(scratch)):
            raise BrokenError(f"{PEER} refused {count} strings")

        def search() -> None:
            found: list[object] = []

            def note(*match: object) -> int:
                found.append(match)
                return 0

            start, callback = c_void_p(self._start), _OnMatch(note)
            library.hs_scan(database, start, self.size, 0, scratch, callback, None)
            if not found:
                raise BrokenError(f"{PEER} missed a secret")

        return search

    def _fragments(self) -> list[bytes]:
        """The least that finds each leak: every stretch of each form that holds 64 bits."""
        return sorted(
            {
                form.data[at : at + size]
                for _, form, _ in self._patterns
                for size in [math.ceil(MIN_SECRET_SIZE * form.step)]
                for at in range(0, len(form.data) - size + 1, form.sparse or 1)
            }
        )

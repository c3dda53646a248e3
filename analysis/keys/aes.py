"""AES key schedules, in every layout."""

import ctypes
from collections.abc import Iterator, Sequence
from itertools import pairwise

from coldbench.analysis import native
from coldbench.analysis.findings import Key, XtsPair
from coldbench.analysis.images.chunks import Chunk
from coldbench.analysis.keys.expansion import LAYOUTS
from coldbench.analysis.known.surprise import is_predictable

SCHEDULE_GROWTH = 7 * 16
"""A schedule has seven round keys more than its key has words."""

XTS_DISTANCE = 1024
"""Linux keeps 484 bytes for each of the two keys, and OpenSSL 244."""

# enum order in filters.h.
ROUNDS_REVERSED, COLUMNS_REVERSED = 1, 2
_NAMES = {flags: name for name, flags in LAYOUTS.items()}
_SLICINGS = "bit-sliced-32", "bit-sliced-64", "fix-sliced-32", "fix-sliced-64", "bit-sliced-128"
"""As in sliced.c."""


class _Schedule(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_uint64),
        ("key", ctypes.c_uint8 * 32),
        ("key_size", ctypes.c_uint8),
        ("order", ctypes.c_uint8),
        ("swapped", ctypes.c_uint8),
        ("decryption", ctypes.c_uint8),
        ("bit_errors", ctypes.c_uint8),
        ("in_rows", ctypes.c_uint8),
        ("headless", ctypes.c_uint8),
    )

    @property
    def layout(self) -> str:
        flags = self.order & ROUNDS_REVERSED, self.order & COLUMNS_REVERSED
        name = _NAMES[bool(self.decryption), bool(flags[0]), bool(flags[1]), bool(self.swapped)]
        return name + ", in rows" * bool(self.in_rows) + ", start overwritten" * bool(self.headless)


def find_schedules(chunk: Chunk, filters: int) -> list[Key]:
    """Each schedule that the chunk owns. One that is not bit-sliced may have 10 bits wrong."""
    place = chunk.pointer, len(chunk.data), chunk.owned
    plain = native.collect("find_schedules", _Schedule, filters, *place)
    sliced = native.collect("find_sliced", _Schedule, *place)
    named = [(each, each.layout) for each in plain] + [(e, _SLICINGS[e.order]) for e in sliced]
    return [
        Key(
            f"aes-{8 * found.key_size}",
            bytes(found.key[: found.key_size]).hex(),
            chunk.address + found.position,
            layout,
            found.bit_errors,
        )
        for found, layout in named
    ]


def with_rebuilt(exact: Sequence[Key], rebuilt: Sequence[Key]) -> list[Key]:
    """All keys in order of address, less each rebuilt one that overlaps an exact schedule."""

    def end(key: Key) -> int:
        return key.address + 4 * len(key.value) + SCHEDULE_GROWTH

    schedules = [key for key in exact if key.kind.startswith("aes")]
    others = [
        key
        for key in rebuilt
        if not any(key.address < end(other) and other.address < end(key) for other in schedules)
    ]
    return sorted([*exact, *others], key=lambda key: (key.address, key.value))


def xts_pairs(keys: Sequence[Key]) -> Iterator[XtsPair]:
    """Neighbours among `keys`, which are in order of address. Each two keys are paired once."""
    # IEEE 1619 defines XTS for these two sizes.
    for kind in ("aes-128", "aes-256"):
        # Linux keeps the schedule of 00 01 02 ... beside that of each random number generator.
        same = [k for k in keys if k.kind == kind and not is_predictable(k.value)]
        seen = set()
        for first, second in pairwise(same):
            both = frozenset((first.value, second.value))
            if (
                len(both) == 2
                and second.address - first.address <= XTS_DISTANCE
                and both not in seen
            ):
                seen.add(both)
                orders = first.value + second.value, second.value + first.value
                yield XtsPair(f"{kind}-xts", orders, (first.address, second.address))

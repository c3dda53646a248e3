"""How a kind of key says what to look for."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from coldbench.analysis.findings import Key

MARKER_SIZE = 16


class Marker(NamedTuple):
    """The bytes with which a key's container starts, and how to read the key from there.

    `pattern` has up to MARKER_SIZE bytes in hex, with `?` for any digit. At `anchor` are four of
    them that are rare in memory, all below 0x80 and the first not zero. `read` gets the memory from
    the marker on, and returns the key with the address 0, or None.
    """

    pattern: str
    anchor: int
    read: Callable[[bytes], Key | None]


def looks_random(value: bytes) -> bool:
    """Whether 24 to 66 bytes could be a key, rather than text, a table or what a wipe left."""
    steps = {(b - a) % 256 for a, b in pairwise(value)}
    return 3 * min(len(set(value)), len(steps)) > 2 * len(value) - 3 and not value.isascii()


def ssh_strings(data: bytes, count: int) -> list[bytes]:
    """The first strings (RFC 4251, section 5). From one that is cut short on, they are empty."""
    strings, at = [], 0
    for _ in range(count):
        start = at + 4
        at = start + int.from_bytes(data[at:start])
        strings.append(data[start:at] if at <= len(data) else b"")
    return strings

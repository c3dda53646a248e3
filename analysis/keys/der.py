"""RSAPrivateKey (RFC 8017, A.1.2) as it lies in memory: with no known end, and perhaps damaged."""

import re
from dataclasses import dataclass

HEADER = re.compile(rb"\x30\x82..\x02\x01[\x00\x01]\x02", re.DOTALL)
"""A SEQUENCE with a two-byte length, the version, and the tag of the modulus."""

VERSION_END = 7
INTEGER, OCTET_STRING, SEQUENCE = 0x02, 0x04, 0x30
LONG_FORM = 0x80
FIELDS = 8
"""After the version: n, e, d, p, q, d mod (p - 1), d mod (q - 1), and 1/q mod p."""

MAX_SIZE = 10 * 1024
"""Room for a 16384-bit key."""


@dataclass(frozen=True)
class RsaKey:
    """`numbers` stops at the first that is damaged."""

    der: bytes
    numbers: tuple[int, ...]
    private_start: int

    @property
    def consistent(self) -> bool:
        """Whether the primes belong to the modulus, and the private exponent to the primes."""
        if len(self.numbers) < FIELDS:
            return False
        n, e, d, p, q = self.numbers[:5]
        return all(f > 2 and n % f == 0 and e * d % (f - 1) == 1 for f in (p, q))


def parse(data: bytes) -> RsaKey | None:
    """The key that `data` starts with. It needs no more than a modulus of a fitting size: the rest
    of a key that crosses a page is often elsewhere."""
    if not HEADER.match(data):
        return None
    total = 4 + int.from_bytes(data[2:4])
    der, numbers, ends = data[:total], list[int](), [VERSION_END]
    while len(numbers) < FIELDS and (span := _integer(der, ends[-1])) and span.stop <= total:
        numbers.append(int.from_bytes(der[span]))
        ends.append(span.stop)
    # The private numbers take three and a half times the room of the modulus.
    if not numbers or not 3 < total / (ends[1] - VERSION_END) < 7:
        return None
    return RsaKey(der, tuple(numbers), private_start=ends[:3][-1])


def _integer(der: bytes, position: int) -> slice | None:
    """Where the digits of the INTEGER at `position` are."""
    if position + 2 > len(der) or der[position] != INTEGER:
        return None
    return content(der, position)


def sequences(data: bytes) -> list[bytes]:
    """The SEQUENCEs of a file that holds nothing else, but for a newline that an editor added."""
    found, at = [], 0
    while at + 2 < len(data) and data[at] == SEQUENCE:
        inside = content(data, at)
        found.append(data[at : inside.stop])
        at = inside.stop
    return found if at <= len(data) and not data[at:].strip() else []


def content(der: bytes, position: int) -> slice:
    """Where the content of the element at `position` is. It may end beyond `der`."""
    size, position = der[position + 1], position + 2
    if size > LONG_FORM:
        digits = size - LONG_FORM
        size, position = int.from_bytes(der[position : position + digits]), position + digits
    return slice(position, position + size)


def private_part(data: bytes) -> range | None:
    """Where the private numbers are, if `data` holds a key (bare, or wrapped in PKCS #8)."""
    header = HEADER.search(data)
    if header and (key := parse(data[header.start() :])):
        return range(header.start() + key.private_start, header.start() + len(key.der))
    return None

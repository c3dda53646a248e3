"""RSA private keys: in DER, and as a prime factor of a known public key."""

import ctypes

from coldbench.analysis import native
from coldbench.analysis.findings import Key
from coldbench.analysis.images.chunks import Chunk
from coldbench.analysis.keys import der
from coldbench.analysis.keys.marker import Marker
from coldbench.errors import InputError

MODULUS_BITS = range(512, 16384 + 1)
MAX_LIMBS = 16384 // 2 // 64 + 2
MAX_LOST_SIZE = 32
"""What free() overwrites of a large block. Up to a quarter of a prime can be rebuilt."""

_SWAPS = {1: "", 4: " word-swapped", 8: " word-swapped-64"}
_DAMAGES = "", ", start overwritten", ", end overwritten"
_START_LOST = 1
"""As in enum damage."""


class _Factor(ctypes.Structure):
    _fields_ = (
        ("position", ctypes.c_uint64),
        ("big_endian", ctypes.c_bool),
        ("word_size", ctypes.c_uint8),
        ("damage", ctypes.c_uint8),
    )

    @property
    def layout(self) -> str:
        order = "big" if self.big_endian else "little"
        return f"prime {order}-endian{_SWAPS[self.word_size]}{_DAMAGES[self.damage]}"


class _Modulus(ctypes.Structure):
    _fields_ = (
        ("limbs", ctypes.c_uint64 * MAX_LIMBS),
        ("factor_size", ctypes.c_uint32),
        ("least_top", ctypes.c_uint32),
        ("most_top", ctypes.c_uint32),
        ("lost_size", ctypes.c_uint32),
    )


def _read_der(data: bytes) -> Key | None:
    """A key whose numbers disagree is not certain."""
    key = der.parse(data)
    return Key("rsa", key.der.hex(), 0, "der", certain=key.consistent) if key else None


MARKERS = tuple(Marker(f"3082???? 0201{version:02} 02", 4, _read_der) for version in (0, 1))


class FactorSearch:
    """Tries every offset as a factor of half the modulus's size, which is how keys are made."""

    def __init__(self, modulus: int) -> None:
        if modulus.bit_length() not in MODULUS_BITS or modulus < 0 or modulus % 2 == 0:
            raise InputError(
                f"an RSA modulus is odd, and has {MODULUS_BITS[0]} to {MODULUS_BITS[-1]} bits"
            )
        self._modulus = modulus
        bits = (modulus.bit_length() + 1) // 2
        self._size = (bits + 7) // 8
        below_top = 8 * self._size - 16
        limbs = [modulus >> 64 * i & (1 << 64) - 1 for i in range(MAX_LIMBS)]
        # Each factor is below 2^bits, so the other is above modulus / 2^bits.
        least, most = modulus >> bits >> below_top, (1 << bits) - 1 >> below_top
        self._lost = min(MAX_LOST_SIZE, self._size // 4)
        self._native = _Modulus(tuple(limbs), self._size, least, most, self._lost)

    def find(self, chunk: Chunk) -> list[Key]:
        keys = []
        place = chunk.pointer, len(chunk.data), chunk.owned, chunk.address
        for found in native.collect(
            "find_factors", _Factor, *place, ctypes.addressof(self._native)
        ):
            stored = chunk.data[found.position : found.position + self._size]
            digits = bytes(stored[at ^ found.word_size - 1] for at in range(self._size))
            prime = int.from_bytes(digits, "big" if found.big_endian else "little")
            if found.damage:
                top_lost = found.big_endian == (found.damage == _START_LOST)
                prime = self._from_bottom(prime) if top_lost else self._from_top(prime)
            if 1 < prime < 1 << 8 * self._size and self._modulus % prime == 0:
                value = prime.to_bytes(self._size).hex()
                keys.append(Key("rsa", value, chunk.address + found.position, found.layout))
        return keys

    def _from_bottom(self, damaged: int) -> int:
        """With m = 2^kept, n = (p + xm)(q + ym). The low parts give q, and then xq + yp mod m."""
        m, bound = 1 << 8 * (self._size - self._lost), 1 << 8 * self._lost
        p = damaged % m
        inverse = pow(p, -1, m)
        q = self._modulus * inverse % m
        rest = (self._modulus - p * q) // m
        return p + m * _small_solution(q * inverse % m, rest * inverse % m, m, bound)

    def _from_top(self, damaged: int) -> int:
        """n = (p + x)(q + y), where p is known and q = n // p. So xq = n - pq - xy, modulo p."""
        bound = 1 << 8 * self._lost
        p = damaged - damaged % bound
        q, rest = divmod(self._modulus, p)
        return p + _small_solution(q % p, rest, p, bound)


def _small_solution(a: int, b: int, m: int, bound: int) -> int:
    """The x below `bound`, if any, for which ax - b is far smaller than m / bound, modulo m.

    Euclid's steps give two short vectors (t, at mod m). The answer is the nearest sum of them.
    """
    t0, r0, t1, r1 = 0, m, 1, a
    while r1 and abs(t1) < 4 * bound:
        quotient, rest = divmod(r0, r1)
        t0, r0, t1, r1 = t1, r1, t0 - quotient * t1, rest
    area = r0 * t1 - r1 * t0
    first, second = ((2 * b * t + area) // (2 * area) for t in (t1, -t0))
    return first * t0 + second * t1

"""RSA private keys: in DER, and as a prime factor of a known public key."""

import ctypes

from coldbench.analysis import native
from coldbench.analysis.findings import Key
from coldbench.analysis.images.chunks import Chunk
from coldbench.analysis.keys import der
from coldbench.errors import InputError

MODULUS_BITS = range(512, 16384 + 1)
MAX_LIMBS = 16384 // 2 // 64 + 2


class _Position(ctypes.Structure):
    _fields_ = (("position", ctypes.c_uint64),)


class _Factor(ctypes.Structure):
    _fields_ = (("position", ctypes.c_uint64), ("big_endian", ctypes.c_bool))


class _Modulus(ctypes.Structure):
    _fields_ = (
        ("limbs", ctypes.c_uint64 * MAX_LIMBS),
        ("factor_size", ctypes.c_uint32),
        ("least_top", ctypes.c_uint32),
        ("most_top", ctypes.c_uint32),
    )


def find_der(chunk: Chunk, filters: int) -> list[Key]:
    """Each private key that the chunk owns. One whose numbers disagree is not certain."""
    return [
        Key("rsa", key.der.hex(), chunk.address + found.position, "der", certain=key.consistent)
        for found in native.collect("find_der", _Position, filters, chunk.pointer, chunk.owned)
        if (key := der.parse(bytes(chunk.data[found.position :][: der.MAX_SIZE])))
    ]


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
        self._native = _Modulus(tuple(limbs), self._size, least, most)

    def find(self, chunk: Chunk) -> list[Key]:
        keys = []
        arguments = chunk.pointer, len(chunk.data), chunk.owned, ctypes.addressof(self._native)
        for found in native.collect("find_factors", _Factor, *arguments):
            stored = bytes(chunk.data[found.position : found.position + self._size])
            prime = stored if found.big_endian else stored[::-1]
            if self._modulus % int.from_bytes(prime) == 0:
                layout = f"prime {'big' if found.big_endian else 'little'}-endian"
                keys.append(Key("rsa", prime.hex(), chunk.address + found.position, layout))
        return keys

"""What a cipher holds beside its round keys, as equivalents of its key.

`scan` does not derive these from every key: GCM's hash key is also a plain AES ciphertext, which a
program in another mode may publish. A driver knows its mode.
"""

import ctypes
from collections.abc import Iterable, Iterator
from ctypes import c_size_t, c_void_p

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench import ciphers
from coldbench.analysis.known.secret import MAX_SECRET_SIZE, Computed, Secret
from coldbench.errors import BrokenError

_POWERS = 32
"""MAX_BATCH in payload/crypto/layout.h, in blocks."""

_GHASH_POLYNOMIAL = 0xE1 << 120
_POLYVAL_POLYNOMIAL = 1 << 128 | 0xC2 << 120 | 1
_AEGIS_STATE_SIZE = 256

_Mix = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t, c_void_p)


class _Kernels(ctypes.Structure):
    """`struct kernels`, as far as AEGIS uses it."""

    _fields_ = (("batch", c_size_t), ("mix", c_void_p), ("crypt", c_void_p * 2))


def ghash_keys(key: bytes) -> tuple[Secret, ...]:
    """GCM's hash key, with which anyone could forge a tag, and the table of its powers.

    For carry-less multiplication, each power is reversed and multiplied by x (RFC 8452, A).
    """
    block = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(bytes(ciphers.BLOCK_SIZE))
    table, power = b"", int.from_bytes(block)
    for _ in range(_POWERS):
        shifted = power << 1 ^ _POLYVAL_POLYNOMIAL * (power >> 127)
        table = shifted.to_bytes(ciphers.BLOCK_SIZE, "little") + table
        power = _ghash_product(power, int.from_bytes(block))
    return Secret(block, "ghash key"), Computed(table, "ghash table", 8)


def _ghash_product(a: int, b: int) -> int:
    """SP 800-38D, 6.3."""
    product = 0
    for bit in reversed(range(128)):
        product ^= b * (a >> bit & 1)
        b = b >> 1 ^ _GHASH_POLYNOMIAL * (b & 1)
    return product


def aegis_states(key: bytes, chunks: Iterable[tuple[int, bytes, bytes]]) -> tuple[Secret, ...]:
    """The state in which AEGIS ends each chunk, given its address, ciphertext and tag.

    Every update can be undone, so a state and its chunk give the key. The payload's own code
    computes them here, and its tags confirm them.
    """
    states = b"".join(_final_states(key, chunks))
    pieces = (states[at : at + MAX_SECRET_SIZE] for at in range(0, len(states), MAX_SECRET_SIZE))
    return tuple(Computed(piece, "aegis state", 8) for piece in pieces)


def _final_states(key: bytes, chunks: Iterable[tuple[int, bytes, bytes]]) -> Iterator[bytes]:
    cipher = ciphers.Cipher.from_buffer_copy(ciphers.select("aegis-128x2"))
    kernels = _Kernels.from_buffer_copy(_Kernels.from_address(cipher.kernels))
    mix, latest = _Mix(kernels.mix), ctypes.create_string_buffer(_AEGIS_STATE_SIZE)

    def mix_and_keep(state: int, *rest: int) -> None:
        mix(state, *rest)
        ctypes.memmove(latest, state, _AEGIS_STATE_SIZE)

    watched = _Mix(mix_and_keep)
    kernels.mix, cipher.kernels = ctypes.cast(watched, c_void_p), ctypes.addressof(kernels)
    mode = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)(cipher.mode)
    for address, data, tag in chunks:
        buffer = ctypes.create_string_buffer(data, len(data))
        message = ciphers.Message(
            nonce=tuple(address.to_bytes(8, "little")),
            key=key,
            data=ctypes.addressof(buffer),
            size=len(data),
            decrypt=True,
        )
        mode(ctypes.byref(cipher), ctypes.byref(message))
        if bytes(message.tag) != tag:
            raise BrokenError(f"the chunk at {address:#x} does not match its tag")
        yield latest.raw

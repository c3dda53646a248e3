"""The payload's bulk ciphers, run on the host from the same object code (payload/crypto/)."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from coldbench.errors import BrokenError, InputError
from coldbench.toolchain import native

Name = Literal[
    "aegis-128x2",
    "aes-128-ctr",
    "aes-256-ctr",
    "aes-128-cbc",
    "aes-256-cbc",
    "aes-128-gcm",
    "aes-256-gcm",
]
NAMES: tuple[str, ...] = get_args(Name)
"""In the order of `enum cipher_id`."""

ISAS = ("aes-ni", "vaes-256", "vaes-512")
"""In the order of `enum cipher_isa`."""

TAG_SIZE = 16
BLOCK_SIZE = 16

_CHUNK = (c_char_p, c_uint64, c_void_p, c_size_t, c_void_p)


class Message(ctypes.Structure):
    """`struct message` of modes.h."""

    _fields_ = (
        ("nonce", ctypes.c_uint8 * 16),
        ("tag", ctypes.c_uint8 * 16),
        ("key", c_char_p),
        ("data", c_void_p),
        ("size", c_size_t),
        ("associated", c_char_p),
        ("associated_size", c_size_t),
        ("decrypt", c_bool),
    )


class Cipher(ctypes.Structure):
    """`struct cipher`: one cipher on one instruction set."""

    _fields_ = (
        ("id", c_int),
        ("name", c_char_p),
        ("isa", c_char_p),
        ("key_size", c_size_t),
        ("authenticated", c_bool),
        ("seal", CFUNCTYPE(None, *_CHUNK)),
        ("unseal", CFUNCTYPE(c_bool, *_CHUNK)),
        ("seal_adjacent", CFUNCTYPE(None, c_void_p, *_CHUNK[:-1], c_size_t)),
        ("most_adjacent", c_size_t),
        ("mode", c_void_p),
        ("kernels", c_void_p),
    )

    def seal_chunk(self, key: bytes, address: int, data: bytes) -> tuple[bytes, bytes]:
        """The ciphertext and tag of the chunk at a physical address."""
        buffer, tag = self._copy(key, data), ctypes.create_string_buffer(TAG_SIZE)
        self.seal(key, address, buffer, len(data), tag)
        return buffer.raw, tag.raw

    def unseal_chunk(self, key: bytes, address: int, data: bytes, tag: bytes) -> bytes | None:
        """The plaintext, or None if the tag is wrong. A mode without tags always gives bytes."""
        if len(tag) != TAG_SIZE:
            raise InputError(f"a tag has {TAG_SIZE} bytes, not {len(tag)}")
        buffer = self._copy(key, data)
        return buffer.raw if self.unseal(key, address, buffer, len(data), tag) else None

    def _copy(self, key: bytes, data: bytes) -> ctypes.Array[ctypes.c_char]:
        if len(key) < self.key_size:
            raise InputError(f"{self.name.decode()} needs a key of {self.key_size} bytes")
        if len(data) % BLOCK_SIZE:
            raise InputError(f"a chunk is a multiple of {BLOCK_SIZE} bytes, not {len(data)}")
        return ctypes.create_string_buffer(data, len(data))


def build(change: native.Mutant | None = None) -> Path:
    """The folder of libcipher.so, with its objects under payload/crypto/."""
    return native.make("ciphers", "payload/crypto/Makefile", ["payload/crypto"], change=change)


@cache
def library(change: native.Mutant | None = None) -> ctypes.CDLL:
    """libcipher.so, loaded."""
    loaded = ctypes.CDLL(str(build(change) / "libcipher.so"))
    loaded.cipher_select.restype = loaded.cipher_variant.restype = POINTER(Cipher)
    loaded.cipher_self_test.restype = c_bool
    loaded.cipher_self_test.argtypes = (POINTER(Cipher),)
    return loaded


def cipher_id(name: str) -> int:
    """The `enum cipher_id` of a name."""
    if name not in NAMES:
        raise InputError(f"there is no cipher {name!r}; choose from {', '.join(NAMES)}")
    return NAMES.index(name)


def variants(name: str) -> dict[str, Cipher]:
    """The variants that this CPU can run, by instruction set, slowest first."""
    tables = {isa: library().cipher_variant(cipher_id(name), n) for n, isa in enumerate(ISAS)}
    return {isa: table.contents for isa, table in tables.items() if table}


def select(name: str) -> Cipher:
    """The variant that a payload would choose on this CPU."""
    table = library().cipher_select(cipher_id(name))
    if not table:
        raise BrokenError(f"this CPU lacks the AES instructions that {name} needs")
    chosen: Cipher = table.contents
    return chosen


def unseal_chunk(name: str, key: bytes, address: int, data: bytes, tag: bytes) -> bytes | None:
    """Decrypt one sealed chunk; None if its tag is wrong. Key bytes past its size are ignored."""
    return select(name).unseal_chunk(key, address, data, tag)

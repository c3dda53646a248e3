"""TRESOR, its one-block form and OpenSSL, each as a pass over a buffer of sectors."""

import ctypes
import os
import shutil
import tempfile
from ctypes import c_char_p, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from coldbench.bench.seal.contenders import openssl_library
from coldbench.defences.tresor import host, keys
from coldbench.toolchain import native

SECTOR = 4096
SECTOR_BLOCKS = SECTOR // host.BLOCK

_PAIR = bytes(range(64))
_REGISTER_KEY = _PAIR[:32]
_WITHOUT_AVX512 = "~0:~0x10000:~0:~0:~0"  # OPENSSL_ia32cap(3): CPUID.7:EBX's bit for AVX512F
_VERSION_STRING = 6  # <openssl/crypto.h>


@cache
def _loops() -> ctypes.CDLL:
    sources = ["defences/tresor/bench/loops.c", "payload/tresor/tresor.h"]
    built = native.make("bench-tresor", "defences/tresor/bench/Makefile", sources)
    return ctypes.CDLL(str(built / "libloops.so"))


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    loop: str
    arguments: tuple[object, ...]

    def sweep(self, data: NDArray[np.uint8], passes: int) -> None:
        host.set_key(_REGISTER_KEY)
        buffer = c_void_p(data.ctypes.data), c_size_t(data.size), c_size_t(passes)
        _loops()[self.loop](*buffer, *self.arguments)


def _function(variant: str, mode: str, bits: int, *, decrypt: bool) -> c_void_p:
    return c_void_p(host.address(variant, mode, bits, decrypt=decrypt))


def _wrapped(key: bytes) -> bytes:
    return keys.wrap(_REGISTER_KEY, key).ljust(host.WRAPPED_SIZE, b"\0")


def ours(
    variant: str,
    bits: int,
    *,
    decrypt: bool = False,
    mode: str = "xts",
    blocks: int = SECTOR_BLOCKS,
    apart: bool = False,
) -> Contender:
    """AES-128 has its key in the registers; AES-256 unwraps it for every sector."""
    wrapped = _wrapped(_PAIR) if bits > 128 else None
    run = _function(variant, mode, bits, decrypt=decrypt)
    return Contender(variant, "by_sector", (run, wrapped, c_size_t(blocks), c_size_t(apart)))


def one_block(*, decrypt: bool) -> Contender:
    """AES-128-XTS with a call, and so a key expansion, for each block."""
    data, tweak = (_function("aesni", "ecb", 128, decrypt=way) for way in (decrypt, False))
    return Contender("one block per call", "by_block", (data, tweak, _wrapped(_PAIR[16:32])))


@cache
def _libcrypto(*, avx512: bool) -> ctypes.CDLL:
    """A copy of its own for each mask, which the library reads as it loads."""
    mask = {} if avx512 else {"OPENSSL_ia32cap": _WITHOUT_AVX512}
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, mask):
        copy = shutil.copy(openssl_library(), Path(folder))
        library = ctypes.CDLL(str(copy), os.RTLD_NOW | os.RTLD_DEEPBIND)
    library.OpenSSL_version.restype = c_char_p
    library.EVP_CIPHER_CTX_new.restype = library.EVP_get_cipherbyname.restype = c_void_p
    return library


def openssl(bits: int, *, decrypt: bool, avx512: bool) -> Contender:
    """Raises BrokenError if the library cannot be had."""
    library = _libcrypto(avx512=avx512)
    context = c_void_p(library.EVP_CIPHER_CTX_new())
    cipher = c_void_p(library.EVP_get_cipherbyname(b"aes-%d-xts" % bits))
    library.EVP_CipherInit_ex(context, cipher, None, _PAIR, None, not decrypt)
    version = library.OpenSSL_version(_VERSION_STRING).decode()
    name = f"OpenSSL {version}{'' if avx512 else ' without AVX-512'}"
    steps = library.EVP_CipherInit_ex, library.EVP_CipherUpdate
    return Contender(name, "by_openssl", (context, *steps))

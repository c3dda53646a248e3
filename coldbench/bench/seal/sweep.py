"""The buffer that every contender works on, and the timed passes over it (sweep.c)."""

import ctypes
import mmap
import re
from ctypes import c_bool, c_char, c_double, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from coldbench import ciphers
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import KIB, MIB, format_size
from coldbench.toolchain import native

_HUGE_PAGE = 2 * MIB
_KEY = bytes(range(1, 33))


@cache
def library() -> ctypes.CDLL:
    """libsweep.so, loaded."""
    sources = [f"bench/seal/{file.name}" for file in Path(__file__).parent.glob("*.[ch]")]
    folder = native.make("sweep", "bench/seal/Makefile", [*sources, "payload/crypto/cipher.h"])
    loaded = ctypes.CDLL(str(folder / "libsweep.so"))
    loaded.sweep.restype = c_double
    loaded.openssl_load.restype = ctypes.c_char_p
    return loaded


@dataclass(frozen=True, eq=False)
class Contender:
    """One implementation of one cipher: the functions `<prefix>_open` and so on of contender.h."""

    name: str
    cipher: str | None
    """None for the plain XOR."""
    code: ctypes.CDLL
    prefix: str
    choice: ciphers.Cipher | ctypes.Array[c_char] | c_size_t

    def table(self) -> ctypes.Array[c_void_p]:
        """`struct contender`."""
        functions = (self.code[f"{self.prefix}_{verb}"] for verb in ("open", "crypt", "close"))
        pointers = [ctypes.cast(function, c_void_p) for function in functions]
        most = self.choice.most_adjacent if isinstance(self.choice, ciphers.Cipher) else 1
        adjacent = ctypes.cast(library().ours_seal_adjacent, c_void_p)
        return (c_void_p * 6)(*pointers, ctypes.addressof(self.choice), adjacent, most)


class _Layout(ctypes.Structure):
    """`struct memory`."""

    _fields_ = (
        ("data", c_void_p),
        ("chunks", c_size_t),
        ("chunk_size", c_size_t),
        ("tags", c_void_p),
        ("key", c_char * len(_KEY)),
    )


def _free_memory() -> int:
    (kibibytes,) = re.findall(r"MemAvailable:\s+(\d+) kB", Path("/proc/meminfo").read_text())
    return int(kibibytes) * KIB


class Memory:
    """Whole chunks of random bytes. They lie in huge pages, as they do for the payload."""

    def __init__(self, size: int, chunk_size: int) -> None:
        if size % chunk_size:
            raise InputError(f"the size must be a multiple of {format_size(chunk_size)}")
        if size > _free_memory():
            raise InputError(f"{format_size(size)} is more than the memory that is free")
        mapping = mmap.mmap(-1, size + _HUGE_PAGE, mmap.MAP_PRIVATE)
        mapping.madvise(mmap.MADV_HUGEPAGE)
        everything = np.frombuffer(mapping, np.uint8)
        self.data = everything[-everything.ctypes.data % _HUGE_PAGE :][:size]
        chunks = self.data.reshape(-1, chunk_size)
        chunks[:] = np.random.default_rng(0).integers(256, size=chunk_size, dtype=np.uint8)
        self.tags = np.zeros((len(chunks), ciphers.TAG_SIZE), np.uint8)
        self._layout = _Layout(
            self.data.ctypes.data, len(chunks), chunk_size, self.tags.ctypes.data, _KEY
        )

    def sweep(self, contender: Contender, *, unseal: bool, cores: int = 1) -> float:
        """Seal or unseal everything, and return the speed in GB/s."""
        seconds: float = library().sweep(
            contender.table(), ctypes.byref(self._layout), c_bool(unseal), cores
        )
        if seconds < 0:
            job = "unseal" if unseal else "seal"
            raise BrokenError(
                f"{contender.name} could not {job} with {contender.cipher} on {cores} core(s)"
            )
        return self.data.size / seconds / 1e9

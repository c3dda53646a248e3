"""The header and chunk table of a sleep, as payload/hypnoguard/header.h lays them out."""

import ctypes
import hashlib
import hmac
from collections.abc import Callable, Iterable, Iterator
from ctypes import c_uint8, c_uint32, c_uint64
from dataclasses import dataclass
from typing import Self

from coldbench.emu.memory import Region

Reader = Callable[[int, int], bytes]
"""Takes a physical address and a size."""

BLOCK_BYTES = 0x20000
_MOST_BLOCKS = 256
_PCI_STATE_BYTES = 360


class Chunk(ctypes.LittleEndianStructure):
    _fields_ = (("address", c_uint64), ("size", c_uint64), ("tag", c_uint8 * 16))


class Header(ctypes.LittleEndianStructure):
    _fields_ = (
        ("sleep_count", c_uint64),
        ("cipher", c_uint32),
        ("waking_vector", c_uint32),
        ("chunk_count", c_uint32),
        ("block_count", c_uint32),
        ("blocks", c_uint64 * _MOST_BLOCKS),
        ("wrapped_key", c_uint8 * 256),
        ("pci", c_uint8 * _PCI_STATE_BYTES),
        ("acpi_pointer", c_uint64),
        ("acpi_digest", c_uint8 * 32),
        ("table_digest", c_uint8 * 32),
        ("mac", c_uint8 * 32),
    )

    def is_signed_by(self, sealing_key: bytes) -> bool:
        signed = bytes(self)[: Header.mac.offset]
        return hmac.digest(sealing_key, signed, hashlib.sha256) == bytes(self.mac)


@dataclass(frozen=True)
class Sealed:
    """What one sleep left unencrypted about itself. Anyone with the RAM can read it."""

    header: Header
    chunks: tuple[Chunk, ...]

    @classmethod
    def read(cls, read: Reader, address: int) -> Self:
        header = Header.from_buffer_copy(read(address, ctypes.sizeof(Header)))
        table = b"".join(read(block, BLOCK_BYTES) for block in header.blocks[: header.block_count])
        return cls(header, tuple((Chunk * header.chunk_count).from_buffer_copy(table)))

    def blocks(self) -> Iterator[Region]:
        for address in self.header.blocks[: self.header.block_count]:
            yield Region("chunk table", address, BLOCK_BYTES)

    def left_out(self, ram: Iterable[range], own: Iterable[Region]) -> Iterator[Region]:
        """The parts of `ram` that are not sealed, and hold neither the table nor `own`."""
        pieces: list[Chunk | Region] = [*self.chunks, *self.blocks(), *own]
        taken = sorted((piece.address, piece.size) for piece in pieces)
        for span in ram:
            covered = span.start
            for address, size in (*(t for t in taken if t[0] in span), (span.stop, 0)):
                if address > covered:
                    yield Region("RAM left out", covered, address - covered)
                covered = address + size

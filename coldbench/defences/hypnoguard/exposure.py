"""What anyone can know of a sleeping Hypnoguard, from its binary and its unencrypted RAM."""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from itertools import pairwise

from cryptography.hazmat.primitives.asymmetric import rsa

from coldbench import ciphers
from coldbench.attacks import dma, guess, tamper
from coldbench.attacks.base import Exposure
from coldbench.defences.hypnoguard.build import Payload
from coldbench.defences.hypnoguard.header import Chunk, Header, Reader, Sealed
from coldbench.defences.hypnoguard.keys import OAEP, SESSION_KEY_SIZE
from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Range, Region, without

PROMPT = "Password: "
RESERVED = (Region("payload", 0x300000, 960 << 10), Region("real-mode pages", 0x8A000, 8 << 10))

_FIRMWARE = (
    Region("firmware's resume stack", 0, PAGE_SIZE),
    Region("video memory and firmware", 0x9F000, 0x61000),
)

# ACPI 6.5, 5.2.5 to 5.2.9.
_RSDP_RSDT, _TABLE_LENGTH, _TABLE_HEADER_SIZE, _FADT_DSDT = 16, 4, 36, 40


def in_the_clear(sealed: Sealed, ram: Iterable[Range], linux: Iterable[range]) -> Iterator[Region]:
    """All of `ram` that no sealed chunk covers, by name. `linux` is the RAM that Linux may use."""
    names = [
        *(*RESERVED, *sealed.blocks(), *_FIRMWARE),
        *(Region("outside the chosen scope", span.start, len(span)) for span in linux),
    ]
    edges = {edge for each in names for edge in (each.address, each.address + each.size)}
    chunks = tuple(sorted(Range(c.address, c.address + c.size) for c in sealed.chunks))
    for start, end in without(ram, chunks):
        for low, high in pairwise(sorted({start, end} | {e for e in edges if start < e < end})):
            around = (each.name for each in names if 0 <= low - each.address < each.size)
            yield Region(next(around, "reserved by the firmware"), low, high - low)


def exposure(
    payload: Payload, sealed: Sealed, key: rsa.RSAPublicKey, threshold: int, read: Reader
) -> Exposure:
    header = payload.symbols["hg_header"].address
    places = {
        tamper.HEADER: Region("header", header + Header.pci.offset + Header.pci.size - 1, 1),
        tamper.WAKING_VECTOR: Region("Linux's vector", header + Header.waking_vector.offset, 4),
        # Messages, so that only the measurement can be what stops a changed payload.
        tamper.LOADER: payload.place_of(b"The IOMMU does not"),
        tamper.BODY: payload.place_of(b"the processor has no AES"),
        tamper.ACPI_CODE: _dsdt(read, sealed.header.acpi_pointer),
        f"{dma.SHIELDED} block": payload.between("measured block", "hg_image", "hg_body"),
        f"{dma.SHIELDED} rest": payload.between("body and scratch", "hg_body", "hg_scratch_end"),
    }
    # The last are decrypted last, when the most plaintext could be left behind.
    largest = sorted(sealed.chunks, key=lambda chunk: chunk.size)[-2:]
    for name, chunk in zip((tamper.CHUNK, tamper.OTHER_CHUNK), largest, strict=False):
        places[name] = Region(name, chunk.address, chunk.size)
    return Exposure(
        places=places,
        prompt=PROMPT,
        facts={guess.THRESHOLD: threshold, tamper.KNOWN_PLAINTEXT: b"Linux version "},
        forgery=tuple(_forgery(header, sealed, key)),
    )


def _dsdt(read: Reader, pointer: int) -> Region:
    """Find the table that holds most of the firmware's code."""

    def word(address: int) -> int:
        return int.from_bytes(read(address, 4), "little")

    root = word(pointer + _RSDP_RSDT)
    listed = struct.iter_unpack("<I", read(root, word(root + _TABLE_LENGTH))[_TABLE_HEADER_SIZE:])
    dsdt = next(word(table + _FADT_DSDT) for (table,) in listed if read(table, 4) == b"FACP")
    return Region("DSDT", dsdt, word(dsdt + _TABLE_LENGTH))


def _forgery(address: int, sealed: Sealed, key: rsa.RSAPublicKey) -> Iterator[tuple[int, bytes]]:
    """One page under a session key of the attacker's choice, and all but the MAC to match."""
    session, page = bytes(SESSION_KEY_SIZE), sealed.chunks[-1].address
    cipher = ciphers.select(ciphers.NAMES[sealed.header.cipher])
    ciphertext, tag = cipher.seal_chunk(session, page, bytes(PAGE_SIZE))
    table = bytes(Chunk(page, PAGE_SIZE, tuple(tag)))
    header = Header.from_buffer_copy(sealed.header)
    header.chunk_count = 1
    header.wrapped_key[:] = key.encrypt(session, OAEP)
    header.table_digest[:] = hashlib.sha256(table).digest()
    yield from ((page, ciphertext), (header.blocks[0], table), (address, bytes(header)))

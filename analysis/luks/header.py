"""Read a header, by cryptsetup's on-disk format specifications for LUKS1 and LUKS2."""

import hashlib
import json
import re
import struct
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Base64Bytes, BaseModel, Field

from coldbench.analysis.luks.cipher import SectorCipher
from coldbench.analysis.luks.disk import SECTOR, Region
from coldbench.errors import InputError

MAX_ITERATIONS = 1 << 26

_MAGIC, _SECOND_MAGIC = b"LUKS\xba\xbe", b"SKUL\xba\xbe"
# The cipher, its mode, the hash, the data's sector, the key's size; the digest, salt and rounds.
_LUKS1 = struct.Struct(">8x32s32s32sII20s32sI")
# The magic, the version, the size with the JSON, a sequence number, the checksum's hash and value.
_LUKS2 = struct.Struct(">6sHQQ48x32s344x64s")
_JSON_OFFSET = 4096
_SIZES = [16 << 10 << shift for shift in range(9)]
"""Of a LUKS2 header. Its second copy follows the first."""

_NOT_LUKS = (
    (rb".{3}-FVE-FS-", "a BitLocker volume, and only LUKS is read"),
    (rb".{88}CS\x01\0", "a FileVault 2 volume, and only LUKS is read"),
    (rb"(.{512}){0,3}LABELONE", "an LVM physical volume; name the logical volume in it"),
    (rb"QFI\xfb|KDMV|vhdxfile|conectix|<<< ", "a VM's disk image; use `qemu-img convert -O raw`"),
)


class NoHeader(InputError):
    """There is nothing here that we know."""


@dataclass(frozen=True)
class Digest:
    """What a header holds to tell the right key by."""

    hash: str
    salt: bytes
    iterations: int
    value: bytes

    def fits(self, key: bytes) -> bool:
        size = len(self.value)
        return self.value == hashlib.pbkdf2_hmac(self.hash, key, self.salt, self.iterations, size)


@dataclass(frozen=True)
class Header:
    """The data starts at `offset`, and has `size` bytes, or with None goes on to the end."""

    cipher: SectorCipher
    key_sizes: tuple[int, ...]
    digest: Digest
    offset: int
    size: int | None = None
    sector_size: int = SECTOR
    first_sector: int = 0


class _Segment(BaseModel):
    offset: int = Field(ge=0)
    size: Literal["dynamic"] | int
    iv_tweak: int = Field(ge=0, lt=1 << 64)
    encryption: str
    sector_size: Literal[512, 1024, 2048, 4096]


class _Digest(BaseModel):
    type: Literal["pbkdf2"]
    keyslots: list[str]
    segments: list[str]
    hash: str
    iterations: int
    salt: Base64Bytes
    digest: Base64Bytes


class _Keyslot(BaseModel):
    key_size: int


class _Requirements(BaseModel):
    mandatory: list[str] = []


class _Config(BaseModel):
    requirements: _Requirements = _Requirements()


class _Metadata(BaseModel):
    config: _Config
    keyslots: dict[str, _Keyslot]
    segments: dict[str, dict[str, Any]]
    digests: dict[str, _Digest]


def read_header(region: Region) -> Header:
    """An InputError says why the volume cannot be used."""
    head = region.read(0, _JSON_OFFSET)
    if head.startswith(_MAGIC + b"\0\1") and len(head) >= _LUKS1.size:
        return _luks1(region, head)
    if copies := [copy for offset in (0, *_SIZES) if (copy := _luks2_copy(region, offset))]:
        try:
            return _luks2(region, _Metadata.model_validate(json.loads(max(copies)[1])))
        except (ValueError, RecursionError):
            raise InputError(f"{region} has a damaged LUKS2 header") from None
    if head.startswith(_MAGIC):
        raise InputError(f"{region} has a LUKS header that is damaged or cut short")
    for magic, what in _NOT_LUKS:
        if re.match(magic, head, re.DOTALL):
            raise InputError(f"{region} is {what}")
    raise NoHeader(
        f"{region} is not a LUKS volume. If its header is detached, name that with --header; plain "
        "dm-crypt, loop-AES, TrueCrypt and VeraCrypt volumes are not read"
    )


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("latin-1")


def _luks1(region: Region, head: bytes) -> Header:
    name, mode, hash_name, sector, key_size, value, salt, iterations = _LUKS1.unpack_from(head)
    cipher = _cipher(region, f"{_text(name)}-{_text(mode)}", {key_size})
    digest = _usable(region, Digest(_text(hash_name), salt, iterations, value))
    return Header(cipher, (key_size,), digest, sector * SECTOR)


def _luks2_copy(region: Region, offset: int) -> tuple[int, bytes] | None:
    """The sequence number and the JSON of a copy of the header, if a sound one is there."""
    head = region.read(offset, _LUKS2.size).ljust(_LUKS2.size, b"\0")
    magic, version, size, sequence, hash_name, checksum = _LUKS2.unpack(head)
    if (magic, version) != (_SECOND_MAGIC if offset else _MAGIC, 2) or size not in _SIZES:
        return None
    if offset not in (0, size):
        return None
    data = region.read(offset, size)
    blanked = head[: -len(checksum)] + bytes(len(checksum)) + data[_LUKS2.size :]
    try:
        sound = checksum.startswith(hashlib.new(_text(hash_name), blanked).digest())
    except (ValueError, TypeError):
        return None
    return (sequence, data[_JSON_OFFSET:].partition(b"\0")[0]) if sound else None


def _luks2(region: Region, metadata: _Metadata) -> Header:
    required = metadata.config.requirements.mandatory
    if any("reencrypt" in each for each in required):
        raise InputError(
            f"{region} is in the middle of being encrypted, decrypted or re-encrypted; finish "
            "that on a copy, with `cryptsetup reencrypt --resume-only`"
        )
    ((name, fields),) = metadata.segments.items()
    if str(fields.get("type")).startswith("hw-opal"):
        raise InputError(f"{region} is encrypted by its drive (OPAL), which we cannot undo")
    if "integrity" in fields:
        raise InputError(f"{region} uses authenticated encryption (--integrity), which is not read")
    if required:
        raise InputError(f"{region} requires {required[0]!r}, which is not read")
    segment = _Segment.model_validate(fields)
    (stored,) = (each for each in metadata.digests.values() if name in each.segments)
    # Only keyslots state the key's size, and `luksErase` leaves none.
    sizes = {slot.key_size for key, slot in metadata.keyslots.items() if key in stored.keyslots}
    cipher = _cipher(region, segment.encryption, sizes)
    return Header(
        cipher,
        tuple(sizes) or cipher.key_sizes,
        _usable(region, Digest(stored.hash, stored.salt, stored.iterations, stored.digest)),
        segment.offset,
        None if segment.size == "dynamic" else segment.size,
        segment.sector_size,
        segment.iv_tweak,
    )


def _cipher(region: Region, name: str, key_sizes: set[int]) -> SectorCipher:
    if name.startswith("cipher_null"):
        raise InputError(f"{region} uses cipher_null: it is not encrypted, and has no key to find")
    if not (cipher := SectorCipher.named(name)):
        raise InputError(
            f"{region} uses {name!r}; only AES is read, in XTS, CBC, CTR or ECB mode, with the IVs "
            "plain, plain64, plain64be, benbi, null or essiv:sha256"
        )
    if odd := key_sizes - set(cipher.key_sizes):
        raise InputError(f"{region} uses {name!r} with {8 * min(odd)} bits, which is not read")
    return cipher


def _usable(region: Region, digest: Digest) -> Digest:
    if not 16 <= len(digest.value) <= 64:
        raise InputError(f"{region} has a damaged header: its digest has {len(digest.value)} bytes")
    if not 0 < digest.iterations <= MAX_ITERATIONS:
        raise InputError(
            f"the digest of {region} takes {digest.iterations} rounds; from 1 to {MAX_ITERATIONS} "
            "are allowed"
        )
    try:
        hashlib.pbkdf2_hmac(digest.hash, b"key", digest.salt, 1)
    except ValueError:
        raise InputError(
            f"{region} uses the hash {digest.hash!r}, which this Python's OpenSSL lacks"
        ) from None
    return digest

"""The few TPM 2.0 structures that a verifier meets (TPM 2.0 Library, Part 2)."""

import struct
from dataclasses import dataclass
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

_SHA256, _NULL, _ECDSA, _ECC, _P256 = 0x000B, 0x0010, 0x0018, 0x0023, 0x0003

# fixedTPM, fixedParent, sensitiveDataOrigin, userWithAuth, noDA, restricted and sign. Such a key
# never leaves its TPM, and signs data that starts with TPM_GENERATED only if the TPM wrote it.
_ATTESTATION_ATTRIBUTES = 0x00050472
_ATTESTATION_KEY_HEAD = struct.pack(
    ">HHI6H", _ECC, _SHA256, _ATTESTATION_ATTRIBUTES, 0, _NULL, _ECDSA, _SHA256, _P256, _NULL
)
_QUOTE_HEAD = struct.pack(">IH", 0xFF544347, 0x8018)  # TPM_GENERATED, TPM_ST_ATTEST_QUOTE
_CLOCK_AND_FIRMWARE_SIZE = 17 + 8
_PCR_17_ALONE = struct.pack(">IHB3B", 1, _SHA256, 3, 0, 0, 1 << 17 % 8)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._rest = data

    def take(self, size: int) -> bytes:
        if size > len(self._rest):
            raise ValueError("it is cut short")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def sized(self) -> bytes:
        return self.take(int.from_bytes(self.take(2)))

    def expect(self, data: bytes, what: str) -> None:
        if self.take(len(data)) != data:
            raise ValueError(f"it is not {what}")

    def end(self) -> None:
        if self._rest:
            raise ValueError("it is too long")


def sized(data: bytes) -> bytes:
    """A TPM2B."""
    return struct.pack(">H", len(data)) + data


def name_of(public: bytes) -> bytes:
    """The Name of a TPMT_PUBLIC."""
    return struct.pack(">H", _SHA256) + sha256(public).digest()


def extended(pcr: bytes, *events: bytes) -> bytes:
    """A PCR's value after it has measured each event."""
    for event in events:
        pcr = sha256(pcr + sha256(event).digest()).digest()
    return pcr


def attestation_key(public: bytes) -> ec.EllipticCurvePublicKey:
    """The key in a TPMT_PUBLIC; ValueError unless only a TPM's own statements can bear it."""
    reader = _Reader(public)
    reader.expect(_ATTESTATION_KEY_HEAD, "a restricted P-256 signing key that is fixed to its TPM")
    x, y = int.from_bytes(reader.sized()), int.from_bytes(reader.sized())
    reader.end()
    return ec.EllipticCurvePublicNumbers(x, y, ec.SECP256R1()).public_key()


def is_signed(key: ec.EllipticCurvePublicKey, message: bytes, signature: bytes) -> bool:
    """Whether a TPMT_SIGNATURE is this key's, over the message."""
    reader = _Reader(signature)
    try:
        reader.expect(struct.pack(">HH", _ECDSA, _SHA256), "ECDSA")
        r, s = int.from_bytes(reader.sized()), int.from_bytes(reader.sized())
        reader.end()
        key.verify(encode_dss_signature(r, s), message, ec.ECDSA(hashes.SHA256()))
    except (ValueError, InvalidSignature):
        return False
    return True


@dataclass(frozen=True)
class Quote:
    """What a TPMS_ATTEST says."""

    nonce_digest: bytes
    pcr_digest: bytes

    def shows(self, pcr_17: bytes) -> bool:
        return self.pcr_digest == sha256(pcr_17).digest()


def parse_quote(data: bytes) -> Quote:
    """Raises ValueError unless the data is a quote of PCR 17 alone."""
    reader = _Reader(data)
    reader.expect(_QUOTE_HEAD, "a TPM's quote")
    reader.sized()  # qualifiedSigner
    nonce_digest = reader.sized()
    reader.take(_CLOCK_AND_FIRMWARE_SIZE)
    reader.expect(_PCR_17_ALONE, "a quote of PCR 17 alone")
    pcr_digest = reader.sized()
    reader.end()
    return Quote(nonce_digest, pcr_digest)

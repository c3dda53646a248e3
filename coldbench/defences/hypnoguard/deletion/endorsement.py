"""Ties an attestation key to a real TPM: the maker's certificate, and credential activation."""

import hmac
import struct
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.decrepit.ciphers.modes import CFB
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from coldbench.defences.hypnoguard.deletion.text import read_bytes, read_text
from coldbench.defences.hypnoguard.deletion.wire import sized
from coldbench.errors import InputError

_EK_CERTIFICATE_USAGE = x509.ObjectIdentifier("2.23.133.8.1")  # tcg-kp-EKCertificate
_EK_BITS = 2048
_AES_SIZE = 16
_LONGEST_CHAIN = 8


def parse_certificate(data: bytes) -> tuple[x509.Certificate, rsa.RSAPublicKey]:
    """The certificate in an NV index, which may be padded, and its key. Raises ValueError."""
    size = 4 + int.from_bytes(data[2:4])  # A DER SEQUENCE of 256 bytes to 64 KiB.
    try:
        certificate = x509.load_der_x509_certificate(data[:size])
        key, _ = certificate.public_key(), certificate.extensions  # Both are parsed on first use.
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        raise ValueError("it is not an X.509 certificate") from None
    if not isinstance(key, rsa.RSAPublicKey) or key.key_size != _EK_BITS:
        raise ValueError("it does not certify an RSA-2048 key")
    return certificate, key


def load_authorities(paths: Sequence[Path]) -> list[x509.Certificate]:
    """The certificates in PEM or DER files."""
    certificates = []
    for path in paths:
        try:
            if "-----BEGIN" in (text := read_text(path)):
                certificates += x509.load_pem_x509_certificates(text.encode())
            else:
                certificates.append(x509.load_der_x509_certificate(read_bytes(path)))
        except ValueError:
            raise InputError(f"{path} holds no certificate in PEM or DER") from None
    return certificates


def _issued(issuer: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
        return issuer.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except (ValueError, TypeError, InvalidSignature, x509.ExtensionNotFound):
        return False


def is_endorsed(certificate: x509.Certificate, authorities: Sequence[x509.Certificate]) -> bool:
    """Whether this is a TPM's certificate, with a chain to a root among the authorities."""
    usages = [e.value for e in certificate.extensions if isinstance(e.value, x509.ExtendedKeyUsage)]
    if not any(_EK_CERTIFICATE_USAGE in usage for usage in usages):
        return False
    level = {certificate}
    for _ in range(_LONGEST_CHAIN):
        level = {issuer for issuer in authorities if any(_issued(issuer, c) for c in level)}
        if any(_issued(issuer, issuer) for issuer in level):
            return True
    return False


def _kdf(key: bytes, label: bytes, context: bytes, size: int) -> bytes:
    """KDFa, for up to one block."""
    message = struct.pack(">I", 1) + label + b"\0" + context + struct.pack(">I", 8 * size)
    return hmac.digest(key, message, "sha256")[:size]


def make_credential(key: rsa.RSAPublicKey, name: bytes, secret: bytes, seed: bytes) -> bytes:
    """TPM2_MakeCredential (Part 1, "Credential Protection"), as two TPM2Bs.

    The TPM with this endorsement key gives up the secret only if it also holds the named key.
    """
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), b"IDENTITY\0")
    aes = algorithms.AES(_kdf(seed, b"STORAGE", name, _AES_SIZE))
    hidden = Cipher(aes, CFB(bytes(_AES_SIZE))).encryptor().update(sized(secret))
    mac = hmac.digest(_kdf(seed, b"INTEGRITY", b"", 32), hidden + name, "sha256")
    return sized(sized(mac) + hidden) + sized(key.encrypt(seed, oaep))

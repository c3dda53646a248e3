"""What the module computes from a password, written again for the host."""

import hashlib

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench.errors import InputError

REGISTER_KEY_SIZE = 32
PAPER_ITERATIONS = 2000

_BLOCK = 16
_WRAPPED_SIZES = (16, 32, 48, 64)


def derive(password: str, salt: bytes, iterations: int) -> bytes:
    """The register key by default: PBKDF2 with HMAC-SHA-256."""
    return hashlib.pbkdf2_hmac("sha256", password.encode(), salt, iterations)


def derive_as_paper(password: str) -> bytes:
    """The register key under `kdf=paper`: SHA-256 over and over, with no salt."""
    digest = password.encode()
    for _ in range(PAPER_ITERATIONS):
        digest = hashlib.sha256(digest).digest()
    return digest


def wrapping_key(register_key: bytes) -> bytes:
    if len(register_key) != REGISTER_KEY_SIZE:
        raise InputError(f"a register key has {REGISTER_KEY_SIZE} bytes, not {len(register_key)}")
    return bytes(byte ^ 0xFF for byte in register_key)


def wrap(register_key: bytes, key: bytes) -> bytes:
    """What to give the cipher `tresor_wrapped` so that it works with `key`."""
    return _ecb(wrapping_key(register_key)).decryptor().update(_whole_blocks(key))


def unwrap(register_key: bytes, wrapped: bytes) -> bytes:
    """The real key of a volume that was opened with `wrapped`."""
    return _ecb(wrapping_key(register_key)).encryptor().update(_whole_blocks(wrapped))


def check_value(register_key: bytes) -> bytes:
    """The public value by which the module knows the right key."""
    return _ecb(unwrap(register_key, bytes(REGISTER_KEY_SIZE))).encryptor().update(bytes(_BLOCK))


def _whole_blocks(key: bytes) -> bytes:
    if len(key) not in _WRAPPED_SIZES:
        raise InputError(f"a wrapped key has 16, 32, 48 or 64 bytes, not {len(key)}")
    return key


def _ecb(key: bytes) -> Cipher[modes.ECB]:
    return Cipher(algorithms.AES(key), modes.ECB())

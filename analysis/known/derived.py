"""What programs compute from a key and keep in its place: round keys, HMAC states and so on."""

import ctypes
import hashlib
from array import array
from collections.abc import Iterator

from coldbench.analysis import native
from coldbench.analysis.known.secret import Computed, Secret
from coldbench.analysis.known.surprise import is_predictable

AES_KEY_SIZES = 16, 24, 32

_PLAIN, _VECTOR_PERMUTE, _BIT_SLICED = range(3)
"""enum storage in round_keys.c."""

_HASHES = {"md5": 64, "sha1": 64, "sha224": 64, "sha256": 64, "sha384": 128, "sha512": 128}
"""Each one's block size, in the order of enum hash in midstates.c."""

_PADS = {"inner": 0x36, "outer": 0x5C}
_XOR = {name: bytes(byte ^ pad for byte in range(256)) for name, pad in _PADS.items()}
_OUTPUT_SIZE = 512


def aes_keys(value: bytes) -> list[bytes]:
    """The AES keys that a value may be: itself, and each half, as in XTS."""
    half = len(value) // 2
    halves = (value[:half], value[half:]) if len(value) / 2 in AES_KEY_SIZES else ()
    # A key such as all zeros is in many images; as a half, it says nothing of the secret.
    keys = [key for key in halves if not is_predictable(key)]
    return [value, *keys] if len(value) in AES_KEY_SIZES else keys


def round_keys(secret: Secret) -> Iterator[Computed]:
    """All round keys, to encrypt and to decrypt, in each way that they are stored."""
    if not (keys := aes_keys(secret.value)):
        return
    # Reordered or sliced, the first round keys of a text are still words, or planes of equal bits.
    skipped = len(keys[0]) // 8 + 2 if min(secret.weights) < 8 else 0
    plain, permuted, sliced = (
        b"".join(_output("round_keys", key, len(key), storage, skipped) for key in keys)
        for storage in (_PLAIN, _VECTOR_PERMUTE, _BIT_SLICED)
    )
    # The first round keys of a key with a pattern have one too, so those must be weighed.
    bits = 8 if min(secret.weights) > 0 else None
    yield Computed(plain, "round key", bits)
    yield Computed(_swapped(plain, "I"), "round key, word-swapped", bits)
    yield Computed(permuted, "round key, vector-permute", bits)
    yield Computed(sliced, "round key, bit-sliced", bits)


def hmac_keys(secret: Secret) -> Iterator[Computed]:
    """The key XORed with each pad, and the state of each hash after that block (RFC 2104)."""
    states, hashed = [], []
    for number, (name, block_size) in enumerate(_HASHES.items()):
        is_long = len(secret.value) > block_size
        key = hashlib.new(name, secret.value).digest() if is_long else secret.value
        for xor in _XOR.values():
            state = _output("midstate", number, key.ljust(block_size, b"\0").translate(xor))
            states += [state, _swapped(state, "I" if block_size == 64 else "Q")]
            hashed += [key.translate(xor)] * is_long
    yield Computed(b"".join(states), "hmac state", 8)
    if hashed:
        yield Computed(b"".join(hashed), "hmac pad", 8)
    if len(secret.value) <= max(_HASHES.values()):
        for name, xor in _XOR.items():
            yield Computed(secret.value.translate(xor), f"hmac {name} pad", like=secret)


def signing_key(seed: Secret) -> Secret:
    """The scalar and the prefix to which an Ed25519 seed expands (RFC 8032, 5.1.5)."""
    digest = bytearray(hashlib.sha512(seed.value).digest())
    digest[0] &= 0xF8
    digest[31] = digest[31] & 0x7F | 0x40
    return Secret(bytes(digest), "expanded key")


def _output(function: str, *arguments: bytes | int) -> bytes:
    types = [ctypes.c_char_p if isinstance(each, bytes) else ctypes.c_size_t for each in arguments]
    out = ctypes.create_string_buffer(_OUTPUT_SIZE)
    size = native.function(function, ctypes.c_size_t, *types, ctypes.c_char_p)(*arguments, out)
    return out.raw[:size]


def _swapped(data: bytes, word: str) -> bytes:
    words = array(word, data)
    words.byteswap()
    return words.tobytes()

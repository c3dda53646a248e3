"""Ed25519 private keys, and their kin: in PKCS #8 (RFC 8410), and as OpenSSH has them."""

from coldbench.analysis.findings import Key
from coldbench.analysis.keys import der
from coldbench.analysis.keys.marker import Marker, looks_random, ssh_strings

SEED_SIZE = 32

_KINDS = {0x6E: ("x25519", 32), 0x6F: ("x448", 56), 0x70: ("ed25519", 32), 0x71: ("ed448", 57)}
"""By the last byte of the algorithm's identifier."""

_ALGORITHM_END = 7
_KEY_START = 11


def _read_der(data: bytes) -> Key | None:
    kind, size = _KINDS.get(data[_ALGORITHM_END - 1], ("", 0))
    key = data[_KEY_START:][:size]
    headers = bytes([der.OCTET_STRING, size + 2, der.OCTET_STRING, size])
    if data[_ALGORITHM_END:_KEY_START] != headers or len(key) < size or not looks_random(key):
        return None
    return Key(kind, key.hex(), 0, "der")


def _read_ssh(data: bytes) -> Key | None:
    """The private half repeats the public key after the seed."""
    _, public, private = ssh_strings(data, 3)
    seed = private[:SEED_SIZE]
    if len(public) != SEED_SIZE or private[SEED_SIZE:] != public or not looks_random(seed):
        return None
    return Key("ed25519", seed.hex(), 0, "openssh")


MARKERS = (
    Marker("3005 06032b65?? 04??04", 2, _read_der),
    Marker(b"\0\0\0\x0bssh-ed25519".hex(), 3, _read_ssh),
)

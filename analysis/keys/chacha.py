"""ChaCha20 states (RFC 8439, 2.3): a constant, and then the key."""

from coldbench.analysis.findings import Key
from coldbench.analysis.keys.marker import Marker, looks_random

CONSTANT = b"expand 32-byte k"
KEY_SIZE = 32


def _read(data: bytes) -> Key | None:
    """Nothing confirms the key, and a library's copy of the constant may have a table behind it."""
    key = data[len(CONSTANT) :][:KEY_SIZE]
    if len(key) < KEY_SIZE or not looks_random(key):
        return None
    return Key("chacha20", key.hex(), 0, "state", certain=False)


MARKERS = (Marker(CONSTANT.hex(), 1, _read),)

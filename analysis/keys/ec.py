"""Private keys on the NIST curves and their like: in DER (RFC 5915), and as OpenSSH has them."""

from coldbench.analysis.findings import Key
from coldbench.analysis.keys import der
from coldbench.analysis.keys.marker import Marker, looks_random, ssh_strings

_SIZES = 24, 28, 32, 40, 48, 64, 66
_VERSION_SIZE = 3
_OPTIONAL_TAGS = 0xA0, 0xA1
"""Of the curve and of the public key."""

_SSH_SIZES = {b"nistp256": 32, b"nistp384": 48, b"nistp521": 66}


def _read_der(data: bytes) -> Key | None:
    """The key is certain if the rest of its structure follows."""
    whole = der.content(data, 0)
    place = der.content(data, whole.start + _VERSION_SIZE)
    scalar, end = data[place], place.stop
    if end > min(whole.stop, len(data)) or len(scalar) not in _SIZES or not looks_random(scalar):
        return None
    for tag in _OPTIONAL_TAGS:
        if end < min(whole.stop, len(data) - 1) and data[end] == tag:
            end = der.content(data, end).stop
    return Key("ec", scalar.hex(), 0, "der", certain=end == whole.stop)


def _read_ssh(data: bytes) -> Key | None:
    """In a public key, the point is followed by something else."""
    curve, point, number = ssh_strings(data, 3)
    size, digits = _SSH_SIZES.get(curve, 0), number.lstrip(b"\0")
    if len(point) != 1 + 2 * size or not size - 3 <= len(digits) <= size:
        return None
    scalar = digits.rjust(size, b"\0")
    return Key("ec", scalar.hex(), 0, "openssh") if looks_random(scalar) else None


MARKERS = (
    Marker("30 ?? 020101 04", 2, _read_der),
    Marker("30 81?? 020101 04", 3, _read_der),
    Marker(b"\0\0\0\x08nistp".hex(), 3, _read_ssh),
)

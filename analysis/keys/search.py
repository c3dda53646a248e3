"""The blind search of a chunk, for every kind of key."""

import binascii
import ctypes
import re
from dataclasses import replace

from coldbench.analysis import native
from coldbench.analysis.findings import Key
from coldbench.analysis.images.chunks import Chunk
from coldbench.analysis.keys import aes, chacha, der, ec, ed25519, rsa
from coldbench.analysis.keys.marker import MARKER_SIZE, Marker

_CONTAINERS = (*rsa.MARKERS, *ec.MARKERS, *ed25519.MARKERS, *chacha.MARKERS)

_PEM = re.compile(rb"-----BEGIN [A-Z ]{0,16}PRIVATE KEY-----([A-Za-z0-9+/\s]*)")


def _read_pem(data: bytes) -> Key | None:
    """The key of any kind in a PEM block, which may be cut short."""
    if not (block := _PEM.match(data)):
        return None
    digits = b"".join(block[1].split())
    decoded = binascii.a2b_base64(digits + b"A" * (-len(digits) % 4))
    for marker in _CONTAINERS:
        for found in re.finditer(marker.pattern.replace(" ", "").replace("?", "."), decoded.hex()):
            if found.start() % 2 == 0 and (key := _read(marker, decoded[found.start() // 2 :])):
                return replace(key, layout="pem")
    return None


MARKERS = (*_CONTAINERS, Marker(b"-----BEGIN ".hex(), 4, _read_pem))


class _Marker(ctypes.Structure):
    _fields_ = (
        ("bytes", ctypes.c_uint8 * MARKER_SIZE),
        ("mask", ctypes.c_uint8 * MARKER_SIZE),
        ("anchor", ctypes.c_uint32),
    )


class _Sighting(ctypes.Structure):
    _fields_ = (("position", ctypes.c_uint64), ("marker", ctypes.c_uint64))


def _compiled(marker: Marker) -> _Marker:
    mask = re.sub(r"\w", "f", marker.pattern)
    fixed, masks = (tuple(bytes.fromhex(each.replace("?", "0"))) for each in (marker.pattern, mask))
    return _Marker(fixed, masks, marker.anchor)


_NATIVE = (_Marker * len(MARKERS))(*map(_compiled, MARKERS))


def find_keys(chunk: Chunk, filters: int) -> list[Key]:
    """Each key that starts in the part that the chunk owns."""
    keys = aes.find_schedules(chunk, filters)
    arguments = filters, chunk.pointer, chunk.owned, ctypes.addressof(_NATIVE), len(_NATIVE)
    for found in native.collect("find_markers", _Sighting, *arguments):
        if key := _read(MARKERS[found.marker], bytes(chunk.data[found.position :][: der.MAX_SIZE])):
            keys.append(replace(key, address=chunk.address + found.position))
    return keys


def _read(marker: Marker, data: bytes) -> Key | None:
    return marker.read(data) if len(data) > MARKER_SIZE else None

"""A thread's registers, laid out as memory so that they can be searched."""

import ctypes

from coldbench.analysis import native
from coldbench.forensics.watch.ptrace import GENERAL, Registers

# Intel SDM, volume 1, chapter 13: XSAVE splits each vector register among up to three components.
_XMM = 160
_YMM_HIGH, _ZMM_HIGH, _ZMM_16_TO_31 = 2, 6, 7
_VECTOR = 64

VECTORS = 256
XSAVE = VECTORS + 32 * _VECTOR
"""An image has the general registers, each vector register whole, and from here the XSAVE area."""


def image(general: Registers, xsave: bytes) -> bytes:
    def part(component: int, start: int, size: int) -> bytes:
        base = native.function("watch_xsave_offset", ctypes.c_uint, ctypes.c_uint)(component)
        return (xsave[base + start : base + start + size] if base else b"").ljust(size, b"\0")

    high, higher = part(_YMM_HIGH, 0, 16 * 16), part(_ZMM_HIGH, 0, 16 * 32)
    vectors = b"".join(
        xsave[_XMM + 16 * n : _XMM + 16 * n + 16]
        + high[16 * n : 16 * n + 16]
        + higher[32 * n : 32 * n + 32]
        for n in range(16)
    )
    rest = part(_ZMM_16_TO_31, 0, 16 * _VECTOR)
    return bytes(general).ljust(VECTORS, b"\0") + vectors + rest + xsave


def name(offset: int, length: int) -> str:
    """The register in which a match starts. Its first bytes may lie in a neighbour by chance."""
    inside = offset + 3
    if inside < VECTORS:
        return GENERAL[min(inside // 8, len(GENERAL) - 1)]
    if inside < XSAVE:
        number, start = divmod(inside - VECTORS, _VECTOR)
        end = start + length - 6
        return f"{'xmm' if end <= 16 else 'ymm' if end <= 32 else 'zmm'}{number}"
    if 0 <= (number := (inside - XSAVE - _XMM) // 16) < 16:
        return f"xmm{number}"
    return "x87" if number < 0 else "mask or tile"

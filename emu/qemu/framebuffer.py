"""Reads the text in a picture of the screen, where Linux's console has drawn it."""

import gzip
import re
from functools import cache, lru_cache

from coldbench.emu.debian import binary_packages

TEXT_MODE = (720, 400)
"""The picture's size when the card draws the characters itself."""

_WIDTH, _HEIGHT = 8, 16
_FONT = "usr/share/consolefonts/iso01.f16.psf.gz"  # Its ASCII is that of Linux's built-in font.
_PSF1_HEADER = 4
_PPM_HEADER = re.compile(rb"P6\s(\d+)\s(\d+)\s255\s")
_UNKNOWN = "\N{REPLACEMENT CHARACTER}"
_CURSOR = bytes(_HEIGHT - 2) + b"\xff\xff"


@cache
def _characters() -> dict[bytes, str]:
    """Each character by its rows of pixels, a byte a row."""
    font = gzip.decompress((binary_packages(["console-data"]).root / _FONT).read_bytes())
    glyphs = {font[_PSF1_HEADER + code * _HEIGHT :][:_HEIGHT]: chr(code) for code in range(32, 127)}
    return glyphs | {_CURSOR: " "}


def size(ppm: bytes) -> tuple[int, int]:
    header = _PPM_HEADER.match(ppm)
    assert header
    return int(header[1]), int(header[2])


@lru_cache(maxsize=1)
def text(ppm: bytes) -> str:
    """The lines of a picture, in any colours. A cell that holds no character reads as U+FFFD."""
    import numpy as np  # Slow to load.

    width, height = size(ppm)
    rows, columns = height // _HEIGHT, width // _WIDTH
    pixels = np.frombuffer(ppm[-width * height * 3 :], np.uint8).reshape(height, width * 3)
    cells = pixels[: rows * _HEIGHT, : columns * _WIDTH * 3].reshape(rows, _HEIGHT, columns, -1, 3)
    # No character touches its cell's top right corner, so that has the background's colour.
    differs = cells != cells[:, :1, :, -1:]
    ink = differs[..., 0] | differs[..., 1] | differs[..., 2]
    glyphs = np.packbits(ink, axis=-1)[..., 0].transpose(0, 2, 1)
    known = _characters()
    lines = (
        "".join(known.get(glyph.tobytes(), _UNKNOWN) for glyph in row) if row.any() else ""
        for row in glyphs
    )
    return "\n".join(line.rstrip() for line in lines).rstrip("\n")

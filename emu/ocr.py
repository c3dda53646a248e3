"""Reads a picture of the screen in any font, with Tesseract. It may misread."""

import os
import subprocess
from functools import lru_cache

from coldbench.emu.qemu import framebuffer
from coldbench.errors import BrokenError

_ZOOM = 2  # Tesseract wants letters of 20 pixels or more.
_ONE_BLOCK_OF_TEXT = ("--psm", "6")
_LOOK_ALIKE = str.maketrans("0i1|!58;,", "ollllsb:.", "_'\"`‘’“”")  # noqa: RUF001


@lru_cache(maxsize=2)
def text(ppm: bytes) -> str:
    import numpy as np  # Slow to load.

    width, height = framebuffer.size(ppm)
    grey = np.frombuffer(ppm[-width * height * 3 :], np.uint8).reshape(height, width, 3).max(axis=2)
    if np.median(grey) < grey.mean():  # It reads dark on light best.
        grey = ~grey
    # A margin, since a console's text touches the edge.
    large = np.pad(grey, 8, constant_values=np.median(grey)).repeat(_ZOOM, 0).repeat(_ZOOM, 1)
    picture = b"P5 %d %d 255\n" % large.shape[::-1] + large.tobytes()
    try:
        done = subprocess.run(
            ["tesseract", "stdin", "stdout", *_ONE_BLOCK_OF_TEXT],
            input=picture,
            capture_output=True,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        )
    except FileNotFoundError:
        raise BrokenError("tesseract is missing; see `coldbench doctor`") from None
    if done.returncode:
        raise BrokenError(f"tesseract failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def blurred(words: str) -> str:
    """Text without the differences that are often misread: case, and signs that look alike."""
    return words.lower().translate(_LOOK_ALIKE)

"""Reads files as terminals and editors save them."""

import codecs
import re
from pathlib import Path

from coldbench.analysis.keyfile import read_small

MOST_BYTES = 64 << 20
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]|\x00")


def read_bytes(path: Path) -> bytes:
    return read_small(path, MOST_BYTES)


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, without a terminal's control sequences."""
    data = read_bytes(path)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return _TERMINAL_CODES.sub("", data.decode("utf-16" if wide else "utf-8-sig", "replace"))

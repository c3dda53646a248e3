"""Sizes in bytes as people write them: 512M, 512 MiB, 2g, 1.5 GB."""

import re
from fractions import Fraction

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# As with QEMU's -m and on a memory module's label, M, MB and MiB all mean 2**20.
_UNITS = {"k": KIB, "m": MIB, "g": GIB}
_SIZE = re.compile(r"(\d{1,12}(?:\.\d{1,6})?)\s*([kmg])(?:i?b?)", re.IGNORECASE)


def parse_size(value: object) -> int:
    """Return the bytes in a size with a unit, or in a plain count of bytes."""
    text = str(value).strip()
    if re.fullmatch(r"\d{1,15}", text):
        return int(text)
    if match := _SIZE.fullmatch(text):
        size = Fraction(match[1]) * _UNITS[match[2].lower()]
        if size.denominator == 1:
            return int(size)
    raise ValueError(f"{text!r} is not a size; write it like 512M, 512 MiB or 2G")


def rounded_size(size: int) -> str:
    """Write a size for reading, such as "64 bytes" or "1.5 MiB"."""
    for letter, unit in reversed(_UNITS.items()):
        if size >= unit:
            return f"{round(size / unit, 1 if size < 100 * unit else 0):,g} {letter.upper()}iB"
    return f"{size} byte{'s' * (size != 1)}"


def format_size(size: int) -> str:
    """Write a size exactly, in the largest unit that divides it."""
    for letter, unit in reversed(_UNITS.items()):
        if size and size % unit == 0:
            return f"{size // unit}{letter.upper()}"
    return str(size)

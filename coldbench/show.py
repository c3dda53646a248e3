"""Text, tables and JSON for a terminal. What users and guests wrote stays text."""

import re
from collections.abc import Iterable, Sequence

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Spell out the characters that would steer a terminal, or that XML forbids."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def as_json(result: object, indent: int | None = None) -> str:
    """Any result, field by field. Bytes are in hex."""
    from pydantic_core import to_json  # A scan that prints text starts faster without it.

    return to_json(result, indent=indent, bytes_mode="hex", ensure_ascii=True).decode()


def table(heads: Sequence[str], rows: Iterable[Sequence[object]], *, rule: bool = True) -> str:
    """Columns as wide as their contents, so that nothing is cut. None shows as a dash."""
    lines = [["-" if cell is None else printable(cell) for cell in row] for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if rule:
        lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

"""Finds the drivers behind a name such as `none`, `hypnoguard+tresor` or `mine.toml`."""

from collections.abc import Mapping
from pathlib import Path

from coldbench.config.settings import Settings
from coldbench.config.validation import unknown
from coldbench.defences.base import DEFENCES, Defence
from coldbench.defences.files.driver import load_defence
from coldbench.defences.stack import Stack
from coldbench.errors import InputError


def is_file(name: str) -> bool:
    """Whether a name is the path of a user's defence."""
    return _ends_a_path(name) or "/" in name


def _ends_a_path(piece: str) -> bool:
    return piece.lower().endswith(".toml")


def split(name: str) -> list[str]:
    """The parts of a name. A plus sign joins two only after a known name or after `.toml`.

    Any other belongs to the path that it stands in, if there is one.
    """
    parts: list[str] = []
    pending: list[str] = []
    for piece in name.split("+"):
        pending.append(piece)
        if _ends_a_path(piece) or (len(pending) == 1 and piece in DEFENCES):
            parts.append("+".join(pending))
            pending = []
    return parts + (["+".join(pending)] if any(map(is_file, pending)) else pending)


def find_defences(name: str) -> dict[str, type[Defence]]:
    """The driver of each part of a name."""
    parts = split(name)
    if len(set(parts)) < len(parts):
        raise InputError(f"{name} names one defence twice")
    for part in filter(is_file, parts):
        if "+" in name and not Path(part).exists():
            raise InputError(
                f"{part}: no such file. A plus sign joins defences only after a known name "
                f"({', '.join(DEFENCES)}) or after .toml; write ./ before a path that starts so"
            )
    return {part: load_defence(Path(part)) if is_file(part) else DEFENCES[part] for part in parts}


def combine(
    types: Mapping[str, type[Defence]], settings: Mapping[str, Settings], mutant: str | None
) -> Stack:
    """Make fresh drivers for one boot. The part that knows `mutant` is built as that mutant.

    Several mutants of one part may be joined, as in "first+second".
    """
    wanted = [] if mutant is None else mutant.split("+")
    known = [name for driver in types.values() for name in driver.mutants]
    for name in wanted:
        if name not in known:
            raise InputError(unknown("mutant", name, known))
    knowing = [name for name, driver in types.items() if set(wanted) <= set(driver.mutants)]
    if not knowing:
        raise InputError(f"{mutant} joins mutants of two defences")
    return Stack(
        {
            name: driver(settings[name], mutant if name in knowing else None)
            for name, driver in types.items()
        }
    )

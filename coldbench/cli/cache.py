"""coldbench cache"""

from collections import defaultdict
from typing import Annotated

import typer

from coldbench import show
from coldbench.cli.options import Json
from coldbench.emu.cache import cache_root
from coldbench.emu.upkeep import UNUSED_DAYS, Entry, prune_cache, show_cache
from coldbench.errors import InputError
from coldbench.sizes import MIB

_ROWS = 15


def command(
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove what is damaged or has not been used lately.")
    ] = False,
    days: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=36500,
            metavar="N",
            help=f"With --prune, keep what was used in the last N days ({UNUSED_DAYS} by default). "
            "0 removes everything, so let runs finish first.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what the build cache holds, or prune it. What is removed is built again when needed."""
    if days is not None and not prune:
        raise InputError("--days goes with --prune")
    removed = prune_cache(UNUSED_DAYS if days is None else days) if prune else []
    entries = show_cache()
    if as_json:
        print(show.as_json({"cache": str(cache_root()), "entries": entries, "removed": removed}))
        return
    if prune:
        print(f"Removed {_total(removed)}.")
    elif entries:
        print(_largest(entries), end="\n\n")
    for entry in entries:
        if entry.damage:
            print(show.printable(f"{entry.name} is damaged: {entry.damage}"))
    print(f"{cache_root()} holds {_total(entries)}.")


def _size(entries: list[Entry]) -> int:
    return sum(entry.bytes for entry in entries)


def _total(entries: list[Entry]) -> str:
    count = f"{len(entries)} {'entry' if len(entries) == 1 else 'entries'}"
    return f"{count}, {_size(entries) / MIB:.1f} MiB"


def _largest(entries: list[Entry]) -> str:
    """A table of the kinds of entry that take the most room."""
    kinds: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        folder, inside, _ = entry.name.partition("/")
        kinds[folder if inside else folder.rpartition("-")[0]].append(entry)
    groups = sorted(kinds.items(), key=lambda kind: -_size(kind[1]))
    if rest := [entry for _, group in groups[_ROWS:] for entry in group]:
        groups[_ROWS:] = [("all others", rest)]
    rows = [
        (kind, len(group), f"{_size(group) / MIB:.1f}", int(min(e.unused_days for e in group)))
        for kind, group in groups
    ]
    return show.table(("what", "entries", "MiB", "days since use"), rows)

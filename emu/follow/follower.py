"""What following a machine and following a single program have in common."""

import mmap
import os
from dataclasses import dataclass
from typing import Self

from coldbench.emu.follow import layout
from coldbench.emu.follow.marks import mark_of, secrets_of
from coldbench.emu.follow.routines import Routine, encode
from coldbench.emu.trace.tracer import MAX_CHAIN, Chain, Site
from coldbench.errors import InputError
from coldbench.host import memory_file

WORD = 8
# A word with fewer different bytes would be found in innocent data.
_LEAST_VARIETY = 4
_ENTRIES = ("harness", "input", "DMA", "store", "routine")


@dataclass(frozen=True)
class Use:
    """What a routine did in all: it cleared or marked `size` bytes, of these secrets."""

    routine: Routine
    calls: int
    size: int
    secrets: frozenset[int]


@dataclass(frozen=True)
class Path:
    """The stores that took a secret from its entry to some bytes, in that order.

    `entry` is "input", "DMA", "store" or "routine"; or "harness" if the first store's source is
    not known, as for bytes that were marked from outside.
    """

    entry: str
    chains: tuple[Chain, ...]


class Follower:
    """Serves one run. Its records stay in memory, and end with the context."""

    def __enter__(self) -> Self:
        self._routines: list[Routine] = []
        self._file = memory_file("follow")
        os.ftruncate(self._file, layout.SHARED_SIZE)
        self._shared = layout.Shared.from_buffer(mmap.mmap(self._file, layout.SHARED_SIZE))
        return self

    def __exit__(self, *exception: object) -> None:
        del self._shared
        os.close(self._file)

    @property
    def _path(self) -> str:
        return f"/proc/{os.getpid()}/fd/{self._file}"

    def _changed(self) -> None:
        """Code that is already translated must be translated again."""

    def start(self) -> None:
        """Carry marks from now on, and not only from the first mark: its callers are then known."""
        if not self._shared.active:
            self._shared.active = 1
            self._changed()

    def know(self, value: bytes, secret: int, *, stored: bool = False) -> None:
        """Mark any 8 bytes of this value when they arrive from outside or from a named routine.

        With `stored`, a machine also marks them whenever a CPU stores them.
        """
        shared, mark = self._shared, mark_of(secret) | layout.STORED * stored
        for word in {value[at : at + WORD] for at in range(len(value) - WORD + 1)}:
            if len(set(word)) >= _LEAST_VARIETY:
                key = int.from_bytes(word, "little")
                shared.known_marks[self._place_of(key)] |= mark
                flags = layout.FILTER_INPUT | layout.FILTER_STORED * stored
                shared.filter[layout.hash_of(key, layout.FILTER_BITS)] |= flags
        shared.known_count = 1
        if stored:
            shared.expecting = 1
            self.start()

    def _place_of(self, key: int) -> int:
        known, first = self._shared.known, layout.hash_of(key, layout.TABLE_BITS)
        for probe in range(layout.MAX_PROBES):
            if (index := (first + probe) % len(known)) and known[index] in (0, key):
                known[index] = key
                return index
        raise InputError("the secrets are too long to follow: together they may have about 1 MB")

    def add(self, *routines: Routine) -> None:
        """A single program heeds them only in code that it has not yet run."""
        if len(self._routines) + len(routines) > layout.MAX_ROUTINES:
            raise InputError(f"at most {layout.MAX_ROUTINES} routines can be named")
        for routine in routines:
            self._shared.routines[len(self._routines)] = encode(routine)
            self._routines.append(routine)
        self._shared.routine_count = len(self._routines)
        self._changed()

    def uses(self) -> list[Use]:
        """For each routine that was called."""
        pairs = zip(self._routines, self._shared.routines, strict=False)
        return [Use(r, raw.calls, raw.bytes, secrets_of(raw.met)) for r, raw in pairs if raw.calls]

    def unruled(self) -> dict[str, int]:
        """How often each operation without a rule met a mark."""
        return {each.name.decode(): each.count for each in self._shared.unruled if each.count}

    def entered(self) -> frozenset[int]:
        """The secrets that have been marked anywhere."""
        return secrets_of(self._shared.entered)

    def gaps(self) -> list[str]:
        """Why marks may have been lost, in sentences. Finding none then proves nothing."""
        reasons = {
            "too much marked data was written out to remember all of it": self._shared.forgotten,
            "a program that is not for x86-64 ran, and was not followed": self._shared.escaped,
        }
        return [reason for reason, count in reasons.items() if count]

    def path(self, writer: int) -> Path:
        chains: list[Chain] = []
        seen, entry = {0}, 0
        while writer not in seen and not entry:
            seen.add(writer)
            key = self._shared.writers[writer]
            site, entry, call = key >> 32 & 0xFFFFFF, key >> 24 & 0xFF, key & 0xFFFFFF
            chains.append(self._chain(site, call))
            writer = self._shared.causes[writer]
        return Path(_ENTRIES[entry], tuple(reversed(chains)))

    def _chain(self, site: int, call: int) -> Chain:
        numbers = [site]
        while call and len(numbers) < MAX_CHAIN:
            site, call = divmod(self._shared.calls[call], 1 << 32)
            numbers.append(site)
        sites = (self._shared.sites[number] for number in numbers if number)
        return tuple(Site(each.address, bytes(each.code)) for each in sites)

"""The harness's end of the trace plugin: builds it, feeds it patterns, and reads its records."""

import os
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from coldbench.emu.cache import Build, cached
from coldbench.emu.machine import C_BIT, MachineConfig
from coldbench.emu.qemu.board import option_value, ram_ranges
from coldbench.emu.qemu.build import ENGINE, qemu
from coldbench.host import memory_file

MAX_CHAIN = 64

# The layouts of shared.h.
CODE_LINE = 64
MAX_EVENTS = 1 << 18
_SITE_COUNT, _CALL_COUNT, _TALLY_COUNT = 1 << 22, 1 << 24, 1 << 17
_WORD = struct.Struct("<Q")
_EVENT = struct.Struct("<QQQIIII")
_SITE = struct.Struct(f"<Q{CODE_LINE}s")
_TALLY = struct.Struct("<QQQ")
_PATTERN = struct.Struct("<II")
_STOPPED, _EVENT_COUNT, _EVENTS = 0, 8, 16
_TALLY_KEYS = _EVENTS + MAX_EVENTS * _EVENT.size
_TALLIES = _TALLY_KEYS + _TALLY_COUNT * _WORD.size
_SITES = _TALLIES + _TALLY_COUNT * _TALLY.size + _SITE_COUNT * _WORD.size
_CALLS = _SITES + _SITE_COUNT * _SITE.size
_LAST_WRITERS = _CALLS + _CALL_COUNT * _WORD.size
_CACHE_LINE, _LINE = 64, struct.Struct("<QII")


class Pattern(NamedTuple):
    """Bytes to follow. A match of fewer than `shortest` bytes is no copy."""

    data: bytes
    shortest: int


class Site(NamedTuple):
    """An instruction's virtual address, and the aligned line of code that it starts in."""

    address: int
    code: bytes


Chain = tuple[Site, ...]
"""A storing instruction, then the calls that led to it, innermost first."""


@dataclass(frozen=True)
class Event:
    """A store that made or lengthened a copy or, with `size` 0, that destroyed it."""

    number: int
    seconds: float
    copy: int
    pattern: int
    offset: int
    address: int
    size: int
    chain: Chain


class Tally(NamedTuple):
    """Accesses to encrypted memory, or bytes copied from it to plain memory.

    Accesses have only the instruction as their chain, and those of user space an empty one.
    """

    chain: Chain
    loads: int
    stores: int
    copied: int


def plugin() -> Path:
    sources = sorted(Path(__file__).parent.glob("*.[ch]"))
    header = qemu() / "qemu-plugin.h"

    def recipe(build: Build) -> None:
        glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
        flags = "-O2 -flto -shared -fPIC -fvisibility=hidden -Wall -Wextra"
        code = [source for source in sources if source.suffix == ".c"]
        output = build.out / "trace.so"
        build.run("gcc", *flags.split(), *glib, "-isystem", header.parent, *code, "-o", output)

    return cached("trace-plugin", [*sources, header, ENGINE / "intern.h"], recipe) / "trace.so"


class Tracer:
    """Traces one boot of one machine. Its records stay in memory, and end with the context."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._patterns = b"".join(_PATTERN.pack(len(data), n) + data for data, n in patterns)

    def __enter__(self) -> Self:
        self._files = {name: memory_file(name) for name in ("shared", "patterns")}
        os.write(self._files["patterns"], self._patterns)
        return self

    def __exit__(self, *exception: object) -> None:
        for file in self._files.values():
            os.close(file)

    def equip(self, config: MachineConfig) -> MachineConfig:
        """The same machine with the plugin in it."""
        self._ranges = ram_ranges(config.memory)
        self._lines, self._started = _LAST_WRITERS + config.memory, time.monotonic()
        size = self._lines + config.memory // _CACHE_LINE * _LINE.size
        os.ftruncate(self._files["shared"], size)
        paths = (f"{name}=/proc/{os.getpid()}/fd/{fd}" for name, fd in self._files.items())
        arguments = [*paths, f"c-bit={C_BIT * config.sme}"]
        return replace(config, plugin=",".join([option_value(plugin()), *arguments]))

    def now(self) -> float:
        """The time, as events give it."""
        return time.monotonic() - self._started

    def stop(self) -> None:
        """Freeze the records; the machine can run on."""
        os.pwrite(self._files["shared"], _WORD.pack(1), _STOPPED)

    @property
    def lost_events(self) -> int:
        return max(0, self._word(_EVENT_COUNT) - MAX_EVENTS)

    def events(self) -> Iterator[Event]:
        size = min(self._word(_EVENT_COUNT), MAX_EVENTS) * _EVENT.size
        chains: dict[int, Chain] = {}
        records = _EVENT.iter_unpack(os.pread(self._files["shared"], size, _EVENTS))
        for number, (nanoseconds, at, writer, copy, pattern, offset, length) in enumerate(records):
            if writer not in chains:
                chains[writer] = self._chain(writer)
            address = at if at < self._ranges[0].end else at + self._hole
            seconds = round(nanoseconds / 1e9 - self._started, 6)
            yield Event(number, seconds, copy, pattern, offset, address, length, chains[writer])

    def tallies(self) -> Iterator[Tally]:
        records = os.pread(self._files["shared"], _TALLY_COUNT * _TALLY.size, _TALLIES)
        for index, counts in enumerate(_TALLY.iter_unpack(records)):
            if any(counts):
                yield Tally(self._chain(self._word(_TALLY_KEYS + index * _WORD.size)), *counts)

    def last_writer(self, address: int) -> Chain:
        """The latest store by a CPU to the aligned 8 bytes around a physical address."""
        at = self._offset(address)
        return self._chain(self._word(_LAST_WRITERS + at - at % _WORD.size))

    def flushed_since(self, event: Event, address: int, size: int) -> bool:
        """Whether all that was stored to these bytes up to `event` has surely reached DRAM."""
        lines = self._lines_of(address, size)
        return all(not dirty or events > event.number for _, events, dirty in lines)

    def blank_in_dram(self, address: int, size: int) -> bool:
        """Whether these bytes are surely zeros in DRAM, whatever the cache holds."""
        masks = b"".join(_WORD.pack(held) for held, *_ in self._lines_of(address, size))
        return not int.from_bytes(masks, "little") >> address % _CACHE_LINE & (1 << size) - 1

    def _lines_of(self, address: int, size: int) -> Iterator[tuple[int, int, int]]:
        first, last = (self._offset(at) // _CACHE_LINE for at in (address, address + size - 1))
        size, place = (last + 1 - first) * _LINE.size, self._lines + first * _LINE.size
        return _LINE.iter_unpack(os.pread(self._files["shared"], size, place))

    def _offset(self, address: int) -> int:
        return address if address < self._ranges[0].end else address - self._hole

    @property
    def _hole(self) -> int:
        return self._ranges[-1].start - self._ranges[0].end

    def _word(self, offset: int) -> int:
        return int.from_bytes(os.pread(self._files["shared"], _WORD.size, offset), "little")

    def _chain(self, writer: int) -> Chain:
        sites: list[Site] = []
        while writer and len(sites) < MAX_CHAIN:
            site, caller = divmod(writer, 1 << 32)
            record = os.pread(self._files["shared"], _SITE.size, _SITES + site * _SITE.size)
            sites.append(Site(*_SITE.unpack(record)))
            writer = self._word(_CALLS + caller * _WORD.size)
        return tuple(sites)

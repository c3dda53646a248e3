"""The harness's end of the probe on the DRAM bus: builds probe.c, and reads its record."""

import re
import struct
from pathlib import Path

from coldbench.emu.arm import tools
from coldbench.emu.arm.board import DRAM_BASE
from coldbench.emu.cache import Build, cached
from coldbench.emu.memory import Memory, Range, Stores
from coldbench.emu.qemu.board import option_value
from coldbench.errors import BrokenError

_MAX_BURSTS, _MAX_VALUES = 1 << 24, 1 << 30
_COUNTS, _BURST = struct.Struct("<III"), struct.Struct("<II")
_BURSTS = _COUNTS.size
_VALUES = _BURSTS + _MAX_BURSTS * _BURST.size


def _plugin() -> Path:
    source = Path(__file__).with_suffix(".c")
    release = int(re.findall(r"\d+", tools.version(tools.EMULATOR))[0])
    flags = [
        *("-O2", "-shared", "-fPIC", "-Wall", "-Wextra"),
        f"-DAPI_VERSION={1 if release < 9 else 2}",  # From 9.0 on, QEMU refuses version 1.
        f"-DDRAM_BASE={DRAM_BASE}u",
        f"-DMAX_BURSTS={_MAX_BURSTS}",
        f"-DMAX_VALUES={_MAX_VALUES}",
    ]

    def recipe(build: Build) -> None:
        build.run("gcc", *flags, "-o", build.out / "probe.so", source)

    return cached("dram-probe", [source, *flags], recipe) / "probe.so"


class Probe:
    """The record outlasts the emulator. Stop the CPU around `add` and `stores`."""

    def __init__(self) -> None:
        self.record = Memory("dram-probe", (Range(0, _VALUES + _MAX_VALUES),))

    def option(self, dram: Memory) -> str:
        """The value of QEMU's -plugin, for a process that has both files open."""
        files = f"dram=/proc/self/fd/{dram.fd},record=/proc/self/fd/{self.record.fd}"
        return f"{option_value(_plugin())},{files}"

    def add(self, address: int, data: bytes) -> None:
        """Record a write that the CPU did not make."""
        bursts, values = self._counts()
        self.record.write(_BURSTS + bursts * _BURST.size, _BURST.pack(address, address + len(data)))
        self.record.write(_VALUES + values, data)
        self.record.write(0, _COUNTS.pack(bursts + 1, values + len(data), False))

    def stores(self) -> Stores:
        bursts, values = self._counts()
        table = _BURST.iter_unpack(self.record.read(_BURSTS, bursts * _BURST.size))
        return Stores(tuple(map(Range._make, table)), self.record.read(_VALUES, values))

    def _counts(self) -> tuple[int, int]:
        bursts, values, overflowed = _COUNTS.unpack(self.record.read(0, _COUNTS.size))
        if overflowed or bursts == _MAX_BURSTS:
            raise BrokenError(
                f"the DRAM probe is full: it holds {_MAX_VALUES >> 30} GiB in {_MAX_BURSTS} bursts"
            )
        return bursts, values

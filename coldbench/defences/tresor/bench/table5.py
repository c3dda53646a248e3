"""The paper's Table 5: which kinds of reboot leave the key in the debug registers."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from coldbench.bench.base import Figure, Options, Row, compare
from coldbench.emu.bochs import board
from coldbench.emu.bochs.machine import BochsMachine
from coldbench.emu.machine import MIN_MEMORY, Machine, MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError
from coldbench.toolchain import native

MACHINES: dict[str, Callable[[MachineConfig], Machine]] = {
    "qemu": QemuMachine,
    "bochs": BochsMachine,
}
WAYS = {
    "int 0x19": "b",
    "a jump to the reset vector": "j",
    "INIT": "i",
    "port 0x92": "p",
    "the keyboard controller": "c",
    "port 0xcf9": "r",
    "a triple fault": "t",
    "the reset button": None,
}
"""Each with its letter in rebooter.c."""

_FOLDER = "defences/tresor/bench/rebooter"


def rebooter() -> Path:
    """The guest's Multiboot image."""
    sources = [_FOLDER, "firmware", "payload/tresor"]
    return native.make("rebooter", f"{_FOLDER}/Makefile", sources) / "rebooter.bin"


def bytes_left(machine_name: str) -> dict[str, int]:
    """How many of the key's 32 bytes the next boot finds, after each of WAYS."""
    with tempfile.TemporaryDirectory(prefix="coldbench-") as folder:
        config = board.configuration(rebooter(), Path(folder), MIN_MEMORY)
        with MACHINES[machine_name](config) as machine:
            _registers(machine, "booted with", "booting")
            return {way: _reboot(machine, way) for way in WAYS}


def _registers(machine: Machine, label: str, stage: str) -> bytes:
    return bytes.fromhex(machine.expect(rf"{label} (\w+)\n", stage=stage)[1])


def _reboot(machine: Machine, way: str) -> int:
    machine.console.send("k")
    if not all(key := _registers(machine, "holding", "setting the key")):
        raise BrokenError("the debug registers did not take the key")
    if letter := WAYS[way]:
        machine.console.send(letter)
    else:
        machine.reset()
    found = _registers(machine, "booted with", f"rebooting by {way}")
    return sum(before == after for before, after in zip(key, found, strict=True))


def rows(options: Options) -> Iterator[Row]:
    for machine in MACHINES:
        names = {way: f"table 5: key left on {machine} after {way}" for way in WAYS}
        if any(map(options.wants, names.values())):
            for way, count in bytes_left(machine).items():
                yield compare("tresor", names[way], "bytes", Figure.of([count]), where="emulated")

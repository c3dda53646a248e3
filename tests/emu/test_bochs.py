"""Bochs as a machine, with the guest of Table 5."""

import os
import signal
import struct
from dataclasses import replace
from pathlib import Path

import pytest

from coldbench.defences.tresor.bench.table5 import rebooter
from coldbench.emu.bochs import board, disk
from coldbench.emu.bochs.machine import BochsMachine
from coldbench.emu.machine import MIN_MEMORY, Disk
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

guest = pytest.mark.guest

PLACE, MARK = 9 * MIB - 4, b"in two blocks"


@pytest.fixture
def config(tmp_path):
    return board.configuration(rebooter(), tmp_path / 'a "folder", $ODD', MIN_MEMORY)


@pytest.fixture
def machine(config):
    with BochsMachine(config) as started:
        started.expect("booted with", stage="booting")
        yield started


@guest
def test_registers_and_ram_are_what_the_guest_has(machine, tmp_path):
    machine.console.send("k")
    key = bytes.fromhex(machine.expect(r"holding (\w+)\n", stage="setting the key")[1])
    registers = machine.registers()
    assert b"".join(registers[f"dr{n}"].to_bytes(8, "little") for n in range(4)) == key
    assert MIB <= registers["rip"] < registers["cr3"]
    assert (registers["cs"], registers["ymm15"], registers["rflags"] & 2) == (0x18, 0, 2)

    ram, text = machine.dump(tmp_path)
    contents = ram.path.read_bytes()
    assert len(contents) == MIN_MEMORY
    assert contents[MIB:].startswith(machine.config.kernel.read_bytes())
    assert b"Booting from Hard Disk" in text.path.read_bytes()


@guest
def test_ram_lasts_through_a_reset_and_a_power_cut_but_not_into_the_next_boot(machine):
    machine.write(PLACE, MARK)
    machine.console.send("?")  # The guest halts, with interrupts off.
    machine.reset()
    machine.expect("booted with", stage="resetting")
    assert machine.read(PLACE, len(MARK)) == MARK
    machine.power_off()
    assert machine.read(PLACE, len(MARK)) == MARK
    with pytest.raises(BrokenError, match="no power"):
        machine.registers()
    machine.power_on()
    assert machine.read(PLACE, len(MARK)) == bytes(len(MARK))


@guest
def test_an_nmi_reaches_the_guest(machine):
    machine.nmi()  # It has no handler, so it triple-faults.
    machine.expect("booted with", stage="rebooting")


@guest
def test_a_guest_that_maps_ram_elsewhere_gives_an_error_and_no_image(machine, tmp_path):
    with machine.paused():
        machine.write(machine.registers()["cr3"], bytes(8))
        with pytest.raises(BrokenError, match="one to one"):
            machine.dump(tmp_path)
    assert not (tmp_path / "ram.raw").exists()


@guest
def test_a_dead_emulator_ends_every_wait_and_nothing_is_left(config):
    before = set(Path("/proc/self/fd").iterdir())
    with BochsMachine(config) as machine:
        os.kill(machine.emulator.pid, signal.SIGKILL)
        for use in (machine.registers, lambda: machine.expect("never", stage="waiting")):
            with pytest.raises(BrokenError, match="Bochs was killed by SIGKILL"):
                use()
    assert {path.name for path in config.log_dir.iterdir()} == {"bochs.log", "serial.log"}
    assert len(list(Path("/proc/self/fd").iterdir())) <= len(before)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"tpm": True}, "no TPM"),
        ({"cpus": 2}, "cpus=2"),
        ({"dma_device": True}, "dma_device"),
        ({"disks": (Disk(Path("d")),)}, "disks"),
        ({"memory": 4096 * MIB}, "at most 2048 MiB"),
    ],
)
def test_hardware_that_it_lacks_is_refused(config, change, reason):
    with pytest.raises(InputError, match=reason):
        BochsMachine(replace(config, **change))


def test_a_use_of_a_part_that_it_lacks_is_refused(config):
    machine = BochsMachine(config)
    uses = {
        "TPM": lambda: machine.tpm_tap,
        "DMA device": lambda: machine.dma_read(0, 1),
        "sleep state": machine.wake,
        "keyboard": lambda: machine.type("a"),
    }
    for part, use in uses.items():
        with pytest.raises(InputError, match=f"Bochs has no {part}"):
            use()


def header(start, end):
    return struct.pack("<8I", 0x1BADB002, 1 << 16, 0, start, start, 0, end, start)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (b"", "flat Multiboot"),
        (header(MIB, 0)[:20], "flat Multiboot"),
        (header(0x7000, 0), "not RAM above 1 MiB"),
        (header(MIB, 2 * MIN_MEMORY), "not RAM above 1 MiB"),
        (bytes(MIB), "small bare-metal guests"),
    ],
    ids=range(5),
)
def test_an_image_that_it_cannot_boot_is_refused(image, reason):
    with pytest.raises(InputError, match=reason):
        disk.bootable(image, MIN_MEMORY)

"""Warm reboots: of a bare-metal victim, whose memory the test fills, and of Linux."""

import os
import random
import resource
import struct
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import coldbench
from coldbench.attacks.base import Exposure
from coldbench.attacks.scraper import rom
from coldbench.attacks.warm_reboot import WarmReboot, WarmRebootSettings
from coldbench.emu.machine import PAGE_SIZE, Disk, MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError
from coldbench.secrets import STANDARD
from coldbench.sizes import MIB
from coldbench.toolchain import native

pytestmark = pytest.mark.guest

VALUE = 0x1122_3344_5566_7788
LOADS_REGISTERS = native.Mutant(
    "loads-registers",
    "puts a value in a register of each kind before they are saved",
    (
        native.Edit(
            "attacks/scraper/registers.S",
            "guest_main:\n",
            f"guest_main:\nmov ${VALUE}, %r15\nmov %r15, %dr3\n"
            "vmovq %r15, %xmm9\nvpbroadcastq %xmm9, %ymm9\n",
        ),
    ),
)


@contextmanager
def victim(folder, memory=32 * MIB, **settings):
    """A scraper with no disk halts with its registers loaded, which is all that a victim needs."""
    attack = WarmReboot(WarmRebootSettings.model_validate(settings))
    kernel = rom.build(LOADS_REGISTERS) / "scraper.bin"
    disk = folder / "victim.img"
    disk.write_bytes(bytes(MIB))
    config = MachineConfig(kernel, folder / "logs", disks=(Disk(disk),), memory=memory, tpm=False)
    with QemuMachine(attack.equip(config)) as machine:
        machine.expect("failed to find the disk", stage="boot")
        target = SimpleNamespace(machine=machine, directory=folder, exposure=Exposure)
        yield machine, lambda: attack.capture(target)
    assert not any(disk.read_bytes()), "the victim's own disk was written"


def contents(capture, name):
    return next(image for image in capture.images if image.name == name).path.read_bytes()


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """RAM before the attack, with noise in all but the firmware's own part, and the capture."""
    with victim(tmp_path_factory.mktemp("warm")) as (machine, capture):
        noise = random.Random(1).randbytes(32 * MIB)
        machine.qmp("stop")
        machine.write(0, noise[:0xC0000])
        machine.write(MIB, noise[MIB:])
        assert machine.registers()["dr3"] == VALUE
        return machine.read(0, 32 * MIB), capture()


def test_exactly_the_pages_reported_as_overwritten_differ(scraped):
    before, capture = scraped
    after = contents(capture, "ram")
    pages = range(0, len(before), PAGE_SIZE)
    differ = [at for at in pages if before[at : at + PAGE_SIZE] != after[at : at + PAGE_SIZE]]
    assert len(after) == len(before)
    assert differ
    assert differ == [at for span in capture.overwritten for at in range(*span, PAGE_SIZE)]
    assert f" {len(differ):,} pages" in capture.notes[0]


def test_only_the_firmware_overwrites_anything(scraped):
    """It works below 1 MiB and at the top of RAM. The scraper runs at 1 MiB."""
    _, capture = scraped
    assert all(span.end <= MIB or span.start >= 31 * MIB for span in capture.overwritten)


def test_ram_under_the_vga_window_is_captured(scraped):
    before, capture = scraped
    assert contents(capture, "ram")[0xB0000:0xC0000] == before[0xB0000:0xC0000]


def test_video_memory_is_captured(scraped):
    assert b"SeaBIOS" in contents(scraped[1], "video-text")


def test_reset_clears_the_registers(scraped):
    registers = contents(scraped[1], "registers")
    assert struct.unpack_from("<6Q", registers, 128) == (0, 0, 0, 0, 0xFFFF0FF0, 0x400)
    assert struct.pack("<Q", VALUE) not in registers


def test_registers_that_hold_something_are_captured(tmp_path, monkeypatch):
    with victim(tmp_path) as (_, capture):
        built = rom.build(LOADS_REGISTERS)
        monkeypatch.setattr(rom, "build", lambda: built)
        words = struct.unpack("<512Q", contents(capture(), "registers"))
    r15, dr3, xmm9, upper_ymm9 = 15, 19, (256 + 160 + 9 * 16) // 8, (256 + 576 + 9 * 16) // 8
    places = [index for index, word in enumerate(words) if word == VALUE]
    assert places == [r15, dr3, xmm9, xmm9 + 1, upper_ymm9, upper_ymm9 + 1]


def test_firmware_that_clears_ram_is_reported_as_the_obstacle(tmp_path):
    secret = random.Random(2).randbytes(PAGE_SIZE)
    with victim(tmp_path, **{"firmware-clears-ram": True}) as (machine, capture):
        machine.write(8 * MIB, secret)
        captured = capture()
    assert secret[:8] not in contents(captured, "ram")
    assert (8 * MIB, 8 * MIB + PAGE_SIZE) in captured.overwritten

    attack = WarmReboot(WarmRebootSettings.model_validate({"firmware-clears-ram": True}))
    assert attack.obstacle("awake")
    assert WarmReboot(attack.for_controls()).obstacle("awake") is None


def test_a_disk_that_takes_no_more_is_an_error(tmp_path):
    with victim(tmp_path) as (machine, capture):
        resource.prlimit(machine.emulator.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
        with pytest.raises(BrokenError, match="is the disk full"):
            capture()


@pytest.mark.long
def test_ram_above_4_gib_is_captured(tmp_path):
    secret = random.Random(3).randbytes(PAGE_SIZE)
    with victim(tmp_path, memory=3 << 30) as (machine, capture):
        places = [1 << 30, 4 << 30, (5 << 30) - PAGE_SIZE]
        for place in places:
            machine.write(place, secret)
        with capture().images[0].path.open("rb") as image:
            assert [os.pread(image.fileno(), PAGE_SIZE, place) for place in places] == [secret] * 3


@pytest.mark.parametrize("state", [pytest.param("awake", marks=pytest.mark.long), "asleep"])
def test_every_standard_secret_leaks_from_an_undefended_linux(state, tmp_path):
    run = coldbench.run("none", "warm-reboot", state=state, memory=256 * MIB, out=tmp_path)
    assert run.status == "expected", run.reasons
    assert {s.name: s.verdict for s in run.secrets} == dict.fromkeys(STANDARD, "leaked")
    assert not any("overwrote every copy" in note for note in run.notes)


@pytest.mark.long
def test_cleared_ram_is_credited_to_the_firmware_beside_a_control(tmp_path):
    settings = {"firmware-clears-ram": True}
    run = coldbench.run("none", "warm-reboot", memory=256 * MIB, settings=settings, out=tmp_path)
    found = {s.name: (s.verdict, s.control_leaked) for s in run.secrets}
    assert found == dict.fromkeys(STANDARD, ("protected", True))
    assert any("firmware that clears RAM" in note for note in run.notes)

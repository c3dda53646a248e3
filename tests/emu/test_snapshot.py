"""A machine that starts from a snapshot is the one that was saved, and shares nothing else."""

import os
import struct

import pytest

from coldbench.emu import upkeep
from coldbench.emu.machine import Disk, SnapshotPoint
from coldbench.emu.qemu import snapshot
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

DATA, COMMAND, TABLE = 8 * MIB, 9 * MIB, 4 * MIB
IOMMU, CONTROL, VM_CR = 0xFED80000, 0x18, 0xC0010114
CLOSED = struct.pack("<4Q", 3, 0, 0, 0)  # A device table entry: valid, translated, no rights.

# TPM 2.0 Library, Part 3.
GET_RANDOM = bytes.fromhex("8001 0000000c 0000017b 0020")
READ_PCRS = bytes.fromhex("8001 00000014 0000017e 00000001 000b 03 ff0000")
START_SESSION = bytes.fromhex(
    "8001 0000002b 00000176 40000007 40000007 0010" + "00" * 16 + "0000 00 0010 000b"
)


@pytest.fixture
def entries(monkeypatch):
    """The cache's folders of the snapshots that the test has used. They go with it."""
    folders, cached = [], snapshot.cached

    def noting(*arguments):
        folders.append(cached(*arguments))
        return folders[-1]

    monkeypatch.delenv(snapshot.SWITCH, raising=False)
    monkeypatch.setattr(snapshot, "cached", noting)
    yield folders
    for folder in folders:
        upkeep.remove(folder)


@pytest.fixture
def reached(entries):
    """The machines that had to be booted for a snapshot."""
    return []


@pytest.fixture
def point(reached, tmp_path):
    def make(then=lambda machine: None, inputs=(), **fields):
        def reach(machine):
            machine.ready()
            reached.append(machine)
            then(machine)

        return SnapshotPoint(reach, (str(tmp_path), *inputs), **fields)

    return make


def tpm(machine, command):
    machine.write(COMMAND, command)
    return machine.read(COMMAND, machine.ask("t", COMMAND, len(command)))


def test_machines_start_as_the_saved_one_stood_and_then_go_their_own_ways(boot, point, reached):
    def set_up(machine):
        machine.ask("w", DATA, 0x1234)
        machine.ask("M", VM_CR, 2)
        machine.write(TABLE, CLOSED * 256)
        machine.ask("w", IOMMU, TABLE | 1)
        machine.ask("w", IOMMU + CONTROL, 1)

    saved = point(set_up)
    first, second = (boot(name, snapshot=saved, dma_device=True, cpus=2) for name in "ab")
    assert len(reached) == 1
    for machine in (first, second):
        assert machine.restored
        for _ in range(4):  # What the saved machine had answered arrives again.
            machine.expect(r"=0{16}\n", stage="the earlier answers")
    first.ask("w", DATA, 0x5678)
    assert (first.ask("r", DATA), second.ask("r", DATA)) == (0x5678, 0x1234)
    assert second.ask("m", VM_CR) == 2
    assert second.dma_read(DATA, 8).blocked
    assert second.screen_text().startswith("SeaBIOS")

    second.reset()
    second.ready()
    assert not second.restored and not second.dma_read(DATA, 8).blocked
    first.power_on()
    first.ready()
    assert not first.restored and first.ask("r", DATA) == 0


@pytest.mark.parametrize("interface", ["tis", "crb"])
def test_each_has_a_tpm_with_the_same_measurements_and_its_own_randomness(boot, point, interface):
    cold = boot("cold", tpm_interface=interface)
    first, second = (boot(name, snapshot=point(), tpm_interface=interface) for name in "ab")
    heard = [[each.command for each in m.tpm_tap.exchanges] for m in (cold, first)]
    assert [command[:10] for command in heard[0]] == [command[:10] for command in heard[1]]
    assert tpm(first, READ_PCRS) == tpm(cold, READ_PCRS)
    assert any(tpm(first, READ_PCRS)[-32:])
    drawn = [tpm(machine, GET_RANDOM)[12:] for machine in (first, second)]
    assert len(drawn[0]) == 32 and drawn[0] != drawn[1]


def test_an_unread_disk_is_not_seen_by_the_saved_boot(boot, point, reached, tmp_path):
    held = []
    for name in "ab":
        (disk := tmp_path / f"{name}.img").write_bytes(name.encode() * MIB)
        saved = point(lambda m: held.append(m.config.disks[0].path.read_bytes()), unread=(disk,))
        machine = boot(name, snapshot=saved, disks=(Disk(disk),))
        assert machine.qmp("query-block")[0]["inserted"]["file"] == str(disk)
    assert held == [bytes(MIB)]


def test_a_snapshot_serves_only_while_all_that_made_it_is_the_same(boot, point, reached, tmp_path):
    (named := tmp_path / "named").write_text("1")
    (disk := tmp_path / "disk.img").write_bytes(bytes(MIB))

    def boots(**settings):
        before = len(reached)
        boot(snapshot=point(inputs=[named]), disks=(Disk(disk),), **settings).power_off()
        return len(reached) - before

    assert (boots(), boots(), boots(keyboard="usb")) == (1, 0, 1)
    named.write_text("2")
    assert boots() == 1
    disk.write_bytes(b"x" * MIB)
    assert (boots(), boots()) == (1, 0)


@pytest.mark.parametrize("file", ["ram", "devices", "index.json"])
def test_a_damaged_snapshot_is_taken_again(boot, point, reached, entries, file):
    boot(snapshot=point()).power_off()
    content = bytearray((entries[0] / file).read_bytes())
    content[len(content) // 2] ^= 1
    (entries[0] / file).write_bytes(content)
    assert boot(snapshot=point()).ask("r", DATA) == 0
    assert len(reached) == 2


def test_a_machine_whose_key_is_drawn_at_power_on_boots_cold(boot, point, reached):
    assert not boot(snapshot=point(), sme=True).restored and not reached


def test_snapshots_can_be_switched_off(boot, point, reached, monkeypatch):
    monkeypatch.setenv(snapshot.SWITCH, "off")
    assert not boot(snapshot=point()).restored and not reached
    monkeypatch.setenv(snapshot.SWITCH, "0")
    with pytest.raises(InputError, match="COLDBENCH_SNAPSHOTS must be on or off, not '0'"):
        boot(snapshot=point())


def test_a_cache_that_is_read_only_still_serves(boot, point, reached, monkeypatch):
    with monkeypatch.context() as patch:  # No permission keeps root from writing.
        patch.setattr(os, "access", lambda path, mode: False)
        assert not boot(snapshot=point()).restored and not reached


def test_a_boot_that_has_shared_a_secret_with_its_tpm_is_not_saved(boot, point):
    with pytest.raises(BrokenError, match="already shared a secret with the TPM"):
        boot(snapshot=point(lambda machine: tpm(machine, START_SESSION)))


def test_a_boot_that_has_written_to_a_disk_is_not_saved(boot, point, tmp_path):
    (disk := tmp_path / "disk.img").write_bytes(bytes(MIB))

    def write(machine):
        device = machine.qmp("query-block")[0]["qdev"]
        machine.hmp(f'qemu-io -d {device} "aio_write 0 512"')

    with pytest.raises(BrokenError, match="already written to a disk"):
        boot(snapshot=point(write), disks=(Disk(disk),))

"""An armed guest that could not seal or wake refuses to sleep, says why, and keeps running."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from coldbench.defences.hypnoguard import driver
from coldbench.defences.hypnoguard.driver import Hypnoguard
from coldbench.emu.guest import SleepRefusedError
from coldbench.emu.qemu import board, snapshot

pytestmark = pytest.mark.guest


def assert_refuses(rig, victim, reason, command="echo mem > /sys/power/state"):
    with pytest.raises(SleepRefusedError, match=f"refusing to sleep: .*{reason}"):
        victim.guest.sleep(command)
    assert victim.intact()


@pytest.fixture
def lacking(rig, monkeypatch):
    """Boots a machine on which enrolling and arming are tried, and may fail."""

    def arm(self, victim):
        victim.guest.run(f"echo secret | hypnoguard enrol --key {driver.KEY_PATH}", check=False)
        victim.guest.run("hypnoguard arm", check=False)

    @contextmanager
    def boot(hardware=(), **options):
        monkeypatch.setattr(Hypnoguard, "arm", arm)
        monkeypatch.setattr(Hypnoguard, "rehearses", False)
        monkeypatch.setattr(Hypnoguard, "hardware", lambda self: dict(hardware))
        with rig.boot(**options) as victim:
            yield victim

    return boot


@pytest.mark.parametrize(
    ("hardware", "reason"),
    [
        ({"tpm": False}, "no enrolment"),
        ({"iommu": False}, "no IOMMU"),
        ({"without_features": ("aes", "vaes")}, "no AES instructions"),
        (
            {"tpm_interface": "crb", "extra_args": ("-global", "tpm-crb.localities=off")},
            "only locality 0",
        ),
        pytest.param({"without_features": ("skinit",)}, "no enrolment", marks=pytest.mark.long),
    ],
)
def test_a_machine_that_lacks_a_part_refuses(rig, lacking, hardware, reason):
    with lacking(hardware) as victim:
        assert_refuses(rig, victim, reason)


@pytest.mark.long
def test_a_chipset_whose_guard_cannot_be_lifted_refuses(rig, lacking, monkeypatch):
    monkeypatch.setattr(board, "_FABRIC_SLOT", 0x19)
    monkeypatch.setenv(snapshot.SWITCH, "off")  # A snapshot is of the unchanged board.
    with lacking() as victim:
        assert_refuses(rig, victim, "no known register")


def boot_with(monkeypatch, *arguments):
    def equip(self, config):
        return replace(config, cmdline=" ".join([config.cmdline, *arguments]))

    monkeypatch.setattr(Hypnoguard, "equip", equip)


def test_a_kernel_that_holds_the_payloads_memory_refuses(rig, lacking, monkeypatch):
    boot_with(monkeypatch, "memmap=4K#0x340000")
    with lacking() as victim:
        assert_refuses(rig, victim, "Linux is using the payload's memory")


@pytest.mark.long
def test_the_arguments_that_the_refusal_names_serve_instead(rig, monkeypatch):
    boot_with(monkeypatch, "memmap=960K$0x300000", "memmap=8K$0x8a000")
    with rig.boot() as victim:
        assert "00300000-003effff : Reserved" in victim.guest.run("cat /proc/iomem").output
        assert victim.intact()


@pytest.mark.long
def test_a_cipher_that_fails_its_known_answer_touches_no_byte(rig, lacking):
    with lacking(mutant="broken-cipher") as victim:
        assert_refuses(rig, victim, "known-answer")


def test_only_a_sleep_that_can_be_protected_and_woken_goes_ahead(rig):
    with rig.boot() as victim:
        guest = victim.guest
        assert_refuses(rig, victim, "only suspend-to-RAM", "echo freeze > /sys/power/state")
        guest.run("echo 1 > /proc/sys/kernel/acpi_video_flags")
        assert_refuses(rig, victim, "unsealed video BIOS")
        guest.run("echo 0 > /proc/sys/kernel/acpi_video_flags")
        assert guest.run("rmmod hypnoguard", check=False).status

        # Behind the armed module's back, one measured byte changes.
        address = victim.exposure().places["loader"].address
        original = victim.machine.read(address, 1)
        victim.machine.write(address, b"?")
        assert_refuses(rig, victim, "not for this payload")
        assert "not for this payload" in rig.status(victim)["reason"]
        victim.machine.write(address, original)
        victim.sleep()
        assert victim.unlock()

        guest.run("hypnoguard remove")
        assert guest.run("hypnoguard arm", check=False).status
        assert_refuses(rig, victim, "no enrolment")

        guest.run("hypnoguard disarm")
        guest.sleep()
        guest.wake()
        assert victim.intact()

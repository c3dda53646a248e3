"""The package on a whole Debian 13, with its stock kernel, KASLR and systemd."""

import re
import subprocess

import pytest

from coldbench.defences.hypnoguard import build, package
from coldbench.defences.hypnoguard.driver import Hypnoguard
from coldbench.emu.cache import cache_root
from coldbench.emu.guest import MOUNT_POINT, GuestFile, GuestSpec, SleepRefusedError
from coldbench.emu.guest.debian13.base import SUITE, base
from coldbench.secrets import STANDARD

pytestmark = [pytest.mark.guest, pytest.mark.long]

DEBIAN = {"system": "debian-13", "firmware": "uefi", "memory": "512M", "cpus": 1}
OWN_KEYS = ("session-key", "hypnoguard-key", "sealing-key")
RUNTIME_CODE = """cd /sys/firmware/efi/runtime-map
cat $(dirname $(grep -lx 0x5 */type | head -n 1))/phys_addr"""
COMPILING = 3600  # Seconds, for DKMS in an emulated guest.


@pytest.mark.parametrize(
    ("attack", "firmware"),
    [("cold-boot", "uefi"), ("dma", "uefi"), ("warm-reboot", "uefi"), ("cold-boot", "bios")],
)
def test_every_secret_is_protected_and_every_control_leaks(rig, attack, firmware):
    run = rig.run(attack, **DEBIAN | {"firmware": firmware})
    assert rig.verdicts(run) == dict.fromkeys((*STANDARD, *OWN_KEYS), "protected")
    assert all(secret.control_leaked for secret in run.secrets)


def test_every_kind_of_tampering_is_stopped_under_uefi(rig):
    run = rig.run("tamper", **DEBIAN)
    assert run.status == "expected", run.reasons
    assert {(check.held, check.control_held) for check in run.checks} == {(True, False)}


def test_twenty_suspends_in_a_row_lose_nothing(rig):
    with rig.boot(**DEBIAN) as victim:
        guest = victim.guest
        assert not re.search("memmap|nokaslr", guest.run("cat /proc/cmdline").output)
        assert "installed" in guest.run("dkms status hypnoguard").output
        assert guest.fill(percent=50) > 50 << 20
        for _ in range(20):
            victim.sleep()
            assert not any(victim.machine.dump(victim.directory)[1].path.read_bytes())
            victim.wake()
            assert victim.machine.screen_text().endswith("Password:")
            assert victim.unlock()
        assert guest.losses() == []
        assert victim.machine.console.text.count("hypnoguard: unsealed") == 21
        assert "again" in guest.console("read -p Say: x; echo $x", [("Say", "again")]).output


def test_a_change_to_uefis_runtime_code_is_undone_before_linux_can_call_it(rig):
    with rig.boot(**DEBIAN) as victim:
        machine, code = victim.machine, int(victim.guest.run(RUNTIME_CODE).output, 16)
        victim.sleep()
        original = machine.read(code, 4)
        machine.write(code, b"evil")
        assert victim.unlock() and victim.intact()
        assert machine.read(code, 4) == original != b"evil"
        changed = re.findall(r"memory at (\w+) was changed", victim.guest.run("dmesg").output)
        assert changed == [hex(code)]


def oldest_release():
    """Of the kernels that the mirror still serves."""
    settings = cache_root() / f"apt/{SUITE}-deb/apt.conf"
    names = subprocess.check_output(["apt-cache", "-c", settings, "pkgnames", "linux-"], text=True)
    found = re.findall(r"^linux-headers-(6\.12\.(\d+)\+deb13-amd64)$", names, re.MULTILINE)
    return min(found, key=lambda each: int(each[1]))[0]


def reboot(victim):
    victim.guest.run("sync")
    victim.machine.reset()
    victim.guest = type(victim.guest)(victim.machine, victim.guest.image)
    victim.guest.boot()
    return victim.guest


def suspend_protected(victim):
    victim.guest.sleep()
    victim.guest.start_waking()
    victim.machine.expect("Password: ", stage="the prompt")
    victim.guest.type(victim.plant.password + "\n")
    victim.machine.expect("hypnoguard: unsealed", stage="unlocking")
    victim.guest.resumed()


def test_protection_outlasts_a_kernel_upgrade_and_a_package_upgrade(rig, monkeypatch):
    new, old = base().release, oldest_release()
    assert old != new, "the mirror serves no older kernel"
    upgrade = package.deb(build.payload("failing-cores").image, build.module_sources(), "99")
    # The guest starts on the old kernel, and DKMS has not yet seen the new one.
    before = GuestSpec(
        packages=(f"linux-image-{old}", f"linux-headers-{old}"),
        setup=(
            f"dkms remove $(dkms status hypnoguard | sed 's/,.*//;q') -k {new}",
            "echo 'GRUB_DEFAULT=\"1>2\"' > /etc/default/grub.d/old.cfg",
        ),
        volume_files=(GuestFile("upgrade.deb", upgrade),),
    )
    usual = Hypnoguard.guest_spec
    monkeypatch.setattr(Hypnoguard, "guest_spec", lambda *given: usual(*given) + before)
    with rig.boot(**DEBIAN) as victim:
        assert victim.guest.run("uname -r").output.strip() == old
        victim.guest.run("sed -i 's/default=\"1>2\"/default=0/' /boot/grub/grub.cfg")

        guest = reboot(victim)
        assert guest.run("uname -r").output.strip() == new
        assert rig.status(victim)["sleep"] == "no module"
        with pytest.raises(SleepRefusedError, match="Dependency failed"):
            guest.sleep()
        guest.run(f"dpkg-reconfigure linux-headers-{new}", timeout=COMPILING)
        suspend_protected(victim)

        guest.run(f"dpkg -i {MOUNT_POINT}/upgrade.deb", timeout=COMPILING)
        assert guest.run("dkms status").output == f"hypnoguard/99, {new}, x86_64: installed\n"
        suspend_protected(victim)

        guest = reboot(victim)
        status = rig.status(victim)
        assert (status["sleep"], status["payload"]) == ("armed", "changed")
        suspend_protected(victim)
        answers = [(prompt, victim.plant.password) for prompt in ("Type", "Repeat")]
        guest.console(f"hypnoguard re-enrol --key {MOUNT_POINT}/owner.der", answers)
        assert rig.status(victim)["payload"] == "enrolled"
        suspend_protected(victim)

        guest.run("dpkg --remove hypnoguard", timeout=COMPILING)
        guest.sleep()
        guest.wake()

"""The package on a whole Debian 13, with its stock kernel, KASLR and systemd."""

import re
import subprocess

import pytest

from coldbench.defences.hypnoguard import build, package
from coldbench.emu.cache import cache_root
from coldbench.emu.guest import GuestFile, GuestSpec, SleepRefusedError
from coldbench.emu.guest.debian13.base import SUITE, base
from coldbench.emu.guest.debian13.disks import disks
from coldbench.secrets import STANDARD

pytestmark = [pytest.mark.guest, pytest.mark.long]

DEBIAN = {"system": "debian-13", "firmware": "uefi", "memory": "512M", "cpus": 1}
OWN_KEYS = ("session-key", "hypnoguard-key", "sealing-key")
RUNTIME_CODE = """cd /sys/firmware/efi/runtime-map
cat $(dirname $(grep -lx 0x5 */type | head -n 1))/phys_addr"""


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
    assert [(c.held, c.control_held) for c in run.checks if c.control] == [(True, False)] * 10


@pytest.fixture(scope="module")
def victim(rig):
    """One boot for the next tests, each of which leaves it armed and awake."""
    with rig.boot(**DEBIAN) as booted:
        yield booted


def test_twenty_suspends_in_a_row_lose_nothing(victim):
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
    assert victim.machine.console.text.count("hypnoguard: unsealed") > 20
    assert "again" in guest.console("read -p Say: x; echo $x", [("Say", "again")]).output


def test_a_change_to_uefis_runtime_code_is_undone_before_linux_can_call_it(victim):
    machine, code = victim.machine, int(victim.guest.run(RUNTIME_CODE).output, 16)
    victim.sleep()
    original = machine.read(code, 4)
    machine.write(code, b"evil")
    assert victim.unlock() and victim.intact()
    assert machine.read(code, 4) == original != b"evil"
    changed = re.findall(r"memory at (\w+) was changed", victim.guest.run("dmesg").output)
    assert changed == [hex(code)]


def test_a_kernel_without_the_module_does_not_suspend(victim):
    guest = victim.guest
    module = guest.run("modinfo -n hypnoguard").output.strip()
    guest.run("systemctl stop hypnoguard && hypnoguard disarm && rmmod hypnoguard")
    guest.run(f"mv {module} /root/module")
    with pytest.raises(SleepRefusedError, match="Dependency failed"):
        guest.sleep()
    guest.run(f"mv /root/module {module} && systemctl start hypnoguard")


def test_the_next_boot_arms_the_enrolled_payload_although_another_is_installed(rig, victim):
    machine = victim.machine
    victim.guest.run(f"printf X | dd of={package.IMAGE_PATH} bs=1 seek=5000 conv=notrunc && sync")
    machine.reset()
    victim.guest = guest = type(victim.guest)(machine, victim.guest.image)
    guest.boot()
    status = rig.status(victim)
    assert (status["sleep"], status["payload"]) == ("armed", "changed")
    victim.sleep()
    assert victim.unlock()


def oldest_release():
    """Of the kernels that the mirror still serves."""
    settings = cache_root() / f"apt/{SUITE}-deb/apt.conf"
    names = subprocess.check_output(["apt-cache", "-c", settings, "pkgnames", "linux-"], text=True)
    found = re.findall(r"^linux-headers-(6\.12\.(\d+)\+deb13-amd64)$", names, re.MULTILINE)
    return min(found, key=lambda each: int(each[1]))[0]


def test_an_enrolment_outlasts_the_move_to_a_newer_kernel(rig, coldbench_victim, tmp_path):
    old, new, pin = oldest_release(), base().release, "/etc/default/grub.d/old.cfg"
    (file := tmp_path / "old-kernel.toml").write_text(
        f"""format = 1
        packages = ["linux-image-{old}", "linux-headers-{old}"]
        setup = "echo GRUB_TOP_LEVEL=/boot/vmlinuz-{old} > {pin}"
        claims = {{ state = "asleep", protects = [] }}"""
    )
    victim = coldbench_victim(f"hypnoguard+{file}", **DEBIAN)
    assert victim.guest.run("uname -r").output.strip() == old != new
    victim.guest.run(f"rm {pin} && update-grub && umount /boot && sync", timeout=600)
    victim.machine.reset()
    victim.guest = guest = type(victim.guest)(victim.machine, victim.guest.image)
    guest.boot()
    assert guest.run("uname -r").output.strip() == new
    guest.load_secrets()
    assert set(STANDARD) <= rig.leaks(victim)
    victim.sleep()
    assert rig.leaks(victim) == set()
    assert victim.unlock() and victim.intact()


def test_dkms_follows_another_kernel_and_an_upgrade_of_the_package():
    """These commands run natively, as the system is built. Any that fails ends the build."""
    usual, other = base().release, oldest_release()
    image, sources = build.payload().image, build.module_sources()
    enabled = "/etc/systemd/system/systemd-suspend.service.requires/hypnoguard.service"
    script = f"""dpkg-reconfigure linux-headers-{other}
modinfo -k {other} -F vermagic hypnoguard | grep -F {other}
dpkg --remove hypnoguard
test ! -L {enabled}
test -z "$(dkms status)"
dpkg --purge linux-headers-{other}
dpkg -i /root/first.deb
dpkg -i /root/next.deb
test "$(dkms status)" = "hypnoguard/99, {usual}, x86_64: installed"
test -L {enabled}"""
    first, upgrade = package.deb(image, sources), package.deb(image, sources, "99")
    spec = GuestSpec(
        packages=(f"linux-headers-{other}",),
        debs=(first,),
        files=(GuestFile("root/first.deb", first), GuestFile("root/next.deb", upgrade)),
        setup=(script,),
    )
    assert disks(spec).versions["hypnoguard"] == "99"

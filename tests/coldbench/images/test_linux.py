"""Images of a real Linux, which only their consoles lead into."""

import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

import coldbench
from coldbench.emu.debian import binary_packages
from coldbench.emu.guest import GuestSpec
from coldbench.emu.guest.debian13.disks import disks
from coldbench.emu.guest.debian13.volume import copy_sparse, make_root
from coldbench.emu.guest.kernel import stock_kernel
from coldbench.sizes import KIB, MIB
from coldbench.testing import assert_claims_hold

# Debian's kernel, BusyBox and systemd-boot, with no code of ours.
_RECIPE = """
mkdir -p root/bin root/dev root/sys esp/EFI/BOOT esp/loader/entries
cp "$1/bin/busybox" root/bin
for name in $(root/bin/busybox --list | grep -v busybox); do ln -s busybox root/bin/$name; done
cat > root/init <<END
#!/bin/sh
mount -t devtmpfs dev /dev
setsid sh -i <> /dev/ttyS0 >&0 2>&0 &
exec setsid sh -i <> /dev/tty1 >&0 2>&0
END
chmod +x root/init
(cd root; find . | bin/busybox cpio -o -H newc) > esp/initrd
cp "$1/usr/lib/systemd/boot/efi/systemd-bootx64.efi" esp/EFI/BOOT/BOOTX64.EFI
cp "$2" esp/linux
printf 'linux /linux\\ninitrd /initrd\\noptions %s\\n' "$3" > esp/loader/entries/linux.conf
mformat -C -T 65536 -h 64 -s 32 -i linux.raw ::
mcopy -s -i linux.raw esp/* ::
"""


@pytest.mark.guest
@pytest.mark.long
@pytest.mark.parametrize("wipes", [0, 1])
def test_a_real_linux_is_typed_at_sleeps_and_reboots(tmp_path, wipes):
    packages = binary_packages(["busybox-static", "systemd-boot-efi"]).root
    arguments = f"console=ttyS0 no_timer_check init_on_free={wipes}"
    recipe = ["sh", "-ec", _RECIPE, "sh", packages, stock_kernel().kernel.image, arguments]
    subprocess.run(recipe, cwd=tmp_path, check=True)
    file = shutil.copy(Path(__file__).with_name("linux.toml"), tmp_path)
    run = coldbench.run(file, "cold-boot", memory="256M", cpus=1, out=tmp_path / "run")
    assert_claims_hold(run)
    before, after = (sum(each.size for each in secret.coverage) for secret in run.secrets)
    assert before >= 8 * MIB
    assert after < 64 * KIB if wipes else after > MIB  # The shell and its terminal keep a few.


_THIRD_PARTITION, _SECTOR, _LINUX = 0x1DE, 512, 0x83
_PASSPHRASE = "vn3k8wq2xj7mfh5tzc9r"
_ENCRYPTED_ROOT = f"""format = 1
system = {{ image = "debian.raw", firmware = "uefi", console = "screen" }}
secrets.passphrase.text = "{_PASSPHRASE}"
secrets.volume-key.file = "volume.key"
secrets.note.kind = "password"
steps = [
    {{ wait = "Please unlock disk", type = {{ secret = "passphrase" }}, timeout = 600 }},
    {{ wait = "login:", type = "root", timeout = 600 }},
    {{ wait = "~#", type = ["echo ", {{ secret = "note" }}, " > /boot/note"] }},
    {{ type = "sync; echo $((6*7))x" }},
    {{ wait = "42x" }},
    {{ look = "running", leaks = ["volume-key", "note"] }},
    {{ do = "shutdown", timeout = 600 }},
    {{ look = "off", leaks = ["volume-key", "note"] }},
]"""


@pytest.mark.guest
@pytest.mark.long
def test_a_linux_with_an_encrypted_root_is_opened_and_what_it_wrote_is_searched(tmp_path):
    """The stock initramfs never closes the root, so its key outlasts a shutdown."""
    built = disks(GuestSpec(setup=("systemctl unmask getty@tty1.service; passwd -d root",)))
    key, root, image = random.Random(1).randbytes(64), tmp_path / "root", tmp_path / "debian.raw"
    make_root(root, built.root, [], key, _PASSPHRASE)
    copy_sparse(built.boot, image)
    start, size = image.stat().st_size, root.stat().st_size
    append = [f"if={root}", f"of={image}", "bs=1M", f"seek={start // MIB}", "conv=sparse"]
    subprocess.run(["dd", *append], check=True)
    with image.open("r+b") as disk:
        disk.seek(_THIRD_PARTITION)
        disk.write(struct.pack("<4xB3xII", _LINUX, start // _SECTOR, size // _SECTOR))
    (tmp_path / "volume.key").write_bytes(key)
    (file := tmp_path / "debian.toml").write_text(_ENCRYPTED_ROOT)
    unwritten = image.stat().st_mtime_ns

    run = coldbench.run(file, "cold-boot", cpus=1, out=tmp_path / "run")
    assert_claims_hold(run)
    on_disk = {
        (secret.name, secret.look)
        for secret in run.secrets
        if any(place.image == "disk" for place in secret.places)
    }
    assert on_disk == {("note", "running"), ("note", "off")}
    assert image.stat().st_mtime_ns == unwritten

"""An image of Debian's kernel, BusyBox and systemd-boot, with no code of ours in it."""

import shutil
import subprocess
from pathlib import Path

import pytest

import coldbench
from coldbench.emu.debian import binary_packages
from coldbench.emu.guest.kernel import stock_kernel
from coldbench.sizes import KIB, MIB
from coldbench.testing import assert_claims_hold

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

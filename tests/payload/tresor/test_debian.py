"""The module in Debian 13's own kernel, with KASLR and every mitigation, under UEFI."""

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench import Secret, scan
from coldbench.defences.tresor import build, driver, keys
from coldbench.emu.guest import MOUNT_POINT, GuestFile, GuestSpec
from coldbench.scenario import Scenario
from coldbench.systems.debian import DebianSystem

pytestmark = [pytest.mark.guest, pytest.mark.long]

PASSWORD, SALT, ITERATIONS = "a password for tresor", "0123456789abcdef", 1000
KEY = keys.derive(PASSWORD, SALT.encode(), ITERATIONS)
OPEN = """truncate -s 1M /var/tmp/disk
cryptsetup open --type plain --cipher tresor-xts-plain64 --key-size 256 --key-file /dev/zero \
    /var/tmp/disk second
dd if=/dev/zero of=/dev/mapper/second count=1 oflag=direct && sync"""
READ = "dd if=/dev/mapper/second count=1 iflag=direct status=none"


def test_a_second_volume_is_encrypted_with_a_key_that_is_not_in_ram(tmp_path):
    scenario = Scenario(
        defence="none", attack="cold-boot", seed=1, system="debian-13", firmware="uefi"
    )
    parameters = f"salt={SALT} iterations={ITERATIONS} check={keys.check_value(KEY).hex()}"
    spec = GuestSpec(volume_files=(GuestFile("tresor.ko", build.module(system="debian-13")),))
    system = DebianSystem(scenario)
    with system.switch_on(spec, {}, lambda config: config, tmp_path) as guest:

        def answer():
            guest.machine.expect(driver.PROMPT, stage="TRESOR's prompt")
            guest.type(PASSWORD + "\n")
            guest.machine.expect(driver.UNLOCKED, stage="TRESOR's answer")

        guest.boot()
        guest.run("udevadm settle && modprobe -r kvm_amd")
        guest.run(f"insmod {MOUNT_POINT}/tresor.ko {parameters} || ! dmesg | tail -n 5")
        asking = guest.start(f"echo 1 > {driver.SYSFS}/prompt")
        answer()
        guest.collect(asking)
        guest.run(OPEN)
        expected = Cipher(algorithms.AES(KEY), modes.XTS(bytes(16))).encryptor().update(bytes(512))
        assert guest.run("head -c 512 /var/tmp/disk").data == expected

        # The root's key, which the stock dm-crypt holds, is the control.
        ram = guest.machine.dump(tmp_path)[0].path
        found = scan(ram, [Secret(KEY), Secret(system.plant.disk_key)], raw=True).secrets
        assert [finding.leaked for finding in found] == [False, True]

        guest.sleep()
        guest.start_waking()
        answer()
        guest.resumed()
        assert guest.run(READ).data == bytes(512)

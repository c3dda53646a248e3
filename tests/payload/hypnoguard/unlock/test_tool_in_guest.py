"""What the mock guest cannot show: Linux's own TPM device, console and page cache."""

import json

import pytest

from coldbench import Secret, challenge_enrolment, scan
from coldbench.defences.hypnoguard import build
from coldbench.emu.guest import MOUNT_POINT, Guest, GuestFile, GuestSpec, prepare
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.scenario import Scenario
from coldbench.secrets import standard_plant
from coldbench.sizes import MIB

from .computer import der, owners_key

pytestmark = pytest.mark.guest

IMAGE = "/usr/lib/hypnoguard/hypnoguard.bin"
PASSWORD = "Grüße à Zoé: 7Qx@"


def test_tool_enrols_in_a_german_guest_and_leaves_no_secret_in_ram(tmp_path):
    spec = GuestSpec(
        files=(
            GuestFile(IMAGE, build.payload().image),
            GuestFile("/usr/bin/hypnoguard", build.tool(), executable=True),
        ),
        volume_files=(GuestFile("key", der(owners_key())), GuestFile("typed", PASSWORD.encode())),
        keymap="de",
    )
    plant = standard_plant(Scenario(defence="none", attack="cold-boot", seed=1))
    image = prepare(spec, plant, tmp_path, memory=256 * MIB)
    prime = owners_key().private_numbers().p.to_bytes(128)
    with QemuMachine(image.config) as machine:
        guest = Guest(machine, image)

        def leaks(name, *values):
            (tmp_path / name).mkdir()
            ram = machine.dump(tmp_path / name)[0].path
            found = [finding.leaked for finding in scan(ram, list(map(Secret, values))).secrets]
            ram.unlink()
            return found

        guest.boot()
        assert "is not mounted" in guest.run("hypnoguard enrol", check=False).output
        guest.plant()
        guest.run(f"hypnoguard enrol --key {MOUNT_POINT}/key < {MOUNT_POINT}/typed")
        assert json.loads(guest.run("hypnoguard status --json").output)["key"] == "alive"
        (tmp_path / "record").write_bytes(guest.run("hypnoguard export").data)
        asked = challenge_enrolment(tmp_path / "record", tmp_path / "challenge")
        assert (
            "answer" in guest.run(f"hypnoguard export --challenge {asked.challenge.hex()}").output
        )

        # An upgrade brings another payload. Arming gets as far as the module, which is not here.
        guest.run(f"printf X | dd of={IMAGE} bs=1 seek=5000 conv=notrunc")
        assert json.loads(guest.run("hypnoguard status --json").output)["payload"] == "changed"
        said = guest.run("hypnoguard arm", check=False).output
        assert "Keeping the enrolled payload" in said and "module is not loaded" in said
        assert "another payload" in guest.run(f"hypnoguard arm --image {IMAGE}", check=False).output
        assert leaks("after", prime, PASSWORD.encode()) == [False, False]

        guest.run(f"cat {MOUNT_POINT}/key {MOUNT_POINT}/typed > /dev/null")
        assert leaks("control", prime, PASSWORD.encode()) == [True, True]

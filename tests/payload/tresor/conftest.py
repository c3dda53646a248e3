import random
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from coldbench.defences.tresor import build
from coldbench.emu.guest import Guest, GuestFile, GuestSpec, prepare
from coldbench.emu.machine import Disk
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.sizes import MIB


class Lab(Guest):
    """A guest with a blank /dev/vdb, in which a test loads TRESOR as it likes."""

    def load(self, parameters="", key=None, mutant=None):
        self.run(f"rmmod tresor 2>/dev/null; insmod /{mutant or 'tresor'}.ko {parameters}")
        if key:
            assert self.put("key", key.hex().encode()) == "taken"

    def say(self, command):
        return self.run(command).output.strip()

    def put(self, file, secret):
        """The command stays in RAM, so it carries the secret under a random pad."""
        pad = random.Random(len(secret)).randbytes(len(secret))
        hidden = bytes(a ^ b for a, b in zip(secret, pad, strict=True))
        return self.say(f"user write /sys/kernel/tresor/{file} {hidden.hex()} {pad.hex()}")

    def key_on(self, cpu):
        registers = self.machine.registers(cpu)
        return b"".join(registers[f"dr{n}"].to_bytes(8, "little") for n in range(4))

    @property
    def disk(self):
        return self.machine.config.disks[-1].path


@pytest.fixture(scope="session")
def start_lab(tmp_path_factory):
    @contextmanager
    def start(mutants=(), modules=(), extra_modules=(), files=None, **hardware):
        directory = tmp_path_factory.mktemp("tresor")
        source, user, disk = Path(__file__).with_name("user.c"), directory / "user", directory / "d"
        flags = ("-static", "-O2", "-Wall", "-Wextra", "-Werror")
        subprocess.run(["gcc", *flags, source, "-o", user], check=True)
        disk.write_bytes(bytes(4 * MIB))
        files = (files or {}) | {f"{m or 'tresor'}.ko": build.module(m) for m in (None, *mutants)}
        spec = GuestSpec(
            modules=("algif_skcipher", *modules),
            extra_modules=extra_modules,
            files=(
                GuestFile("bin/user", user, executable=True),
                *map(GuestFile, files, files.values()),
            ),
        )
        image = prepare(
            spec, None, directory, memory=256 * MIB, tpm=False, disks=(Disk(disk),), **hardware
        )
        with QemuMachine(image.config) as machine:
            lab = Lab(machine, image)
            lab.boot()
            yield lab

    return start

from contextlib import ExitStack

import pytest

from coldbench.emu.machine import MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.sizes import MIB
from coldbench.toolchain import native


class Puppet(QemuMachine):
    """A machine that runs puppet/puppet.c."""

    def ready(self):
        self.expect("puppet ready", stage="boot")

    def tell(self, command, a=0, b=0):
        self.console.send(f"{command}{a:x} {b:x} ")

    def ask(self, command, a=0, b=0):
        self.tell(command, a, b)
        return int(self.expect(r"=(\w{16})\n", stage=f"command {command}", timeout=60)[1], 16)

    def sleep(self, wake_code=b"\xf4"):
        """Enter S3, with real-mode code for the firmware to jump to."""
        top = self.config.memory - MIB
        facs = top + self.read(top, MIB).index(b"FACS\x40\0\0\0")
        self.write(0x8000, wake_code)
        self.write(facs + 12, (0x8000).to_bytes(4, "little"))
        self.tell("o", 0x604, 0x2400)  # PM1a control: SLP_EN, and the type of S3.
        self.wait_for_sleep()


@pytest.fixture(scope="session")
def puppet_image():
    folder = "../tests/emu/puppet"
    return native.make("puppet", f"{folder}/Makefile", ["firmware", folder]) / "puppet.bin"


@pytest.fixture
def boot(puppet_image, tmp_path):
    """Starts puppets, which end with the test."""
    with ExitStack() as machines:

        def start(name="machine", **settings):
            settings = {"memory": 32 * MIB, "cpus": 1, **settings}
            config = MachineConfig(puppet_image, tmp_path / name, **settings)
            machine = machines.enter_context(Puppet(config))
            machine.ready()
            return machine

        yield start

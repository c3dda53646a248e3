import socket
import struct
from contextlib import ExitStack

import pytest

from coldbench.defences.hypercrypt.driver import HyperCrypt
from coldbench.defences.hypercrypt.settings import HyperCryptSettings
from coldbench.emu.machine import DEFAULT_TIMEOUT, MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.sizes import MIB
from coldbench.toolchain import native

NO_EXCEPTION = 0xFF


class Puppet:
    """puppet/puppet.c as HyperCrypt's guest: a kernel that does whatever a test says."""

    def __init__(self, machine, driver):
        self.machine = machine
        self.hypervisor = driver.hypervisor
        machine.channel.settimeout(DEFAULT_TIMEOUT)
        self._port = machine.channel.makefile("rb")
        self._answer()

    def _answer(self):
        return struct.unpack("<IQ", self._port.read(12))

    def tell(self, command, a=0, b=0, c=0):
        self.machine.channel.sendall(struct.pack("<4I", ord(command), a, b, c), socket.MSG_NOSIGNAL)

    def exception(self, *command):
        """The vector that a command raises, or None."""
        self.tell(*command)
        vector, _ = self._answer()
        return None if vector == NO_EXCEPTION else vector

    def ask(self, *command):
        self.tell(*command)
        vector, value = self._answer()
        assert vector == NO_EXCEPTION
        return value

    def write(self, address, data):
        for offset, (word,) in enumerate(struct.iter_unpack("<I", data + bytes(-len(data) % 4))):
            self.ask("f", address + 4 * offset, 1, word)

    def pci(self, slot, offset):
        self.ask("o", 0xCF8, 1 << 31 | slot << 11 | offset, 4)
        return self.ask("i", 0xCFC)


@pytest.fixture(scope="session")
def puppet_kernel(tmp_path_factory):
    folder = "../tests/payload/hypercrypt/puppet"
    header = bytearray(1024)
    header[0x1F1] = 1
    header[0x201:0x208] = b"\x6aHdrS\x0f\x02"
    struct.pack_into("<QI", header, 0x258, MIB, MIB)
    path = tmp_path_factory.mktemp("a folder, oddly named") / "bzImage"
    built = native.make("hypercrypt-puppet", f"{folder}/Makefile", [folder])
    path.write_bytes(header + (built / "puppet.bin").read_bytes())
    return path


@pytest.fixture
def switch_on(puppet_kernel, tmp_path):
    """Gives a machine on which HyperCrypt is about to start the puppet, and its driver."""
    with ExitStack() as machines:

        def start(mutant=None, hardware=None, equip=lambda config: config, **settings):
            driver = HyperCrypt(
                HyperCryptSettings(**{"window": 256, "drain": 0} | settings), mutant
            )
            usual = {"kernel": puppet_kernel, "memory": 192 * MIB, "cpus": 1}
            directory = tmp_path / f"machine-{len(list(tmp_path.glob('machine-*')))}"
            config = MachineConfig(
                log_dir=directory, initrd=puppet_kernel, **usual | (hardware or {})
            )
            machines.close()
            return machines.enter_context(QemuMachine(driver.equip(equip(config)))), driver

        yield start


@pytest.fixture
def boot(switch_on):
    """Starts a puppet, and ends the one before it."""

    def start(mutant=None, hardware=None, password="", **settings):
        machine, driver = switch_on(mutant, hardware, **settings)
        driver.start(machine, password)
        return Puppet(machine, driver)

    return start

from contextlib import contextmanager
from pathlib import Path

import pytest

from coldbench.analysis.scan import scan
from coldbench.defences.none import NoDefence
from coldbench.defences.vbe import marking
from coldbench.defences.victim import boot_linux
from coldbench.emu.cache import cached
from coldbench.emu.guest import GuestFile, GuestSpec
from coldbench.emu.machine import Disk
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.secrets import Secret
from coldbench.sizes import MIB
from coldbench.toolchain import native

# In the order of probe.c.
PLACES = {
    "user": ["stack", "heap", "anonymous", "data", "copied-on-write", "shared", "thread-stack"],
    "asked": ["volatile-mapping"],
    "registers": ["general-registers", "vector-registers"],
    "ipc": ["pipe", "stream", "datagram", "tcp", "tmpfs"],
    "tty": ["terminal"],
    "keys": ["keyring"],
}


def probe_program():
    source, headers = Path(__file__).with_name("probe.c"), native.ROOT / "emu/guest/programs"

    def recipe(build):
        flags = ["-static", "-O1", "-s", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE"]
        build.run("gcc", *flags, "-I", headers, source, "-o", build.out / "probe")

    return cached("vbe-probe", [source, headers / "common.h"], recipe) / "probe"


def values(seed):
    for index, name in enumerate(name for group in PLACES.values() for name in group):
        state, value = seed * 100 + index, bytearray()
        for _ in range(32):
            state = (state * 0x5851F42D4C957F2D + 0x14057B7EF767814F) % 2**64
            value.append(state >> 56)
        yield Secret(bytes(value), name)


class Equipment(NoDefence):
    """Adds the probe as `plain` and `marked`, and a spare disk, /dev/vdc."""

    def guest_spec(self, scenario):
        names = ("plain", "marked")
        files = (GuestFile(f"/usr/local/bin/{n}", probe_program(), executable=True) for n in names)
        return GuestSpec(files=tuple(files))

    def hardware(self):
        with self.disk.open("wb") as file:
            file.truncate(96 * MIB)
        return {"disks": (Disk(self.disk),)}

    def install(self, victim):
        victim.guest.run("mkdir /dev/pts && mount -t devpts pts /dev/pts")
        marking.mark(victim.guest, ["/usr/local/bin/marked"])


class Lab:
    def __init__(self, victim, driver, disk):
        self.victim, self.guest, self.driver, self.disk = victim, victim.guest, driver, disk

    @staticmethod
    def places(*groups):
        return {name for group in groups or PLACES for name in PLACES[group]}

    def output(self, command):
        return self.guest.run(command).output.strip()

    def found(self, file, *seeds):
        """For each seed, the places whose value is in a file."""
        leaked = {
            bytes.fromhex(each.hex)
            for each in scan(file, [v for s in seeds for v in values(s)], raw=True).secrets
            if each.leaked
        }
        return [{v.name for v in values(seed) if v.value in leaked} for seed in seeds]

    def found_in_ram(self, *seeds):
        ram = self.victim.machine.dump(self.victim.directory)[0].path
        try:
            return self.found(ram, *seeds)
        finally:
            ram.unlink()


@pytest.fixture(scope="session")
def start_lab(tmp_path_factory):
    @contextmanager
    def start(cpus=1, **settings):
        fields = {"memory": "256M", "cpus": cpus, "seed": 1, "settings": settings}
        plan = resolve(Scenario(defence="vbe", attack="cold-boot", **fields))
        folder = tmp_path_factory.mktemp("vbe")
        driver, equipment = plan.new_stack().linux[0], Equipment(NoDefence.settings_type())
        equipment.disk = folder / "spare.img"
        with boot_linux([driver, equipment], plan.scenario, plan.attack, folder) as victim:
            yield Lab(victim, driver, equipment.disk)

    return start

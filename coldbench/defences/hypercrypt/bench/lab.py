"""A guest under HyperCrypt, and what a piece of its work costs."""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from coldbench.defences.hypercrypt.driver import HyperCrypt
from coldbench.defences.hypercrypt.hypervisor import Hypervisor
from coldbench.defences.hypercrypt.settings import HyperCryptSettings
from coldbench.emu.guest import Guest, GuestImage, GuestSpec, prepare
from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.scenario import Scenario
from coldbench.secrets import standard_plant

PATIENCE = 1800.0
"""Seconds to wait for the guest. A small window makes it very slow."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    """Of the emulator's CPU time, which a busy host changes far less than the clock's."""
    faults: float
    encrypted: float

    def since(self, earlier: "Cost", times: int = 1) -> "Cost":
        """What each of `times` repetitions cost."""
        pairs = zip(vars(self).values(), vars(earlier).values(), strict=True)
        return Cost(*((now - then) / times for now, then in pairs))


def spent(hypervisor: Hypervisor) -> Cost:
    """Since the machine was switched on."""
    assert isinstance(hypervisor.machine, QemuMachine)
    used, status = psutil.Process(hypervisor.machine.emulator.pid).cpu_times(), hypervisor.status()
    return Cost(used.user + used.system, status.faults, status.encrypted)


class Lab(Guest):
    machine: QemuMachine

    def __init__(self, machine: QemuMachine, image: GuestImage, hypervisor: Hypervisor) -> None:
        super().__init__(machine, image)
        self.hypervisor = hypervisor

    def spent(self) -> Cost:
        return spent(self.hypervisor)

    def cost(self, command: str, times: int = 1) -> Cost:
        before = self.spent()
        self.run(command, timeout=PATIENCE)
        return self.spent().since(before, times)

    def pages_with(self, text: bytes) -> int:
        """How many pages of a cold-boot image hold a text."""
        with tempfile.TemporaryDirectory(dir=self.machine.config.log_dir) as folder:
            image = self.machine.dump(Path(folder))[0].path
            with image.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as ram:
                count = at = 0
                while (at := ram.find(text, at)) >= 0:
                    count, at = count + 1, at - at % PAGE_SIZE + PAGE_SIZE
        return count


@contextmanager
def booted(spec: GuestSpec, settings: dict[str, Any], **hardware: Any) -> Iterator[Lab]:
    """A running guest with a volume that is still closed, in a folder that goes with it."""
    driver = HyperCrypt(HyperCryptSettings(**settings))
    plant = standard_plant(Scenario(defence="hypercrypt", attack="cold-boot", seed=1))
    with tempfile.TemporaryDirectory(prefix="coldbench-") as folder:
        image = prepare(spec, plant, Path(folder), **{"cpus": 1} | hardware)
        image = replace(image, config=driver.equip(image.config))
        with QemuMachine(image.config) as machine:
            driver.start(machine)
            lab = Lab(machine, image, driver.hypervisor)
            lab.boot(timeout=PATIENCE)
            yield lab

"""The standard guest with room for experiments: a swap disk and a RAM disk."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coldbench.analysis.findings import SecretFinding
from coldbench.analysis.scan import scan
from coldbench.config.settings import Value
from coldbench.defences.linux import LinuxVictim
from coldbench.defences.none import NoDefence
from coldbench.defences.victim import boot_linux
from coldbench.emu.guest import GuestSpec
from coldbench.emu.machine import Disk
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.secrets import Secret
from coldbench.sizes import KIB, MIB

MEMORY = 256 * MIB
SWAP_DEVICE, RAM_DEVICE = "/dev/vdc", "/dev/ram0"
RAM_DISK_SIZE = 32 * MIB


class _SpareDisks(NoDefence):
    swap: Path

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        # A compressed image could hide a key from the search.
        ram_disk = f"brd rd_nr=1 rd_size={RAM_DISK_SIZE // KIB}"
        return GuestSpec(kernel_args=("hibernate=nocompress",), modules=(ram_disk,))

    def hardware(self) -> dict[str, Any]:
        with self.swap.open("wb") as file:
            file.truncate(MEMORY)
        return {"disks": (Disk(self.swap),)}


@contextmanager
def booted(defence: str, cpus: int = 2, **settings: Value) -> Iterator[LinuxVictim]:
    """A running guest with its secrets planted, in a folder that goes with it."""
    scenario = Scenario(
        defence=defence, attack="cold-boot", memory=MEMORY, cpus=cpus, seed=1, settings=settings
    )
    plan = resolve(scenario)
    drivers, spare = plan.new_stack().linux, _SpareDisks(NoDefence.settings_type())
    with tempfile.TemporaryDirectory(prefix="coldbench-") as folder:
        spare.swap = Path(folder, "swap.img")
        with boot_linux([*drivers, spare], plan.scenario, plan.attack, Path(folder)) as victim:
            yield victim


def search(files: Sequence[Path], secrets: Sequence[Secret]) -> list[SecretFinding]:
    return [found for file in files for found in scan(file, secrets, raw=True).secrets]


def search_memory(victim: LinuxVictim, secrets: Sequence[Secret]) -> list[SecretFinding]:
    """Take an image of RAM and video memory, search it, and delete it."""
    files = [image.path for image in victim.machine.dump(victim.directory)]
    findings = search(files, secrets)
    for file in files:
        file.unlink()
    return findings

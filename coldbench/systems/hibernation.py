"""The disk to which a Linux system hibernates. Nothing encrypts it."""

from collections.abc import Iterable
from dataclasses import replace
from string import ascii_lowercase

from coldbench.emu.guest import Guest
from coldbench.emu.machine import Disk, MachineConfig
from coldbench.scenario import Scenario
from coldbench.systems.steps import Look, Step, SwitchOff
from coldbench.systems.work import ending_of

_FILE = "hibernation.img"


def is_planned(scenario: Scenario, steps: Iterable[Step | Look]) -> bool:
    endings = [step.how for step in steps if isinstance(step, SwitchOff)]
    return "hibernate" in (*endings, ending_of(scenario))


def with_disk(config: MachineConfig) -> MachineConfig:
    with (path := config.log_dir / _FILE).open("wb") as disk:
        disk.truncate(config.memory)
    return replace(config, disks=(*config.disks, Disk(path)))


def device(guest: Guest) -> str:
    names = [disk.path.name for disk in guest.machine.config.disks]
    return f"/dev/vd{ascii_lowercase[names.index(_FILE)]}"


def prepare(guest: Guest) -> None:
    """Make the disk a swap device, and the one that Linux hibernates to."""
    swap = device(guest)
    turn_on = f"grep -q '^{swap} ' /proc/swaps || {{ mkswap {swap} && swapon {swap}; }}"
    guest.run(f"set -e; {turn_on}; echo {swap} > /sys/power/resume", stage="preparing to hibernate")

"""A Linux system as a victim: it calls its defences' hooks at each step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coldbench import progress
from coldbench.attacks.base import Attack, Exposure
from coldbench.emu.guest import Guest
from coldbench.emu.machine import MachineConfig
from coldbench.emu.memory import Region
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.secrets import Secret
from coldbench.systems.small import SmallSystem
from coldbench.systems.steps import Sleep, Unlock
from coldbench.systems.victim import Victim

if TYPE_CHECKING:
    from coldbench.defences.linux import LinuxDefence


@contextmanager
def boot_linux(
    defences: Sequence[LinuxDefence], scenario: Scenario, attack: Attack, directory: Path
) -> Iterator[LinuxVictim]:
    """Boot one system with `defences`, the lowest first; take its default steps; arm them all."""
    if scenario.system != "small":
        raise InputError(f"this build cannot boot {scenario.system} yet")
    system, spec = SmallSystem(scenario), attack.guest_spec()
    hardware: dict[str, Any] = {}
    for defence in defences:
        spec += defence.guest_spec(scenario)
        for part, wanted in defence.hardware().items():
            if hardware.setdefault(part, wanted) != wanted:
                raise InputError(f"one machine cannot have {part} {hardware[part]} and {wanted}")

    def equip(config: MachineConfig) -> MachineConfig:
        return reduce(lambda made, defence: defence.equip(made), defences, attack.equip(config))

    with system.switch_on(spec, hardware, equip, directory) as guest:
        victim = LinuxVictim(defences, scenario, guest, system)
        for defence in defences:
            defence.before_boot(victim)
        guest.boot()
        for defence in defences:
            defence.install(victim)
        victim.take(*system.steps())
        for defence in defences:
            defence.arm(victim)
        if any(defence.rehearses for defence in defences):
            progress.stage("sleeping and unlocking once")
            victim.take(Sleep(), Unlock())
        yield victim


class LinuxVictim(Victim):
    """Hooks get this, for its `guest`, `machine`, `plant` and `scenario`."""

    def __init__(
        self,
        defences: Sequence[LinuxDefence],
        scenario: Scenario,
        guest: Guest,
        system: SmallSystem,
    ) -> None:
        super().__init__(guest.machine, guest.machine.config.log_dir, scenario.seed)
        self.scenario, self.guest, self.plant = scenario, guest, system.plant
        self._system = system
        self.volume = None if guest.image.spec.plain_key else guest.image.volume
        self._defences = defences
        self._locked: list[LinuxDefence] = []  # Those still to be unlocked; the first prompts.

    def work(self, *, heavy: bool) -> None:
        self.take(self._system.work(heavy=heavy))

    def open_volume(self) -> None:
        if not any(defence.open_volume(self) for defence in self._defences):
            self.guest.open_volume()

    def sleep(self) -> None:
        self._sleep(to_idle=False)

    def sleep_to_idle(self) -> None:
        self._sleep(to_idle=True)

    def _sleep(self, *, to_idle: bool) -> None:
        for defence in reversed(self._defences):
            defence.before_sleep(self)
        if to_idle:
            self.guest.sleep(to_idle=True)
        elif not any(defence.fall_asleep(self) for defence in self._defences):
            self.guest.sleep()
        self._locked = list(self._defences)
        for defence in self._defences:
            defence.after_sleep(self)

    def wake(self) -> None:
        if self.guest.asleep:
            self.guest.start_waking()
            self._locked[0].wait_for_prompt(self)

    def guess(self, password: str) -> bool:
        self.wake()
        if not self._locked:
            return True
        while self._locked:
            if self._locked[0].attempt(self, password) is False:
                return False
            self._next_prompt()
        self.guest.resumed()
        for defence in self._defences:
            defence.after_wake(self)
        return True

    def unlock(self) -> bool:
        return self.guess(self.plant.password)

    def resumes(self) -> bool:
        """The first defence that prompts decides."""
        self.wake()
        while self._locked:
            if (unlocked := self._locked[0].attempt(self, self.plant.password)) is not None:
                return unlocked
            self._next_prompt()
        return True

    def _next_prompt(self) -> None:
        del self._locked[0]
        if self._locked:
            self._locked[0].wait_for_prompt(self)

    def intact(self) -> bool:
        if lost := self.guest.losses():
            progress.stage(f"the owner lost {', '.join(lost)}")
        return not lost

    def exposure(self) -> Exposure:
        parts = [defence.exposure(self) for defence in self._defences]
        return Exposure(
            unencrypted=tuple(region for part in parts for region in part.unencrypted),
            places={name: place for part in parts for name, place in part.places.items()},
            disks=tuple(disk for part in parts for disk in part.disks),
            prompt=next((part.prompt for part in parts if part.prompt), None),
            facts={name: fact for part in parts for name, fact in part.facts.items()},
            forgery=tuple(piece for part in parts for piece in part.forgery),
        )

    def secrets(self) -> list[Secret]:
        own = [secret for defence in self._defences for secret in defence.secrets(self)]
        replaced = {secret.name for secret in own}
        return [s for s in super().secrets() if s.name not in replaced] + own

    def wiped(self) -> list[Region]:
        return [region for defence in self._defences for region in defence.wiped(self)]

    def binaries(self) -> list[Path]:
        return [file for defence in self._defences for file in defence.binaries()]

    def versions(self) -> dict[str, str]:
        versions = self.machine.versions() | self.guest.image.versions
        for defence in self._defences:
            versions |= defence.versions()
        return versions

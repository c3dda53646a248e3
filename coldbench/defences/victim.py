"""A Linux system as a victim: it calls its defences' hooks at each step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coldbench import progress
from coldbench.attacks.base import Attack, Exposure
from coldbench.emu.guest import Guest
from coldbench.emu.guest.shell import Job
from coldbench.emu.machine import MachineConfig
from coldbench.emu.memory import Region
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.secrets import Secret
from coldbench.systems import hibernation
from coldbench.systems.debian import DebianSystem
from coldbench.systems.small import SmallSystem
from coldbench.systems.steps import Ending, Sleep, Unlock
from coldbench.systems.victim import Victim

if TYPE_CHECKING:
    from coldbench.defences.linux import LinuxDefence
    from coldbench.following.machine import MachineLedger

_SYSTEMS = {"small": SmallSystem, "debian-13": DebianSystem}


@contextmanager
def boot_linux(
    defences: Sequence[LinuxDefence], scenario: Scenario, attack: Attack, directory: Path
) -> Iterator[LinuxVictim]:
    """Boot one system with `defences`, the lowest first; take its default steps; arm them all."""
    system, spec = _SYSTEMS[scenario.system](scenario), attack.guest_spec()
    hardware: dict[str, Any] = {}
    for defence in defences:
        spec += defence.guest_spec(scenario)
        for part, wanted in defence.hardware().items():
            if hardware.setdefault(part, wanted) != wanted:
                raise InputError(f"one machine cannot have {part} {hardware[part]} and {wanted}")

    def equip(config: MachineConfig) -> MachineConfig:
        made = reduce(lambda made, defence: defence.equip(made), defences, attack.equip(config))
        if made.kernel != config.kernel or any(defence.boots_cold for defence in defences):
            made = replace(made, snapshot=None)
        made = ledger.follower.equip(made) if ledger else made
        steps = (s for d in defences for s in (*d.steps(scenario), *d.last_steps(scenario)))
        return hibernation.with_disk(made) if hibernation.is_planned(scenario, steps) else made

    with (
        _ledger(defences, scenario, attack) as ledger,
        system.switch_on(spec, hardware, equip, directory) as guest,
    ):
        victim = LinuxVictim(defences, scenario, guest, system)
        victim.ledger = ledger
        victim.start_up()
        if any(defence.rehearses for defence in defences):
            progress.stage("sleeping and unlocking once")
            victim.take(Sleep(), Unlock())
        yield victim


@contextmanager
def _ledger(
    defences: Sequence[LinuxDefence], scenario: Scenario, attack: Attack
) -> Iterator[MachineLedger | None]:
    if not scenario.follow:
        yield None
        return
    from coldbench.following.machine import following  # Brings in NumPy.

    promises: dict[str, frozenset[object]] = defaultdict(frozenset)
    for claim in (claim for each in defences for claim in each.claims(scenario, attack)):
        promises[claim.name] |= {(claim.look, claim.expected)}
    with following(scenario, promises) as ledger:
        yield ledger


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
        self._hibernating: Job | None = None
        self._rebooting = False

    def start_up(self) -> None:
        """From power-on until the secrets are planted and every defence is armed."""
        for defence in self._defences:
            defence.before_boot(self)
        self.guest.boot()
        for defence in self._defences:
            defence.install(self)
        if self.ledger and not self.ledger.started:
            payloads = [(file, d.derived) for d in self._defences for file in d.binaries()]
            self.ledger.start(self.guest, payloads)
            self._foresee()
            self.ledger.know(secret for step in self._system.steps() for secret in step.plants)
        self.take(*self._system.steps())
        for defence in self._defences:
            defence.arm(self)

    def _foresee(self) -> None:
        if self.ledger:
            self.ledger.know(s for defence in self._defences for s in defence.foreseen(self))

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
        self._foresee()

    def switch_off(self, how: Ending) -> None:
        self._rebooting = how == "reboot"
        if how == "power-cut":
            self.machine.hold_off()
            return
        if how == "hibernate":
            hibernation.prepare(self.guest)
            for defence in reversed(self._defences):
                defence.before_sleep(self)
        job = self.guest.switch_off(self._system.switch_off_command(how), stage=how)
        self._hibernating = job if how == "hibernate" else None

    def _switch_on(self) -> None:
        """The owner gets the same session after hibernation, and else starts a new one."""
        job, self._hibernating, self._locked = self._hibernating, None, []
        if self.ledger and not self._rebooting:
            self.ledger.blank(self.machine)
        self.guest.switch_on(keep_ram=self._rebooting)
        if not job:
            self.start_up()
            return
        self._system.restore_session(self.guest)
        self.guest.collect(job)
        for defence in self._defences:
            defence.after_wake(self)

    def wake(self) -> None:
        if self.machine.off:
            self._switch_on()
        elif self.guest.asleep:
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
        disks = [disk for part in parts for disk in part.disks]
        if self.machine.off:
            disks += [disk.path for disk in self.machine.config.disks if not disk.read_only]
        return Exposure(
            unencrypted=tuple(region for part in parts for region in part.unencrypted),
            places={name: place for part in parts for name, place in part.places.items()},
            disks=tuple(dict.fromkeys(disks)),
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

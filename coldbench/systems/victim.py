"""A victim: one booted system, with its defences in place and an owner who takes the steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from coldbench.attacks.base import Exposure, Target
from coldbench.emu.guest import Guest
from coldbench.emu.machine import Machine
from coldbench.emu.memory import Region
from coldbench.secrets import Secret
from coldbench.systems.steps import Look, Script, Step


class Victim(Target, ABC):
    """Unless a subclass says otherwise, it never sleeps and is never locked."""

    guest: Guest
    """The shell of a Linux system. A bare-metal victim has none."""
    volume: Path | None = None
    """The guest's LUKS volume, on which a recovered key can be proved."""

    def __init__(self, machine: Machine, directory: Path, seed: int) -> None:
        self.machine, self.directory, self.seed = machine, directory, seed
        self.script: Script = ()
        """The steps and looks that are still to come."""
        self._planted: list[Secret] = []

    def take(self, *steps: Step) -> None:
        for step in steps:
            step.take(self)
            self._planted += step.plants

    def looks(self) -> Iterator[Look]:
        """Take the script's steps, and stop at each look."""
        while self.script:
            step, *self.script = self.script
            if isinstance(step, Look):
                yield step
            else:
                self.take(step)

    def finish(self) -> None:
        """Take all the steps that are left, to the last look."""
        for _ in self.looks():
            pass

    def moment(self) -> AbstractContextManager[object]:
        """The capture is taken inside this."""
        return nullcontext()

    def secrets(self) -> list[Secret]:
        """Return this boot's secrets, or raise BrokenError. Called after each capture."""
        coming = (s for step in self.script if isinstance(step, Step) for s in step.plants)
        return [*self._planted, *coming]

    def wiped(self) -> list[Region]:
        """Return the regions that must read as zeros now."""
        return []

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Return the version or hash of each part that ran."""

    def exposure(self) -> Exposure:
        return Exposure()

    def sleep(self) -> None:
        raise self.machine.lacks("sleep state")

    def wake(self) -> None:
        pass

    def guess(self, password: str) -> bool:
        raise self.machine.lacks("password")

    def unlock(self) -> bool:
        return True

    def resumes(self) -> bool:
        return self.unlock()

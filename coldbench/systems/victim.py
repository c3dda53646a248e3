"""A victim: one booted system, with its defences in place and an owner who takes the steps."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from coldbench.attacks.base import Exposure, Target
from coldbench.emu.guest import Guest
from coldbench.emu.machine import Machine
from coldbench.emu.memory import Region
from coldbench.errors import BrokenError
from coldbench.secrets import Secret
from coldbench.systems.steps import Ending, Look, Script, Step

SCREENSHOT = "screen.png"
"""In a victim's folder."""

if TYPE_CHECKING:
    from coldbench.following.machine import MachineLedger

_PAUSE_SECONDS = 0.25


class Victim(Target, ABC):
    """Unless a subclass says otherwise, it never sleeps and is never locked."""

    guest: Guest
    """The shell of a Linux system. A bare-metal victim has none."""
    volume: Path | None = None
    """The guest's LUKS volume, on which a recovered key can be proved."""
    ledger: "MachineLedger | None" = None
    """With `--follow`, what the emulator has been told."""

    def __init__(self, machine: Machine, directory: Path, seed: int) -> None:
        self.machine, self.directory, self.seed = machine, directory, seed
        self.script: Script = ()
        """The steps and looks that are still to come."""
        self.own_work: Sequence[Step] = ()
        """What its defences would have the owner do in place of ordinary work."""
        self._planted: list[Secret] = []

    def take(self, *steps: Step) -> None:
        for step in steps:
            if self.ledger:
                self.ledger.know(step.plants)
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

    def finish(self, until: str | None = None) -> None:
        """Take the steps up to the look named `until`, or all that are left."""
        next((look for look in self.looks() if look.name == until), None)

    def work(self, *, heavy: bool) -> None:
        """Do one round of the owner's work. The attack strikes meanwhile, from another thread."""
        if not (self.intact() and self.unlock()):
            raise BrokenError(f"the owner cannot work; see {self.machine.console.log}")
        time.sleep(0 if heavy else _PAUSE_SECONDS)

    def secrets(self) -> list[Secret]:
        """Return this boot's secrets, or raise BrokenError. Called at each look."""
        coming = (s for step in self.script if isinstance(step, Step) for s in step.plants)
        return list(dict.fromkeys([*self._planted, *coming]))

    def wiped(self) -> list[Region]:
        return []

    def binaries(self) -> list[Path]:
        """Return ELF files with the symbols of code that it runs, for `trace`."""
        return []

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Return the version or hash of each part that ran."""

    def exposure(self) -> Exposure:
        return Exposure()

    def sleep(self) -> None:
        raise self.machine.lacks("sleep state")

    def sleep_to_idle(self) -> None:
        raise self.machine.lacks("suspend-to-idle")

    def switch_off(self, how: Ending) -> None:
        raise self.machine.lacks("soft power switch")

    def wake(self) -> None:
        pass

    def guess(self, password: str) -> bool:
        raise self.machine.lacks("password")

    def unlock(self) -> bool:
        return True

    def resumes(self) -> bool:
        return self.unlock()

"""What a system is: something that a machine boots, and that then takes commands and typing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from coldbench.emu.guest import Guest, GuestSpec
from coldbench.emu.machine import MachineConfig
from coldbench.scenario import Scenario
from coldbench.systems.steps import Ending, Step

Equip = Callable[[MachineConfig], MachineConfig]


class System(ABC):
    """One kind of Linux system, as a scenario asks for it."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario

    @abstractmethod
    def switch_on(
        self, spec: GuestSpec, hardware: Mapping[str, Any], equip: Equip, directory: Path
    ) -> AbstractContextManager[Guest]:
        """Start a machine with all that `spec` adds. `equip` has the last word on the machine."""

    @abstractmethod
    def steps(self) -> Sequence[Step]:
        """Return the default steps, which open the volume and plant the standard secrets."""

    @abstractmethod
    def work(self, *, heavy: bool) -> Step:
        """Return one round of the work that the owner does under every defence alike."""

    @abstractmethod
    def switch_off_command(self, how: Ending) -> str:
        """Return the system's own command for any ending but a power cut."""

    @abstractmethod
    def restore_session(self, guest: Guest) -> None:
        """The machine was switched on after hibernation. Do what its owner must to resume."""

"""A defence that lives in the standard Linux guest is a set of hooks."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Literal

from coldbench.attacks.base import Attack, Exposure
from coldbench.defences.base import Defence
from coldbench.defences.victim import LinuxVictim, boot_linux
from coldbench.emu.guest import GuestSpec
from coldbench.emu.guest.image import MIN_MEMORY
from coldbench.emu.machine import MachineConfig
from coldbench.emu.memory import Region
from coldbench.scenario import Scenario
from coldbench.secrets import Secret
from coldbench.systems.bare import BareCipher, boot_bare
from coldbench.systems.victim import Victim

__all__ = ["VOLUME_KEY", "Layer", "LinuxDefence", "LinuxVictim"]

Layer = Literal["firmware", "kernel", "volume", "programs"]
"""From the lowest. In a stack a lower part is armed first, sleeps last, and prompts first."""

VOLUME_KEY = "the volume's key"
"""What a defence `takes` if it opens or locks the volume in a way of its own."""


class LinuxDefence(Defence):
    """The hooks, in the order in which they are called. Each does nothing unless overridden."""

    min_memory = MIN_MEMORY
    alone: ClassVar[str | None] = None
    layer: ClassVar[Layer] = "programs"
    takes: ClassVar[Collection[str]] = ()
    """What it needs for itself. Two defences that take the same thing make no stack."""
    rehearses: ClassVar[bool] = False
    """Whether the machine must sleep and be unlocked once, after every part has been armed."""
    unfollowable: ClassVar[str | None] = None
    """Why `--follow` cannot judge it, if it cannot."""
    derived: ClassVar[Sequence[str]] = ()
    """For following: the routines of its `binaries` that make its keys, written as `--derived`."""

    @property
    def boots_cold(self) -> bool:
        """Whether it acts, or draws a key, before the first command. A snapshot would skip that."""
        return type(self).before_boot is not LinuxDefence.before_boot

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        """Return what the defence adds to the guest. Build it here, as `self.mutant` says."""
        return GuestSpec()

    def hardware(self) -> dict[str, Any]:
        """Return the fields of `MachineConfig` to change, such as `keyboard`."""
        return {}

    def equip(self, config: MachineConfig) -> MachineConfig:
        """Change what the machine boots, for a defence that runs beneath Linux."""
        return config

    def before_boot(self, victim: LinuxVictim) -> None:
        """The machine has just been switched on."""

    def install(self, victim: LinuxVictim) -> None:
        """The guest has booted, and holds no secret yet."""

    def foreseen(self, victim: LinuxVictim) -> list[Secret]:
        """For following: return those of its own secrets whose values are known by now.

        This is called once more after each sleep. Each is marked wherever it then appears.
        """
        return []

    def open_volume(self, victim: LinuxVictim) -> bool:
        """Open the volume in a way of your own and return True, or leave that to cryptsetup."""
        return False

    def arm(self, victim: LinuxVictim) -> None:
        """The volume is open and the secrets are planted."""

    def before_sleep(self, victim: LinuxVictim) -> None:
        """The guest is about to sleep, in S3 or in suspend-to-idle, or to hibernate."""

    def fall_asleep(self, victim: LinuxVictim) -> bool:
        """Bring the machine to S3 in a way of your own and return True, or leave that to Linux."""
        return False

    def after_sleep(self, victim: LinuxVictim) -> None:
        """The machine sleeps. Read now what `secrets` needs: the attack may destroy it."""

    def exposure(self, victim: LinuxVictim) -> Exposure:
        """Return what is public about the defence."""
        return Exposure()

    def wiped(self, victim: LinuxVictim) -> list[Region]:
        """Return the regions that must read as zeros now."""
        return []

    def secrets(self, victim: LinuxVictim) -> list[Secret]:
        """Return the defence's own secrets; one with a standard secret's name replaces it.

        Confirm each, such as by decrypting a known page, and raise BrokenError if that fails.
        Values that share a name are forms of one secret, which leaks with any of them.
        """
        return []

    def wait_for_prompt(self, victim: LinuxVictim) -> None:
        """The machine has been woken. Return once the defence takes a password."""

    def attempt(self, victim: LinuxVictim, password: str) -> bool | None:
        """Type a password at the prompt, and return whether it unlocked; None with no prompt."""
        return None

    def after_wake(self, victim: LinuxVictim) -> None:
        """The guest takes commands again."""

    def binaries(self) -> list[Path]:
        """Return ELF files with the symbols of code that runs outside Linux, for `trace`."""
        return []

    def versions(self) -> dict[str, str]:
        """Return the version or hash of each part of the defence."""
        return {}

    def bare_cipher(self, scenario: Scenario) -> BareCipher:
        """In place of all other hooks, for a defence whose `machines` name a bare-metal one."""
        raise NotImplementedError

    def boot(
        self, scenario: Scenario, attack: Attack, directory: Path
    ) -> AbstractContextManager[Victim]:
        if scenario.bare_metal:
            return boot_bare(self.bare_cipher(scenario), scenario, attack, directory)
        return boot_linux([self], scenario, attack, directory)

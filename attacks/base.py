"""What an attack is: it acts on a target and returns a capture. It knows no secret."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from pathlib import Path
from typing import ClassVar, Literal, Protocol

from coldbench.config.registry import Registry
from coldbench.config.settings import Settings
from coldbench.emu.guest import GuestSpec
from coldbench.emu.machine import Machine, MachineConfig
from coldbench.emu.memory import MemoryImage, Range, Region

State = Literal["awake", "asleep", "s2idle", "off"]
"""`asleep` is ACPI's S3. In `s2idle`, suspend-to-idle, Linux is frozen but the CPUs keep power.
`off` is the instant after a shutdown, a reboot's reset, hibernation or a power cut."""

Route = Literal["chips", "device", "reboot"]
"""How an attack reaches memory: at the chips, past every protection; as a PCI device, which an
IOMMU can stop; or by code of its own after a reset."""


class Ability(Flag):
    """What an attack can do. A defence's claims speak of this, and never of an attack's class."""

    READ_RAM = auto()
    """Take all of RAM, so that the attack makes sense against any defence."""
    WRITE_RAM = auto()
    """Change RAM, and let the owner go on with it."""
    HEAR_BUS = auto()
    """Record what crosses the TPM's bus or the DRAM's."""
    TYPE = auto()
    """Use the keyboard and the power switch."""
    PATCH_CODE = auto()
    """Rewrite the defence's code, and let it run, before the capture."""
    READ_DECRYPTED = auto()
    """Have the memory controller decrypt what it reads."""
    DROP_CACHES = auto()
    """Cut the power while the caches hold stores that DRAM has not seen."""


_ATTACKERS = {
    "chips": "an attacker at the machine who",
    "device": "a device that",
    "reboot": "code after a reset that",
}
_DEEDS = {
    Ability.READ_RAM: "reads RAM",
    Ability.WRITE_RAM: "changes RAM",
    Ability.HEAR_BUS: "listens to a bus",
    Ability.TYPE: "types and cuts the power",
    Ability.PATCH_CODE: "patches the defence's code",
    Ability.READ_DECRYPTED: "has the memory controller decrypt it",
    Ability.DROP_CACHES: "cuts the power before the caches write back",
}


@dataclass(frozen=True)
class PowerLoss:
    """What becomes of the RAM image before the attacker can read it."""

    fraction: float
    """The share of charged bits that fall to the ground state."""
    reverse: float
    """The share of discharged bits that flip the other way."""
    ground: Literal["stripes", "zeros", "ones"]
    stripe: int
    scrambled: bool


@dataclass(frozen=True)
class Capture:
    """All that the attacker walks away with. Every image is searched, whole."""

    images: tuple[MemoryImage, ...]
    """RAM first if it was taken; then video memory, disks, registers or a bus transcript."""
    overwritten: tuple[Range, ...] = ()
    """What the attack itself destroyed before it could read it."""
    notes: tuple[str, ...] = ()
    loss: PowerLoss | None = None
    """Claims are judged on the whole images; what survives this loss is reported beside them."""


@dataclass(frozen=True)
class Exposure:
    """What anyone can know of a defence from its binary, as data for attacks."""

    unencrypted: tuple[Region, ...] = ()
    places: Mapping[str, Region] = field(default_factory=dict)
    """Things to aim at, such as the header, the loader or the waking vector."""
    disks: tuple[Path, ...] = ()
    """The images of disks that memory is written to, such as swap; when off, all that can be."""
    prompt: str | None = None
    facts: Mapping[str, bytes | str | int] = field(default_factory=dict)
    """Anything else that is public, such as a public key or the fail threshold."""
    forgery: tuple[tuple[int, bytes], ...] = ()
    """Addresses and bytes: the best image of another OS that public facts are enough to make."""


class Target(Protocol):
    """A machine in the attacked state, and its owner, who goes on using it when asked."""

    machine: Machine
    directory: Path
    """Where the attack writes its files."""
    seed: int

    def exposure(self) -> Exposure:
        """Return what is public about the defence."""

    def wiped(self) -> list[Region]:
        """Return the regions that must read as zeros now."""

    def sleep(self) -> None:
        """The owner puts the running machine to sleep."""

    def wake(self) -> None:
        """Wake the machine if it sleeps, as far as it goes with nothing typed."""

    def guess(self, password: str) -> bool:
        """Wake the machine and type the attacker's password. Return whether it unlocked."""

    def unlock(self) -> bool:
        """The owner wakes the machine and types the right password. Return whether it unlocked."""

    def resumes(self) -> bool:
        """As `unlock`, but do not wait for the guest: after tampering, it may never answer."""

    def intact(self) -> bool:
        """Return whether the running guest still holds the owner's data, unchanged."""


class Attack:
    """Subclass this, and name the subclass in the entry points `coldbench.attacks`."""

    summary: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings
    can: Ability = Ability(0)
    """Set it in `__init__` if it depends on the settings."""
    route: ClassVar[Route] = "chips"
    checks: ClassVar[Collection[str]] = ()
    """The names of the checks that `check` can try."""
    facts: Collection[str] = ()
    """What it cannot work without, of `Exposure.facts`. It is refused against other defences."""
    needs: ClassVar[str] = "the defence makes no claim about this attack"
    """Why a defence with no claims about this attack is refused."""
    states: ClassVar[tuple[State, ...]] = ("awake", "asleep", "s2idle")
    machines: ClassVar[tuple[str, ...]] = ("qemu",)
    disturbs: ClassVar[bool] = False
    """Whether it ruins the machine, so that each look, and the owner's recovery, needs a boot."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def repeats(self) -> bool:
        """Whether it only reads, so that one boot can serve for every look."""
        return Ability.READ_RAM in self.can and not (
            self.disturbs or Ability.PATCH_CODE in self.can
        )

    @property
    def reach(self) -> str:
        """Whom a verdict of `protected` is against, in words."""
        deeds = " and ".join(_DEEDS[each] for each in self.can) or "does nothing"
        return f"{_ATTACKERS[self.route]} only {deeds}"

    def guest_spec(self) -> GuestSpec:
        """Return what the attack needs in a Linux guest, such as packages."""
        return GuestSpec()

    def equip(self, config: MachineConfig) -> MachineConfig:
        """Add what the attack needs to the machine, such as a device or a tap."""
        return config

    def prepare(self, target: Target) -> None:
        """Do what must come before a capture, while the machine still runs."""

    def capture(self, target: Target) -> Capture:
        """Attack the target. Called at each look at which the defence makes a claim.

        For an attack that reads RAM, an awake machine is paused during this.
        """
        raise NotImplementedError

    def reaches(self, target: Target, address: int) -> bool:
        """Whether a strike at this instant would get what the paused machine's RAM holds there.

        What `capture` leaves out is out of reach at every instant. What it overwrites is not.
        """
        return True

    def check(self, name: str, target: Target) -> bool:
        """Try to break the named check, on a boot of its own. Return whether it held."""
        raise NotImplementedError

    def obstacle(self, state: State) -> str | None:
        """Name the part of the machine, if any, that stops this attack whatever the defence."""
        return None

    def for_controls(self) -> Settings:
        """Return these settings, less any obstacle and all that needs a defence's `facts`."""
        return self.settings

    def emulated(self) -> tuple[str, ...]:
        """Say what of this attack is a model rather than the real thing."""
        return ()


ATTACKS: Registry[Attack] = Registry("attack", Attack, first=("cold-boot", "dma", "warm-reboot"))

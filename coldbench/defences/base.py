"""What a defence's driver is: it makes claims, and boots a victim on which they are tried.

A defence inside a Linux guest subclasses `LinuxDefence`, which supplies the victim. One with a
bare-metal guest of its own subclasses `Defence` and `Victim`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from coldbench.attacks.base import Attack, State
from coldbench.config.registry import Registry
from coldbench.config.settings import Settings, Value
from coldbench.records.run import Expected
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD
from coldbench.systems.steps import Script, Step
from coldbench.systems.victim import Victim
from coldbench.systems.work import ending_of

if TYPE_CHECKING:
    from coldbench.analysis.prove.spec import Proof

WIPED = "stacks and scratch read as zeros"
"""The check on `Victim.wiped`, made at a look."""


@dataclass(frozen=True)
class Claim:
    """What should become of one secret at one look.

    Its control, which must leak the secret, is the first of these that there is: its `mutant`; an
    earlier look at which the defence claims that the secret leaks; the defence switched off.
    """

    name: str
    expected: Expected
    mutant: str | None = None
    look: str | None = None
    """By default the last one."""


@dataclass(frozen=True)
class CheckClaim:
    """Whether a check should hold: `WIPED`, or one of an attack's `checks`."""

    name: str
    expected: bool
    mutant: str | None = None
    """The control that must fail it. A check that is expected to hold proves nothing without."""
    look: str | None = None
    """By default the last one."""


Claims = list[Claim | CheckClaim]


def standard_claims(protected: Iterable[str] = (), no_promise: Iterable[str] = ()) -> Claims:
    """Claim that these standard secrets are protected, or may go either way; the others leak."""
    expected: dict[str, Expected] = dict.fromkeys(no_promise, "no promise")
    expected.update(dict.fromkeys(protected, "protected"))
    return [Claim(name, expected.get(name, "leaked")) for name in STANDARD]


def unclaimed(scenario: Scenario) -> Claims:
    """What becomes of the standard secrets with no defence.

    They leak, but a system that ends by itself may happen to overwrite any of them.
    """
    by_chance = scenario.state == "off" and ending_of(scenario) != "power-cut"
    return standard_claims(no_promise=STANDARD if by_chance else ())


class Defence(ABC):
    """Subclass this, and name the subclass in the entry points `coldbench.defences`.

    Each boot gets an instance of its own, so a driver may keep what it learns in attributes.
    """

    summary: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings
    states: tuple[State, ...] = ("asleep", "awake")
    """The first is the one that the defence is made for, and the default.

    Add "s2idle" or "off" once `claims` says what happens in it.
    """
    machines: tuple[str, ...] = ("qemu",)
    systems: tuple[str, ...] = ("small",)
    """The systems that it runs on. The first is the default."""
    firmwares: tuple[str, ...] = ("bios", "uefi")
    """Likewise. The small system boots only from the BIOS."""
    min_memory: int = 0
    """Unless the scenario is `bare_metal`, whose victim fits any machine."""
    mutants: ClassVar[tuple[str, ...]] = ()
    """Deliberately broken builds: the controls, and what `--set mutant=NAME` can choose."""
    off: ClassVar[Mapping[str, Value]] = {}
    """Settings that switch it off, for a defence whose control cannot be the guest of `none`."""
    facts: ClassVar[Collection[str]] = ()
    """What it gives in `Exposure.facts`, of what an attack cannot work without."""
    alone: ClassVar[str | None] = "it boots a system of its own"
    """Why it cannot be part of a stack, if it cannot."""
    files: ClassVar[tuple[Path, ...]] = ()
    """For a defence file: that file, and then every host file that it names."""
    tops: ClassVar[tuple[Path, ...]] = ()
    """The folders to which its paths climb with `..`. A copy must keep them, to mean the same."""
    image: ClassVar[Path | None] = None
    """The disk image that a defence file names. It is the default of `Scenario.image`."""
    knows_the_owner: ClassVar[bool] = True
    """Whether its victim can do an owner's work, and check that the owner gets the data back."""
    supplied: ClassVar[Mapping[str, Path]] = {}
    """The files that hold secrets of the user's, by name. `Scenario.supplied` gets their bytes."""
    breaks: ClassVar[Sequence[tuple[str, Mapping[str, Value]]]] = ()
    """Attacks, with their settings, that are known to beat it. The default matrix runs them too."""
    paper: ClassVar[str | None] = None
    """Its paper's claims for reports, as "module:name" of a `Paper`."""
    benchmark: ClassVar[str | None] = None
    """Its topic in `coldbench bench`, as the name of a module with a function `measure`."""

    def __init__(self, settings: Settings, mutant: str | None = None) -> None:
        self.settings = settings
        self.mutant = mutant

    @abstractmethod
    def claims(self, scenario: Scenario, attack: Attack) -> Claims:
        """Say what should happen, given `attack.can` and `attack.route`.

        With no claims the pair makes no sense, and is refused. Raise InputError to refuse it with
        a reason of your own. Ignore `self.mutant`: a mutant makes the same claims, and is caught
        by failing them.
        """

    @abstractmethod
    def boot(
        self, scenario: Scenario, attack: Attack, directory: Path
    ) -> AbstractContextManager[Victim]:
        """Start a machine equipped for `attack`, with its files in `directory`."""

    def steps(self, scenario: Scenario) -> Script:
        """Return what the owner does with the armed machine, before it is brought to its state.

        This and `last_steps` are called for planning too, so they must build and start nothing.
        """
        return ()

    def last_steps(self, scenario: Scenario) -> Script:
        """Return what follows once the machine is in the scenario's state.

        Unless all the steps end with a look, one that is named after the state is added.
        """
        return ()

    def work(self, scenario: Scenario) -> Sequence[Step]:
        """Return steps that the owner repeats at an awake look, in place of ordinary work."""
        return ()

    @classmethod  # noqa: B027
    def build(cls) -> None:
        """Build now what a run with default settings would build on first use."""

    @classmethod
    def proofs(cls) -> Sequence[Proof]:
        """Say what `coldbench prove` should show. Import them in here: they need angr."""
        return ()

    def flaw(self, mutant: str) -> str | None:
        """Say in a sentence what one of `mutants` does wrong. Reports show it beside a control."""
        return None

    def emulated(self) -> tuple[str, ...]:
        """Say which hardware that the defence relies on is a model of ours."""
        return ()


DEFENCES: Registry[Defence] = Registry("defence", Defence, first=("none", "hypnoguard", "tresor"))

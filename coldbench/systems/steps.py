"""Steps, which the owner takes, and looks, at which the attack strikes between them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from coldbench import progress
from coldbench.attacks.base import State
from coldbench.emu.machine import DEFAULT_TIMEOUT
from coldbench.errors import BrokenError, InputError
from coldbench.secrets import Secret

if TYPE_CHECKING:
    from coldbench.systems.victim import Victim

Ending = Literal["shutdown", "reboot", "hibernate", "power-cut"]
"""The ways in which a machine goes off."""


@dataclass(frozen=True)
class Look:
    """A named point among the steps. The attack takes a capture there if a claim names it."""

    name: str


@dataclass(frozen=True)
class Step(ABC):
    """Something that the owner does."""

    _: KW_ONLY
    plants: Sequence[Secret] = ()
    """The secrets that this brings into the machine. Every look of the boot searches for them."""

    leads_to: ClassVar[State | None] = None

    @abstractmethod
    def take(self, victim: Victim) -> None: ...


Script = Sequence[Step | Look]


@dataclass(frozen=True)
class Command(Step):
    """Run a shell command in the guest, under `set -e`. It must neither hold nor print a secret.

    With `typed`, pairs of a prompt and its answer, it runs on the console, and the owner types.
    """

    command: str
    typed: Sequence[tuple[str, str]] = field(default=(), repr=False)
    timeout: float = DEFAULT_TIMEOUT
    stage: str | None = None
    """Names it in an error; by default the command does."""

    def take(self, victim: Victim) -> None:
        # A line that fails midway must not pass for a step that was taken.
        script, stage = f"set -e\n{self.command}", self.stage or f"running `{self.command}`"
        if self.typed:
            victim.guest.console(script, self.typed, stage=stage, timeout=self.timeout)
        else:
            victim.guest.run(script, stage=stage, timeout=self.timeout)


@dataclass(frozen=True)
class Sleep(Step):
    """Put the machine to sleep."""

    leads_to = "asleep"

    def take(self, victim: Victim) -> None:
        victim.sleep()


@dataclass(frozen=True)
class SleepToIdle(Step):
    """Put the machine into suspend-to-idle, the only sleep of many laptops."""

    leads_to = "s2idle"

    def take(self, victim: Victim) -> None:
        victim.sleep_to_idle()


@dataclass(frozen=True)
class SwitchOff(Step):
    """End the session. The machine is held as the power goes, or as a reboot resets it."""

    how: Ending = "shutdown"

    leads_to = "off"

    def take(self, victim: Victim) -> None:
        progress.stage(f"switching off by {self.how}")
        victim.switch_off(self.how)


@dataclass(frozen=True)
class Wake(Step):
    """Wake the machine as far as it goes with nothing typed. It still counts as asleep."""

    def take(self, victim: Victim) -> None:
        victim.wake()


@dataclass(frozen=True)
class Unlock(Step):
    """Wake the machine or switch it on, and give the right password at each prompt."""

    leads_to = "awake"

    def take(self, victim: Victim) -> None:
        if not victim.unlock():
            raise BrokenError(f"the password did not unlock; see {victim.machine.console.log}")


@dataclass(frozen=True)
class Do(Step):
    """Any other step, as a function of the victim."""

    what: str
    action: Callable[[Any], object]

    def take(self, victim: Victim) -> None:
        progress.stage(self.what)
        self.action(victim)


def states_at_looks(script: Iterable[Step | Look]) -> dict[str, State]:
    """The machine's state at each look, in order."""
    state: State = "awake"
    looks: dict[str, State] = {}
    for step in script:
        if isinstance(step, Step):
            if state == "off" and step.leads_to != "awake":
                raise InputError(
                    "only a look can follow once the machine is off, or switching it on"
                )
            state = step.leads_to or state
        elif step.name in looks:
            raise InputError(f"two looks are named {step.name!r}")
        else:
            looks[step.name] = state
    return looks


def leading_to(state: State, script: Script, ending: Ending = "shutdown") -> Script:
    """The script, with last steps that bring the machine to `state` if it is not there."""
    reached = [step.leads_to for step in script if isinstance(step, Step) and step.leads_to]
    now = reached[-1] if reached else "awake"
    if now == state:
        return script
    waking = [] if now == "awake" else [Unlock()]
    last: dict[State, Script] = {
        "awake": [],
        "asleep": [Sleep()],
        "s2idle": [SleepToIdle()],
        "off": [SwitchOff(ending)],
    }
    return [*script, *waking, *last[state]]

"""The defences of one run, such as `hypnoguard+tresor`, and the rules for sharing a guest."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import get_args

from coldbench.attacks.base import Attack, State
from coldbench.defences.base import Defence
from coldbench.defences.linux import Layer, LinuxDefence
from coldbench.defences.victim import boot_linux
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.systems.steps import Look, Script, Step, leading_to
from coldbench.systems.victim import Victim
from coldbench.systems.work import ending_of


class Stack:
    """One defence or several, by name. The order in which a user names them changes nothing."""

    def __init__(self, parts: Mapping[str, Defence]) -> None:
        self.parts = {name: parts[name] for name in sorted(parts, key=lambda n: _rank(n, parts[n]))}
        self.linux = [part for part in self.parts.values() if isinstance(part, LinuxDefence)]
        lowest = next(iter(self.parts.values()))
        self.states = tuple(s for s in lowest.states if all(s in p.states for p in parts.values()))
        self.machines = lowest.machines if len(parts) == 1 else ("qemu",)
        self.systems = [s for s in lowest.systems if all(s in p.systems for p in parts.values())]
        self.firmwares = [
            f for f in lowest.firmwares if all(f in p.firmwares for p in parts.values())
        ]
        self.min_memory = max(part.min_memory for part in parts.values())
        self.knows_the_owner = lowest.knows_the_owner
        self.facts = {fact for part in parts.values() for fact in part.facts}

    def check(self) -> None:
        """Raise InputError if two parts cannot share a guest."""
        for pair in combinations(self.parts.items(), 2):
            (one, first), (other, second) = pair
            why = [f"{name}: {part.alone}" for name, part in pair if part.alone]
            if isinstance(first, LinuxDefence) and isinstance(second, LinuxDefence):
                why += [f"each takes {thing}" for thing in first.takes if thing in second.takes]
            if why:
                raise InputError(f"{one} and {other} cannot share one guest; {why[0]}")

    def script(self, scenario: Scenario, state: State) -> Script:
        """All steps and looks from the armed machine on. The last is a look."""
        parts = self.parts.values()
        steps = [step for part in parts for step in part.steps(scenario)]
        script = [
            *leading_to(state, steps, ending_of(scenario)),
            *(step for part in parts for step in part.last_steps(scenario)),
        ]
        return script if script and isinstance(script[-1], Look) else [*script, Look(state)]

    @contextmanager
    def boot(self, scenario: Scenario, attack: Attack, directory: Path) -> Iterator[Victim]:
        """Start the machine and arm every part. The victim's script is still to be followed."""
        lowest, *others = self.parts.values()
        with (
            boot_linux(self.linux, scenario, attack, directory)
            if others
            else lowest.boot(scenario, attack, directory)
        ) as victim:
            victim.script = self.script(scenario, scenario.state or self.states[0])
            victim.own_work = self.work(scenario)
            yield victim

    def work(self, scenario: Scenario) -> list[Step]:
        return [step for part in self.parts.values() for step in part.work(scenario)]

    def emulated(self) -> tuple[str, ...]:
        return tuple(line for part in self.parts.values() for line in part.emulated())


def _rank(name: str, part: Defence) -> tuple[int, str, str]:
    """By layer, and then by name. A file goes by its own name, which a run's copy of it keeps."""
    layer = get_args(Layer).index(part.layer) if isinstance(part, LinuxDefence) else -1
    return layer, Path(name).name, name

"""One run of a result set: what it is called, and the commands that repeat it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from coldbench.attacks.base import ATTACKS
from coldbench.config.settings import Value, flatten
from coldbench.defences.base import DEFENCES
from coldbench.defences.lookup import is_file, split
from coldbench.records.run import Run, Status
from coldbench.runner.plan import settings_types
from coldbench.scenario import Scenario
from coldbench.sizes import format_size

_DECAYING = "cold-boot"


@cache
def _defaults(defence: str, attack: str) -> dict[str, Value]:
    """A record may name any file as its defence, so only the installed ones are looked up."""
    parts = {part: DEFENCES[part] for part in split(defence) if part in DEFENCES}
    return flatten({owner: model() for owner, model in settings_types(parts, attack).items()})


def _assignments(values: Mapping[str, Value]) -> list[str]:
    return [f"{k}={str(v).lower() if isinstance(v, bool) else v}" for k, v in values.items()]


def set_options(settings: Mapping[str, Value]) -> list[str]:
    return [word for pair in _assignments(settings) for word in ("--set", pair)]


@dataclass(frozen=True)
class Entry:
    scenario: Scenario
    run: Run | None
    """None if a matrix names the run and has no record of it."""
    folder: Path
    root: Path
    """The folder that was read to find it."""
    directory: str
    """`folder`, from the first folder that was read."""
    varied: tuple[str, ...] = ()
    """The keys of `hardware` that tell this run from others."""

    @property
    def status(self) -> Status:
        return self.run.status if self.run else "invalid"

    @cached_property
    def defence(self) -> str:
        """A user's defence goes by its file's name."""
        parts = split(self.scenario.defence)
        return "+".join(Path(part).name if is_file(part) else part for part in parts)

    @property
    def hardware(self) -> dict[str, str]:
        s = self.scenario
        size = {"memory": format_size(s.memory), "cpus": str(s.cpus)}
        return {"machine": s.machine, "system": s.system, "firmware": s.firmware} | size

    @cached_property
    def chosen(self) -> dict[str, Value]:
        """The settings that are not at their defaults."""
        defaults = _defaults(self.scenario.defence, self.scenario.attack)
        return {k: v for k, v in self.scenario.settings.items() if defaults.get(k) != v}

    def has(self, settings: Mapping[str, Value]) -> bool:
        """Whether it has these settings, and no other that could change a verdict."""
        decay = ATTACKS[_DECAYING].settings_type.model_fields
        others = self.chosen.keys() - settings.keys()
        if self.scenario.attack == _DECAYING:
            others -= decay.keys()
        return not others and settings.items() <= self.scenario.settings.items()

    @property
    def variation(self) -> str:
        hardware = {key: self.hardware[key] for key in self.varied}
        return " ".join(_assignments({**self.chosen, **hardware}))

    @property
    def subject(self) -> str:
        """Its name without the attack."""
        return ", ".join(filter(None, (self.defence, self.scenario.state, self.variation)))

    @property
    def title(self) -> str:
        pair = f"{self.defence} against {self.scenario.attack}"
        return ", ".join(filter(None, (pair, self.scenario.state, self.variation)))

    @property
    def command(self) -> str:
        """Runs the scenario afresh, in the first folder that was read."""
        s = self.scenario
        copied = split(self.run.scenario.defence) if self.run else split(self.defence)
        folder = Path(self.directory if self.run else "")
        defence = "+".join(str(folder / part) if is_file(part) else part for part in copied)
        options = {"state": s.state, **self.hardware, "seed": s.seed}
        if s.system == "small":  # The default, with the only firmware that it has.
            del options["system"], options["firmware"]
        words = [word for k, v in options.items() if v is not None for word in (f"--{k}", str(v))]
        words += set_options(self.chosen)
        return shlex.join(["coldbench", "run", _operand(defence), _operand(s.attack), *words])

    @property
    def replay(self) -> str | None:
        """Runs it again and compares, in the first folder that was read."""
        return shlex.join(["coldbench", "replay", _operand(self.directory)]) if self.run else None


def _operand(word: str) -> str:
    return f"./{word}" if word.startswith("-") else word

"""One run of a result set: what it is called, and the commands that repeat it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from coldbench.attacks.base import ATTACKS
from coldbench.config.settings import Value, accepted, flatten
from coldbench.defences.base import DEFENCES
from coldbench.defences.lookup import is_file, split
from coldbench.records.run import Run, SecretResult, Status
from coldbench.records.words import Judged
from coldbench.runner.plan import settings_types
from coldbench.scenario import Scenario
from coldbench.sizes import format_size
from coldbench.sweeps.summary import Cell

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
    anchor: str = ""
    """Its place on a page."""

    @property
    def judged(self) -> Judged:
        return self.run or Cell.unfinished(self.scenario, self.directory)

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
        followed = {"follow": True} if self.scenario.follow else {}
        return " ".join(_assignments({**self.chosen, **hardware, **followed}))

    @property
    def rank(self) -> tuple[bool, str]:
        """Orders a defence's runs: those with default settings first, and then by state."""
        return bool(self.chosen or self.scenario.follow), self.scenario.state or ""

    @property
    def condition(self) -> str:
        """Its name without the defence and the attack."""
        return ", ".join(filter(None, (self.scenario.state, self.variation)))

    @property
    def subject(self) -> str:
        """Its name without the attack."""
        return f"{self.defence}, {self.condition}"

    @property
    def names(self) -> tuple[str, str, str | None, str, int]:
        """The first cells of a CSV's row: defence, attack, state, variation and seed."""
        s = self.scenario
        return self.defence, s.attack, s.state, self.variation, s.seed

    @property
    def title(self) -> str:
        pair = f"{self.defence} against {self.scenario.attack}"
        return ", ".join(filter(None, (pair, self.scenario.state, self.variation)))

    @property
    def command(self) -> str:
        """Runs the scenario afresh, in the first folder that was read."""
        return self._command("run", [_operand(self.scenario.attack)], self.hardware, self.chosen)

    def tracing(self, secret: SecretResult) -> str | None:
        """Names the holder and writer of each copy of a secret, if its guest can be traced."""
        s = self.scenario
        traceable = self.run and (s.image or "kernel" in self.run.versions)
        if not (self.run and traceable and s.attack in ATTACKS):
            return None
        attacks = accepted({s.attack: ATTACKS[s.attack].settings_type})
        settings = {key: value for key, value in self.chosen.items() if key not in attacks}
        several = len({each.look for each in self.run.secrets}) > 1
        words = ["--secret", secret.name, *["--look", str(secret.look)] * several]
        hardware = {key: value for key, value in self.hardware.items() if key != "machine"}
        return self._command("trace", words, hardware, settings)

    def _command(
        self, verb: str, words: list[str], hardware: dict[str, str], settings: Mapping[str, Value]
    ) -> str:
        s = self.scenario
        copied = split(self.run.scenario.defence) if self.run else split(self.defence)
        folder = Path(self.directory if self.run else "")
        defence = "+".join(str(folder / part) if is_file(part) else part for part in copied)
        options = {"state": s.state, **hardware, "seed": s.seed}
        if s.system == "small":  # The default, with the only firmware that it has.
            del options["system"], options["firmware"]
        elif s.image:  # The defence file says that it boots one.
            del options["system"]
            options["image"] = s.image.name
        given = [word for k, v in options.items() if v is not None for word in (f"--{k}", str(v))]
        given += ["--follow"] * s.follow
        given += [f"--public={routine}" for routine in s.public]
        given += [f"--derived={routine}" for routine in s.derived]
        line = ["coldbench", verb, _operand(defence), *words, *given, *set_options(settings)]
        return shlex.join(line)

    @property
    def replay(self) -> str | None:
        """Runs it again and compares, in the first folder that was read.

        A record holds neither a user's image nor a supplied secret, so the user fills those in.
        """
        image = ["--image", self.scenario.image.name] if self.scenario.image else []
        supplied = (s.name for s in self.judged.secrets if s.verdict and s.hex is None)
        files = [w for name in dict.fromkeys(supplied) for w in ("--secret-file", f"{name}=FILE")]
        line = ["coldbench", "replay", _operand(self.directory), *image, *files]
        return shlex.join(line) if self.run else None

    @property
    def reporting(self) -> str:
        """Writes a report on this run alone."""
        return shlex.join(["coldbench", "report", _operand(self.directory)])


def _operand(word: str) -> str:
    return f"./{word}" if word.startswith("-") else word

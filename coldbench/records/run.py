"""The run record: `run.json` in a run's folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeVar

from coldbench.analysis.findings import Match
from coldbench.config.validation import validate
from coldbench.errors import BrokenError, InputError
from coldbench.records.boot import BootResult, Coverage, Stored
from coldbench.records.following import Basis, Followed
from coldbench.records.rates import in_words
from coldbench.scenario import Scenario

FORMAT = 1
FILE = "run.json"

Verdict = Literal["leaked", "suspect", "protected"]
Expected = Literal["leaked", "protected", "no promise"]
Status = Literal["expected", "unexpected", "invalid"]
EXIT_STATUS: dict[Status, int] = {
    "expected": 0,
    "unexpected": 1,
    "invalid": BrokenError.exit_status,
}


class _Judged(Stored):
    name: str
    look: str | None = None
    """None for the owner's recovery, and in a record of 0.1.0, whose runs had one look."""


class SecretResult(_Judged):
    hex: str | None
    verdict: Verdict | None
    """None if the evidence allows neither."""
    expected: Expected
    """With "no promise" the verdict is shown, but fails neither a run nor a replay."""
    basis: Basis = "search"
    followed: Followed | None = None
    """The residue and the exemptions, if the basis is "following"."""
    instants: int | None = None
    instants_leaked: int | None = None
    interval: tuple[float, float] | None = None
    """The share of the time for which it is exposed, with 95% confidence, if the machine ran."""
    longest_match: int | None
    bits: float | None
    chance_level: int | None
    places: list[Match]
    coverage: list[Coverage] | None = None
    control: str
    """The name of the boot that had to leak it."""
    control_look: str | None = None
    """The earlier look of that boot, if the control is one."""
    control_leaked: bool | None
    control_longest_match: int | None

    @property
    def surprises(self) -> bool:
        return self.expected not in (self.verdict, "no promise")

    @property
    def rate(self) -> str | None:
        """At how many instants it leaked, in words; None unless the machine ran."""
        if self.interval is None or self.instants is None or self.instants_leaked is None:
            return None
        return in_words(self.instants_leaked, self.instants)


class CheckResult(_Judged):
    held: bool | None
    """None if the evidence allows neither."""
    expected: bool
    control: str | None = None
    """The name of the boot that had to fail it."""
    control_held: bool | None = None


_J = TypeVar("_J", bound=_Judged)


def titled(judged: Sequence[_J]) -> dict[str, _J]:
    """Secrets or checks by name; as "NAME at LOOK" where they were judged at several looks."""
    several = len({each.look for each in judged} - {None}) > 1
    return {f"{e.name} at {e.look}" if several and e.look else e.name: e for e in judged}


class BootRecord(BootResult):
    name: str
    directory: str
    """Holds the logs; relative to the run's folder."""
    flaw: str | None = None
    """For a mutant, its deliberate bug in words."""


class Run(Stored):
    """All that a run showed."""

    format: int = FORMAT
    status: Status
    reasons: list[str]
    """Why the status is not `expected`."""
    scenario: Scenario
    defence_summary: str | None = None
    attack_summary: str | None = None
    reach: str | None = None
    """Whom the verdicts are against, such as "a device that only reads RAM"."""
    secrets: list[SecretResult]
    checks: list[CheckResult]
    bytes_scanned: int
    bytes_blocked: int
    images: list[str]
    control_images: list[str]
    notes: list[str]
    versions: dict[str, str]
    emulated: list[str]
    not_emulated: list[str]
    started: str
    seconds: float
    boots: list[BootRecord]

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.status]

    def secret(self, name: str, look: str | None = None) -> SecretResult:
        """By default at the last look that judged it."""
        return {each.name: each for each in self.secrets if look in (None, each.look)}[name]

    def check(self, name: str, look: str | None = None) -> CheckResult:
        return {each.name: each for each in self.checks if look in (None, each.look)}[name]

    def boot(self, name: str) -> BootRecord:
        return {each.name: each for each in self.boots}[name]


def folder_of(path: str | Path) -> Path:
    """A run's folder, given the folder or its record."""
    return Path(path) if Path(path).is_dir() else Path(path).parent


def read_json(file: Path, what: str) -> dict[str, object]:
    """A stored file of this format. `what` says what it should be, for an error."""
    try:
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not {what}: {error}") from None
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(f"{file}: not {what}: it has no `format`")
    if data["format"] != FORMAT:
        raise InputError(f"{file}: has format {data['format']!r}; this coldbench reads {FORMAT}")
    return data


def load_run(path: str | Path) -> Run:
    """Read a run's record, given the file or its folder."""
    file = Path(path) / FILE if Path(path).is_dir() else Path(path)
    return validate(Run, read_json(file, "a run record"), str(file))

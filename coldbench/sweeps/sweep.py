"""A sweep file: lists of values, and the runs that their combinations make."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from coldbench.attacks.base import ATTACKS, State
from coldbench.config import settings
from coldbench.config.settings import Value
from coldbench.config.tomlfile import FORMAT, Format, Many
from coldbench.config.validation import unknown, validate
from coldbench.defences.base import DEFENCES
from coldbench.defences.lookup import find_defences
from coldbench.emu.machine import Firmware
from coldbench.errors import InputError
from coldbench.runner import inputs
from coldbench.runner.plan import MUTANT, Plan, Refused, resolve, settings_types
from coldbench.scenario import Cpus, MachineName, Memory, Scenario, Seed, SystemName

MAX_RUNS = 10_000

_T = TypeVar("_T")
Axis = Annotated[Many[_T], Field(min_length=1, max_length=MAX_RUNS)]


def _defence(name: str, info: ValidationInfo) -> str:
    name = inputs.relative_to((info.context or {}).get("folder", Path()), name)
    try:
        find_defences(name)
    except InputError as error:
        raise ValueError(error) from None
    return name


def _attack(name: str) -> str:
    if name not in ATTACKS:
        raise ValueError(unknown("attack", name, ATTACKS))
    return name


class Sweep(BaseModel):
    """Every combination that makes sense is run. A setting applies where it has an owner."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Format = FORMAT
    defences: Axis[Annotated[str, AfterValidator(_defence)]] = Field(
        default_factory=lambda: list(DEFENCES)
    )
    attacks: Axis[Annotated[str, AfterValidator(_attack)]] = Field(
        default_factory=lambda: list(ATTACKS)
    )
    states: Axis[State] = ["asleep", "awake"]
    machines: Axis[MachineName] = ["qemu"]
    systems: Axis[SystemName] | None = None
    firmwares: Axis[Firmware] | None = None
    """Without these two, each defence runs on its own default."""
    memory: Axis[Memory] = [Scenario.model_fields["memory"].default]
    cpus: Axis[Cpus] = [Scenario.model_fields["cpus"].default]
    seeds: Axis[Seed] = [1]
    settings: dict[str, Axis[Value]] = {}
    follow: Axis[bool] = [False]
    public: Many[str] = []
    derived: Many[str] = []
    """For each run that follows."""

    @field_validator("settings", mode="before")
    @classmethod
    def _join_dotted_keys(cls, table: Any) -> Any:
        """TOML reads `tresor.cipher = ...` as a table inside a table."""
        if not isinstance(table, dict):
            return table
        joined = {key: value for key, value in table.items() if not isinstance(value, dict)}
        inner = ((owner, keys) for owner, keys in table.items() if isinstance(keys, dict))
        return joined | {f"{owner}.{key}": keys[key] for owner, keys in inner for key in keys}

    def with_seeds(self, seeds: Sequence[int]) -> Self:
        """The same sweep with these seeds in place of its own, if there are any."""
        if not seeds:
            return self
        return self.model_copy(update={"seeds": validate(Sweep, {"seeds": list(seeds)}).seeds})


@dataclass(frozen=True)
class Expansion:
    plans: list[Plan]
    refused: list[str]
    """Why each combination that was left out makes no sense."""


def expand(sweep: Sweep) -> Expansion:
    """Check every combination, before anything is run."""
    if (sweep.public or sweep.derived) and True not in sweep.follow:
        raise InputError("public and derived have no effect without follow = true")
    pairs = {pair: _keys_of(*pair) for pair in itertools.product(sweep.defences, sweep.attacks)}
    known = list(dict.fromkeys(key for keys in pairs.values() for key in keys))
    for key in sweep.settings:
        if key not in known:
            raise InputError(
                f"settings: {unknown('setting', key, (k for k in known if '.' not in k))}"
            )
    axes: dict[str, list[Any]] = {
        "seed": sweep.seeds,
        "memory": sweep.memory,
        "cpus": sweep.cpus,
        "machine": sweep.machines,
        "state": sweep.states,
        "follow": sweep.follow,
    }
    chosen_axes = {"system": sweep.systems, "firmware": sweep.firmwares}
    axes |= {field: list(values) for field, values in chosen_axes.items() if values}
    tables = {
        pair: {key: values for key, values in sweep.settings.items() if key in keys}
        for pair, keys in pairs.items()
    }
    count = _size(axes) * sum(map(_size, tables.values()))
    if count > MAX_RUNS:
        raise InputError(f"this makes {count:,} combinations, and the limit is {MAX_RUNS:,}")

    plans: dict[str, Plan] = {}
    refused: dict[str, None] = {}
    for fields, ((defence, attack), table) in itertools.product(_each(axes), tables.items()):
        if fields["follow"]:
            fields = fields | {"public": sweep.public, "derived": sweep.derived}
        for chosen in _each(table):
            try:
                plan = resolve(Scenario(defence=defence, attack=attack, settings=chosen, **fields))
                plans[plan.scenario.model_dump_json()] = plan
            except Refused as reason:
                refused[str(reason)] = None
            except InputError as error:
                raise InputError(f"settings: {error}") from None
    if not plans:
        raise InputError("\n".join(["nothing in this sweep can run:", *refused]))
    return Expansion(list(plans.values()), list(refused))


def everything(seeds: Sequence[int] = ()) -> Expansion:
    """The default matrix: all that makes sense under default settings, and the known breaks.

    Suspend-to-idle, which a sweep has only if it names that state, gets one attack.
    """
    found = expand(Sweep().with_seeds(seeds))
    extra = [Sweep(attacks=["cold-boot"], states=["s2idle"])]
    for name, driver in DEFENCES.items():
        for attack, chosen in driver.breaks:
            fields = {"states": "awake", "settings": dict(chosen)}
            extra.append(validate(Sweep, {"defences": name, "attacks": attack} | fields))
    for sweep in extra:
        found.plans.extend(expand(sweep.with_seeds(seeds)).plans)
    return found


def _keys_of(defence: str, attack: str) -> list[str]:
    drivers = find_defences(defence)
    keys = list(settings.accepted(settings_types(drivers, attack)))
    return [*keys, MUTANT] if any(driver.mutants for driver in drivers.values()) else keys


def _size(axes: dict[str, list[Any]]) -> int:
    return math.prod(map(len, axes.values()))


def _each(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

"""`--set KEY=VALUE`: one flat table, whose keys belong to the defences or to the attack.

A key that two of them share is written with its owner's name, as in `tresor.cipher`.
"""

from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator

from coldbench.config.validation import keys_of, unknown, validate
from coldbench.errors import InputError
from coldbench.sizes import parse_size


def _single(value: object) -> bool | int | float | str:
    if isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"{value!r:.80} is not a word, a number, true or false")


Value = Annotated[bool | int | float | str, PlainValidator(_single)]
Size = Annotated[int, BeforeValidator(parse_size)]
"""A setting in bytes, which users may write with a unit."""


class Settings(BaseModel):
    """The typed values behind `--set`. The field `fail_limit` is set as `fail-limit=3`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


Owners = Mapping[str, type[Settings]]


def parse(pairs: Iterable[str], option: str = "--set") -> dict[str, Value]:
    """Read KEY=VALUE pairs from a command line."""
    table: dict[str, Value] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(f"{option} takes KEY=VALUE, not {pair!r}")
        if table.setdefault(key, value) != value:
            raise InputError(f"{key} is set twice, to {table[key]!r} and to {value!r}")
    return table


def names(owners: Owners) -> dict[str, tuple[str, str]]:
    """Each key as users write it, with its owner and the owner's name for it."""
    pairs = [(owner, key) for owner, model in owners.items() for key in keys_of(model)]
    keys = [key for _, key in pairs]
    return {key if keys.count(key) == 1 else f"{owner}.{key}": (owner, key) for owner, key in pairs}


def accepted(owners: Owners) -> dict[str, tuple[str, str]]:
    """As `names`, and also each key with its owner's name where that is not needed."""
    short = names(owners)
    return short | {f"{owner}.{key}": (owner, key) for owner, key in short.values()}


def distribute(table: Mapping[str, Value], owners: Owners) -> dict[str, Settings]:
    """Give each owner its settings, checked and typed."""
    known = accepted(owners)
    shares: dict[str, dict[str, Value]] = {owner: {} for owner in owners}
    for name, value in table.items():
        if name not in known:
            raise InputError(unknown("setting", name, [*names(owners), "mutant"]))
        owner, key = known[name]
        if shares[owner].setdefault(key, value) != value:
            raise InputError(f"{key} of {owner} is set twice")
    return {owner: validate(model, shares[owner]) for owner, model in owners.items()}


def flatten(settings: Mapping[str, Settings]) -> dict[str, Value]:
    """The table that gives these settings again, whatever the defaults become."""
    values = {
        owner: each.model_dump(mode="json", by_alias=True) for owner, each in settings.items()
    }
    known = names({owner: type(each) for owner, each in settings.items()})
    table = {name: values[owner][key] for name, (owner, key) in known.items()}
    return {name: value for name, value in table.items() if value is not None}

"""Checks users' data against a pydantic model, and says what is wrong in their terms."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from coldbench.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no `kind`, with the nearest right name and all the others."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower()[:100], names, n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}{hint} (known: {', '.join(names) or 'none'})"


def validate(
    model: type[Model], data: Mapping[str, Any], source: str = "", **context: Any
) -> Model:
    """Return `data` as a `model`, or raise an InputError naming `source` and each bad key."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        faults = dict.fromkeys(_describe(model, fault) for fault in error.errors())
        prefix = f"{source}: " if source else ""
        raise InputError("\n".join(prefix + fault for fault in faults)) from None


def keys_of(model: type[BaseModel]) -> list[str]:
    """The keys of a model as users write them."""
    return [field.alias or name for name, field in model.model_fields.items()]


def _describe(model: type[BaseModel], fault: ErrorDetails) -> str:
    place, given = fault["loc"], fault["input"]
    match fault["type"]:
        case "extra_forbidden":
            place, text = place[:-1], unknown("key", place[-1], _keys_at(model, place[:-1]))
        case "missing":
            place, text = place[:-1], f"the key {place[-1]!r} is missing"
        case "literal_error" | "enum" if choices := re.findall(r"'(.*?)'", fault["msg"]):
            text = unknown("value", given, choices)
        case "value_error":
            text = str(fault["ctx"]["error"])
        case _:
            text = f"{fault['msg'][0].lower()}{fault['msg'][1:]}, not {given!r:.80}"
    key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in place)
    return f"{key.lstrip('.')}: {text}" if key else text


def _keys_at(model: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    for step in place:
        fields = dict(zip(keys_of(model), model.model_fields.values(), strict=True))
        if isinstance(step, str) and step in fields:
            model = next(_models_in(fields[step].annotation), model)
    return keys_of(model)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if isinstance(annotation, type(BaseModel)):
        yield annotation

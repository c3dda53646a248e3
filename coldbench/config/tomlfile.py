"""The one loader of users' TOML files."""

import tomllib
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from coldbench.config.validation import Model, validate
from coldbench.errors import InputError
from coldbench.sizes import MIB, format_size

MAX_BYTES = MIB
FORMAT = 1


def _known_format(number: int) -> int:
    if number != FORMAT:
        raise ValueError(f"this coldbench reads format {FORMAT}, not {number}")
    return number


_T = TypeVar("_T")
Many = Annotated[list[_T], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]
"""A list, or one item without the brackets."""
Format = Annotated[int, Field(strict=True), AfterValidator(_known_format)]


def load(path: Path, model: type[Model], **context: object) -> Model:
    """Read a file as a `model`. Its validators find the file's folder in `context["folder"]`."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {format_size(MAX_BYTES)}")
        data = tomllib.loads(raw.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    if not data:
        raise InputError(f"{path}: the file is empty")
    return validate(model, data, str(path), folder=path.resolve().parent, **context)

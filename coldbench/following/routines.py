"""Routines that following knows by name, written like calls: `encrypt(out[n+16], in[n], n)`.

Each word stands for one argument. `out[SIZE]` is a buffer that the routine fills, `in[SIZE]` one
that it reads, and `inout[SIZE]` both. Any other word only names its argument, for use in a size.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from coldbench.emu.follow.routines import Value
from coldbench.errors import InputError

MAX_ARGUMENTS = 12
MAX_TEXT = 300
MAX_GIVEN = 64

_CALL = re.compile(r"([\w.$][\w.$*]*)\((.*)\)", re.ASCII)
_BUFFER = re.compile(r"(out|in|inout)\[(?:(\d{1,9}):)?(.+)\]", re.ASCII)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_SIZE = re.compile(rf"(?:(\d{{1,9}})\*)?(\*)?({_NAME.pattern})([-+]\d{{1,9}})?", re.ASCII)
_EXAMPLE = "as in 'encrypt(out[n+16], in[n], n)'"
_MOST_STARS = 3
_INT = 4
"""Sizes are read as ints, which serves for a size_t too."""


@dataclass(frozen=True)
class Buffer:
    pointer: Value
    size: Value


@dataclass(frozen=True)
class Named:
    """`pattern` is a function's name, in which * stands for any letters."""

    pattern: str
    outputs: tuple[Buffer, ...]
    inputs: tuple[Buffer, ...]
    secret: str = ""
    """The derived secret that its buffers hold. Without one, its outputs are public."""


def given(public: Sequence[str], derived: Sequence[str]) -> list[Named]:
    """Those that a user or a driver names. `derived` is written `NAME=ROUTINE`."""
    if len(public) + len(derived) > MAX_GIVEN:
        raise InputError(f"up to {MAX_GIVEN} routines can be named")
    return [*map(_derived, derived), *map(_public, public)]


@cache
def shipped() -> tuple[Named, ...]:
    lines = Path(__file__).with_name("public.routines").read_text().splitlines()
    return tuple(_public(line) for line in lines if line and not line.startswith("#"))


class Finder:
    """Finds what is said of a function. Of several routines, the earliest counts."""

    def __init__(self, routines: Iterable[Named]) -> None:
        self._routines = tuple(routines)
        patterns = [re.escape(each.pattern).replace(r"\*", r"\w*") for each in self._routines]
        self._each = [re.compile(pattern) for pattern in patterns]
        self._any = re.compile("|".join(patterns))

    def named(self, function: str) -> list[Named]:
        """One routine or, if it makes derived secrets, one for each."""
        if not self._any.fullmatch(function):
            return []
        fit = [r for r, p in zip(self._routines, self._each, strict=True) if p.fullmatch(function)]
        return [each for each in fit if each.secret] or fit[:1]


def _derived(text: str) -> Named:
    name, equals, call = (part.strip() for part in text.partition("="))
    if not equals or not re.fullmatch(r"[\w.#-]{1,64}", name):
        raise InputError(f"{text[:MAX_TEXT]!r} names no secret; write it as 'session=kdf(out[32])'")
    routine = _parse(call)
    if not routine.outputs and not routine.inputs:
        raise InputError(f"{text!r} has no out[SIZE] or in[SIZE] to hold the secret")
    return replace(routine, secret=name)


def _public(text: str) -> Named:
    routine = _parse(text)
    if len(routine.inputs) > 1:
        raise InputError(f"{text!r}: only a cipher's message is written in[SIZE], and it has one")
    return routine


def _parse(text: str) -> Named:
    if len(text) > MAX_TEXT:
        raise InputError(f"a routine may have up to {MAX_TEXT} characters")
    tight = re.sub(r"\s*([][(),:*+-])\s*", r"\1", text.strip()).removesuffix(";")
    if not (call := _CALL.fullmatch(tight)):
        raise InputError(f"{text!r} is no routine; write its name and arguments, {_EXAMPLE}")
    words = call[2].split(",") if call[2] else []
    if len(words) > MAX_ARGUMENTS or call[1].count("*") > _MOST_STARS:
        limits = f"{MAX_ARGUMENTS} arguments, and {_MOST_STARS} stars in its name"
        raise InputError(f"{text!r}: a routine may have up to {limits}")
    outputs, inputs = [], []
    for number, word in enumerate(words):
        if found := _BUFFER.fullmatch(word):
            start, end = int(found[2] or 0), _size(found[3], words, text)
            buffer = Buffer(Value(number, plus=start), replace(end, plus=end.plus - start))
            outputs += [buffer] * found[1].endswith("out")
            inputs += [buffer] * found[1].startswith("in")
        elif word in ("in", "out", "inout") or not _NAME.fullmatch(word):
            raise InputError(f"{text!r}: {word!r} is neither a name nor a buffer, {_EXAMPLE}")
    return Named(call[1], tuple(outputs), tuple(inputs))


def _size(size: str, words: Sequence[str], text: str) -> Value:
    if re.fullmatch(r"[0-9]{1,9}", size):
        return Value(plus=int(size))
    if not (found := _SIZE.fullmatch(size)):
        raise InputError(f"{text!r}: {size!r} is no size, such as 32, n, n+16, 16*n or *n")
    times, behind_pointer, name, plus = found.groups()
    if words.count(name) != 1:
        raise InputError(f"{text!r}: exactly one argument must be named {name}")
    at = 0 if behind_pointer else None
    return Value(words.index(name), at, width=_INT, times=int(times or 1), plus=int(plus or 0))

"""The moments at which a program can be searched, as `--at` and `--seen-at` name them."""

import re
import signal
from typing import NamedTuple

from coldbench.errors import InputError

MAX_SECONDS = 7 * 24 * 3600
FORMS = "exit, call:FUNCTION, return:FUNCTION, output:TEXT, signal:NAME or time:SECONDS"


class Moment(NamedTuple):
    """`value` is in one spelling: SIGTERM for `term` and `15`, and 0.5 for `500ms`."""

    kind: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.value}" if self.value else self.kind


EXIT = Moment("exit")


def parse(text: str) -> Moment:
    kind, _, value = text.partition(":")
    kind = kind.strip().lower()
    if kind == "exit" and not value:
        return EXIT
    if kind == "output" and value:
        return Moment(kind, value)
    if kind in ("call", "return") and (name := value.strip().removesuffix("()")):
        return Moment(kind, name)
    if kind == "signal":
        return Moment(kind, _signal(value.strip().upper()))
    if kind == "time":
        return Moment(kind, f"{_seconds(value):g}")
    raise InputError(f"{text!r} is no moment; give {FORMS}")


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"SIG{number}"


def _signal(text: str) -> str:
    name = text.removeprefix("SIG")
    numeric = name.isdecimal()
    number = int(name) if numeric else signal.Signals.__members__.get(f"SIG{name}", 0)
    if not 0 < number < signal.NSIG or number == signal.SIGKILL:
        raise InputError(f"{text!r} is no signal that a program can be stopped at, such as USR1")
    return signal_name(number)


def _seconds(text: str) -> float:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(s|ms)?\s*", text.lower())
    if not found or float(found[1]) > MAX_SECONDS:
        raise InputError(f"{text!r} is no time; give up to {MAX_SECONDS} seconds, as 2.5 or 300ms")
    return float(found[1]) / (1000 if found[2] == "ms" else 1)

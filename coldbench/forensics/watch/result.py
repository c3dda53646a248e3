"""What `watch` returns. The fields are those of its JSON, and none holds a secret's value."""

from dataclasses import dataclass
from typing import Literal

from coldbench.records.following import Basis, Followed


@dataclass(frozen=True)
class Place:
    """Where a copy lies. `freed` is true of a freed block and of a dead part of a stack."""

    kind: Literal["stack", "heap", "mapping", "register"]
    text: str
    thread: int | None = None
    freed: bool | None = None


@dataclass(frozen=True)
class Caller:
    """A line of a backtrace. `offset` is the address in `module` as linked, for a disassembler."""

    function: str | None
    module: str | None
    offset: int
    source: str | None = None


@dataclass(frozen=True)
class Copy:
    """`length` bytes of a secret, counted before encoding, that should not be there.

    `when` is the moment of the look, or the system call that gave the memory back. Processes are
    numbered from 1 in order of birth, and an exec makes a new one. `writer` is the code that wrote
    the copy, and then its callers; it is empty if that was not found.
    """

    form: str
    length: int
    address: int | None
    place: Place
    when: str
    given_back: bool
    program: str
    process: int
    writer: tuple[Caller, ...] = ()


@dataclass(frozen=True)
class WatchedSecret:
    """`seen` says how the control saw it. `copies` are those of the first run that left any.

    A derived secret has no `size`: its value is never known.
    """

    name: str
    size: int | None
    verdict: Literal["wiped", "left", "suspect", "unproven"]
    seen: str | None
    runs_left: int
    copies: tuple[Copy, ...]
    basis: Basis = "search"
    followed: Followed | None = None


@dataclass(frozen=True)
class Watch:
    """`problems` are the reasons why finding nothing would prove nothing.

    `ended` is how the program ended in the last run, and `exit_code` is None if it was killed.
    `output` is the end of what it printed. With a secret of the user's it is None, since a program
    can print a secret in any form.
    """

    status: Literal["wiped", "left", "suspect", "invalid"]
    secrets: tuple[WatchedSecret, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    moments: tuple[str, ...]
    ended: str
    exit_code: int | None
    output: str | None
    runs: int
    looks: int
    bytes_searched: int
    look_seconds: float

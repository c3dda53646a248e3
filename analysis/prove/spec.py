"""What is to be proved, as a defence's driver or a user states it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from coldbench.analysis.prove.binary import Binary
    from coldbench.analysis.prove.findings import Findings

STORES, BRANCHES, ADDRESSES, REGISTERS = "stores", "branches", "addresses", "registers"
FLOW_RULES = (STORES, BRANCHES, ADDRESSES, REGISTERS)
WIPED = "wiped"
"""Follows from STORES, unless some memory starts out secret and is to be wiped."""
ALL_RULES = (*FLOW_RULES, WIPED)


class Check(Protocol):
    """One exploration of a binary, which looks for breaches of its rules."""

    @property
    def rules(self) -> tuple[str, ...]: ...

    @property
    def case(self) -> str:
        """Says which of a proof's checks this is."""

    def run(self, binary: "Binary", findings: "Findings") -> None: ...


@dataclass(frozen=True)
class Property:
    """A rule that a proof's checks look after, and the mutants that must be seen to break it."""

    rule: str
    claim: str
    mutants: tuple[str, ...] = ()


@dataclass(frozen=True)
class Proof:
    """Proofs go to other processes, so `build` and `checks` must be module-level functions."""

    name: str
    bounds: str
    build: Callable[[str | None], Sequence[Path]]
    """Gives the ELF files as shipped, or as the named mutant."""
    checks: Callable[["Binary"], Iterable[Check]]
    properties: tuple[Property, ...]


class Word(Enum):
    """An argument that may have any value."""

    PUBLIC = "public"
    SECRET = "secret"


PUBLIC, SECRET = Word.PUBLIC, Word.SECRET

Takes = Literal["nothing", "output", "anything"]
Cleared = Literal["all", "vectors"]


@dataclass(frozen=True, eq=False)
class Buffer:
    """A pointer to bytes of any value. One instance given twice is one buffer."""

    size: int
    secret: bool = False
    takes: Takes = "nothing"
    """What it may be given that depends on a secret. A byte of output must stay as first stored."""
    discardable: bool = False
    """Whether output may be zeroed again."""
    wipe: bool = False
    """Whether it must hold no secret on return."""


Argument = int | Word | Buffer


@dataclass(frozen=True)
class Routine:
    """Follows the secrets through one function and all that it calls."""

    function: str | int
    """A symbol, or an address."""
    arguments: tuple[Argument, ...] = ()
    case: str = ""
    secret_symbols: tuple[str, ...] = ()
    wipe_symbols: tuple[str, ...] = ()
    """Variables that hold a secret at first, and must hold none on return."""
    debug_registers: bool = False
    """Whether DR0 to DR3 hold a secret."""
    stack: int = 0
    """How many bytes below the return address may take secrets, because the caller wipes them."""
    cleared: Cleared = "all"
    """The registers that must hold no secret on return."""
    verdict_in: str | None = None
    """A function that may branch on a secret once, as the check of a tag must."""
    rules: tuple[str, ...] = FLOW_RULES

    def run(self, binary: "Binary", findings: "Findings") -> None:
        from coldbench.analysis.prove.flow import Flow

        Flow(binary, findings, self).explore()

"""What following a secret showed, in a run, a trace or a watch. No field holds a secret's value."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from coldbench.analysis.known.secret import LEAK_BITS

Basis = Literal["search", "following"]
"""What a verdict rests on: the search for known forms alone, or following the data as well."""

BASIS: dict[Basis, str] = {"search": "the search alone", "following": "following and the search"}

MAX_PIECES = 64
"""Of one secret's residue, the largest so many pieces are listed. All count towards its size."""

_PIECES_SHOWN = 6


@dataclass(frozen=True)
class Residue:
    """`size` bytes in a row that depend on a secret, in no form that the search knows.

    `address` is physical in a machine, virtual in a program, and None in a register. `writer` is
    the code that stored the piece, and then its callers. `path` leads from the place where the
    secret entered, through the code that passed it on, to that writer.
    """

    address: int | None
    size: int
    holder: str | None = None
    writer: tuple[str, ...] = ()
    path: tuple[str, ...] = ()


@dataclass(frozen=True)
class Exemption:
    """A routine whose finished output was taken as public: how often, and how many bytes."""

    routine: str
    calls: int
    size: int


@dataclass(frozen=True)
class Followed:
    """One secret at one look. At many instants, the residue is that of the worst one."""

    entered: str
    """Where the secret was first marked."""
    residue_bits: int = 0
    residue: tuple[Residue, ...] = ()
    exemptions: tuple[Exemption, ...] = ()
    copies_marked: int = 0
    copies_unmarked: int = 0
    """Copies that the search found and following did not, so that it has missed a flow."""
    operations_without_rule: int = 0
    """Each of them marked all of its outputs, so some residue may hold nothing of the secret."""

    @property
    def suspect(self) -> bool:
        return self.residue_bits >= LEAK_BITS


def largest(pieces: Iterable[Residue]) -> tuple[Residue, ...]:
    return tuple(sorted(pieces, key=lambda piece: -piece.size)[:MAX_PIECES])


def describe(followed: Followed) -> Iterator[str]:
    """The lines that go beside a verdict."""
    if followed.residue_bits:
        yield f"{followed.residue_bits:,} bit{'s' * (followed.residue_bits != 1)} of residue:"
    for piece in followed.residue[:_PIECES_SHOWN]:
        address = "" if piece.address is None else f" at {piece.address:#x}"
        holder = f", in {piece.holder}" if piece.holder else ""
        yield f"  {piece.size:,} byte{'s' * (piece.size != 1)}{address}{holder}"
        for depth, caller in enumerate(piece.writer):
            yield f"      from {caller}" if depth else f"    written by {caller}"
        if piece.path:
            yield f"    path: {' -> '.join(piece.path)}"
    if followed.residue[_PIECES_SHOWN:]:
        yield f"  and more; the JSON has the largest {MAX_PIECES}"
    for each in followed.exemptions:
        calls = f"{each.calls:,} call{'s' * (each.calls != 1)}"
        yield f"public: the output of {each.routine} ({calls}, {each.size:,} bytes)"
    if followed.copies_unmarked:
        yield f"following missed {followed.copies_unmarked} of the copies that the search found"
    if followed.residue_bits and followed.operations_without_rule:
        count = followed.operations_without_rule
        yield f"{count:,} operations had no rule, and marked all of their outputs"

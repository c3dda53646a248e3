"""From marked memory to residue: what the search explains, what the rest is worth, who wrote it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from coldbench.analysis.findings import Match
from coldbench.analysis.known.secret import LEAK_BITS
from coldbench.emu.follow.marks import Piece
from coldbench.emu.trace.binary import Frame
from coldbench.emu.trace.symbols import Symbols
from coldbench.emu.trace.tracer import Chain
from coldbench.following.ledger import Ledger
from coldbench.records.following import MAX_PIECES, Followed, Residue

_TWO_WORDS = 16
_CALLERS = 6
_UNKNOWN_WRITER = 0


@dataclass
class Held:
    """A piece and its holder. In a register it has no address, and perhaps no writer."""

    piece: Piece
    holder: str | None = None
    in_register: bool = False

    @property
    def bits(self) -> int:
        """The most that it can say of its secret.

        A comparison yields one bit. A short piece of that kind is a length or a pointer, all of
        whose bytes come from one comparison.
        """
        if self.piece.direct:
            return 8 * self.piece.size
        return self.piece.size if self.piece.size > _TWO_WORDS else 1


@dataclass
class Marked:
    """One secret's marks, set against the copies that the search found."""

    residue: list[Held] = field(default_factory=list)
    writers: dict[int, int] = field(default_factory=dict)
    """That of each copy that is marked, by the copy's address."""
    copies_unmarked: int = 0

    @classmethod
    def of(cls, pieces: Sequence[Piece], copies: Sequence[Match]) -> "Marked":
        explained: set[Piece] = set()
        writers = {}
        for copy in copies:
            end = copy.address + copy.length
            inside = [p for p in pieces if p.address < end and copy.address < p.address + p.size]
            explained.update(inside)
            # A match can be a few bytes longer by chance, and an encoding has unmarked filling.
            if direct := [piece for piece in inside if piece.direct]:
                writers[copy.address] = max(direct, key=lambda piece: piece.size).writer
        residue = list(map(Held, _joined([piece for piece in pieces if piece not in explained])))
        return cls(residue, writers, len({copy.address for copy in copies}) - len(writers))

    @property
    def bits(self) -> int:
        return sum(each.bits for each in self.residue)

    @property
    def suspect(self) -> bool:
        return self.bits >= LEAK_BITS

    @property
    def listed(self) -> list[Held]:
        return sorted(self.residue, key=lambda each: -each.bits)[:MAX_PIECES]


def _joined(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Make one piece of neighbours in memory, with the writer of the largest."""
    rows: list[list[Piece]] = []
    for piece in pieces:
        last = rows[-1][-1] if rows else None
        touches = last and last.address + last.size == piece.address
        if last and touches and last.direct and piece.direct and last.writer and piece.writer:
            rows[-1].append(piece)
        else:
            rows.append([piece])
    for row in rows:
        largest = max(row, key=lambda piece: piece.size)
        yield replace(largest, address=row[0].address, size=sum(piece.size for piece in row))


def chains(ledger: Ledger, found: Iterable[Marked]) -> list[Chain]:
    """All the code that `followed` and `writer` will name."""
    writers: set[int] = set()
    for marked in found:
        writers.update(marked.writers.values(), (each.piece.writer for each in marked.listed))
    paths = map(ledger.follower.path, writers - {_UNKNOWN_WRITER})
    return [chain for path in paths for chain in path.chains]


def followed(ledger: Ledger, account: Followed, marked: Marked, symbols: Symbols) -> Followed:
    return replace(
        account,
        residue_bits=marked.bits,
        residue=tuple(_residue(ledger, each, symbols) for each in marked.listed),
        copies_marked=len(marked.writers),
        copies_unmarked=marked.copies_unmarked,
    )


def writer(ledger: Ledger, number: int, symbols: Symbols) -> tuple[Frame, ...]:
    """The instruction that stored a piece, and then its callers."""
    stores = ledger.follower.path(number).chains if number != _UNKNOWN_WRITER else ()
    frames = symbols.frames(stores[-1])[:_CALLERS] if stores else ()
    return frames[: next((n + 1 for n, each in enumerate(frames) if each.function == "main"), None)]


def _residue(ledger: Ledger, held: Held, symbols: Symbols) -> Residue:
    piece = held.piece
    address = None if held.in_register else piece.address
    if piece.writer == _UNKNOWN_WRITER:
        return Residue(address, piece.size, held.holder)
    path = ledger.follower.path(piece.writer)
    stores = [symbols.frames(chain) for chain in path.chains if chain]
    steps = [path.entry, *dict.fromkeys(map(_step, stores))]
    frames = tuple(map(str, writer(ledger, piece.writer, symbols)))
    return Residue(address, piece.size, held.holder, frames, tuple(steps))


def _step(frames: Sequence[Frame]) -> str:
    """The innermost function that has a name: a library's own copying code often has none."""
    return next((frame.function for frame in frames if frame.function), str(frames[0]))

"""The residue at one look of a followed run, as far as the attack takes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from coldbench.analysis.findings import Match
from coldbench.attacks.base import Attack, Capture
from coldbench.emu.follow.marks import Piece
from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Range
from coldbench.following import residue
from coldbench.following.machine import MachineLedger
from coldbench.following.residue import Marked
from coldbench.records.boot import Finding
from coldbench.records.following import Followed
from coldbench.runner.holders import holders
from coldbench.systems.victim import Victim

_RAM = "ram"


@dataclass
class Marks:
    """What was marked at each instant of a look. The attack struck at the last."""

    ledger: MachineLedger
    victim: Victim
    attack: Attack

    def __post_init__(self) -> None:
        self._instants: list[list[Piece]] = []
        self._accounts: dict[str, Followed | None] = {}

    def note(self, names: Sequence[str]) -> None:
        """The machine is still. Only these secrets' marks are of interest."""
        wanted = frozenset[int]().union(*map(self.ledger.marks, names))
        reached: dict[int, bool] = {}
        pieces = self.ledger.follower.pieces(secrets=wanted) if wanted else []
        # What a listed cipher has written so far is its output too.
        pieces = [each for each in pieces if not each.unfinished]
        for piece in pieces:
            if (page := piece.address // PAGE_SIZE) not in reached:
                reached[page] = self.attack.reaches(self.victim, piece.address)
        self._instants.append([each for each in pieces if reached[each.address // PAGE_SIZE]])

    def note_last(self, names: Sequence[str]) -> None:
        """The attack is about to strike."""
        self.note(names)
        self._accounts = {name: self.ledger.account(name) for name in names}

    def added_to(
        self,
        findings: Sequence[Finding],
        struck: Sequence[Finding],
        capture: Capture,
        regions: Sequence[tuple[str, int, int]],
        notes: list[str],
    ) -> list[Finding]:
        """`struck` is what the last instant alone showed. `regions` are places with a name."""
        ram = capture.images[0]
        taken = (*ram.ranges, *ram.blocked)
        instants = [list(_within(each, taken)) for each in self._instants]
        marked: dict[str, Marked] = {}
        for finding, last in zip(findings, struck, strict=True):
            if ram.name == _RAM and self._accounts.get(finding.name):
                marks = self.ledger.marks(finding.name)
                own = [[piece for piece in each if piece.secrets & marks] for each in instants]
                copies = [place for place in last.places if place.image == _RAM]
                earlier = [] if finding.leaked else [Marked.of(each, ()) for each in own[:-1]]
                marked[finding.name] = max([Marked.of(own[-1], copies), *earlier], key=_bits)
        if gaps := self.ledger.follower.gaps():
            notes += [f"Following proves no secret gone: {gap}." for gap in gaps]
            marked = {name: each for name, each in marked.items() if each.suspect}
        if unmarked := [name for name, account in self._accounts.items() if not account]:
            notes.append(f"Never marked, and so only searched for: {', '.join(unmarked)}.")
        unexplained = [marked[f.name] for f in findings if f.name in marked and not f.leaked]
        self._name_holders(unexplained, capture, regions, notes)
        symbols = self.ledger.symbols(residue.chains(self.ledger, marked.values()))

        def completed(finding: Finding) -> Finding:
            found, account = marked.get(finding.name), self._accounts.get(finding.name)
            if not found or not account:
                return finding

            def written(place: Match) -> Match:
                writer = found.writers.get(place.address) if place.image == _RAM else None
                frames = residue.writer(self.ledger, writer, symbols) if writer else ()
                return replace(place, writer=tuple(map(str, frames)))

            followed = residue.followed(self.ledger, account, found, symbols)
            places = list(map(written, finding.places))
            return finding.model_copy(update={"followed": followed, "places": places})

        return list(map(completed, findings))

    def _name_holders(
        self,
        found: Sequence[Marked],
        capture: Capture,
        regions: Sequence[tuple[str, int, int]],
        notes: list[str],
    ) -> None:
        listed = [held for each in found for held in each.listed]
        # Asking Linux's own tables takes seconds, so that is done only where it decides a verdict.
        grave = {held.piece.address for each in found if each.suspect for held in each.listed}
        owners = holders(self.victim, capture.images[0].path, grave, notes) if grave else {}
        for held in listed:
            address = held.piece.address
            named = (name for name, start, end in regions if start <= address < end)
            held.holder = str(owners[address]) if address in owners else next(named, None)


def _bits(marked: Marked) -> int:
    return marked.bits


def _within(pieces: Sequence[Piece], spans: Sequence[Range]) -> Iterator[Piece]:
    for piece in pieces:
        for start, end in spans:
            low, high = max(start, piece.address), min(end, piece.address + piece.size)
            if low < high:
                yield replace(piece, address=low, size=high - low)

"""What one run has shown: which secrets were in the program, and which copies were left."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from coldbench.analysis.images.stream import Piece
from coldbench.analysis.known.secret import MAX_SECRET_SIZE
from coldbench.analysis.scan import Searcher
from coldbench.forensics.watch.moments import EXIT, Moment
from coldbench.forensics.watch.search import Found, Haul, Left

MAX_COPIES = 256
"""Of each secret."""

_BACKLOG = 4 << 20
_STREAM_ROOM = 1 << 40


class Evidence:
    def __init__(
        self, secrets: Sequence[str], searched: int, searcher: Searcher, at: Sequence[Moment]
    ) -> None:
        """`secrets` are names. Those past the first `searched` are derived, and have no value."""
        self._searched = searched
        self.seen: dict[int, str] = {}
        """How each secret was seen, by its index."""
        self.problems: dict[str, None] = {}
        self.residue: dict[Hashable, Left] = {}
        self._secrets = secrets
        self._searcher = searcher
        self._at = at
        self._left: list[dict[Hashable, Found]] = [{} for _ in secrets]
        self._judged: set[tuple[int, Moment]] = set()
        self._reached: set[Moment] = set()
        self._given_back: list[Haul] = []
        self._streams: dict[tuple[str, int, int], bytearray] = defaultdict(bytearray)
        self._unsearched = 0

    @property
    def all_seen(self) -> bool:
        return len(self.seen) == len(self._secrets)

    @property
    def complete(self) -> bool:
        """Whether each moment has come after each secret was seen."""
        return len(self._judged) == len(self._secrets) * len(self._at)

    def left(self, secret: int) -> list[Found]:
        return list(self._left[secret].values())

    def delivered(self, stream: tuple[str, int, int], data: bytes) -> None:
        """A read has put this in memory. `stream` is the program, its process and the descriptor.

        Reads are joined, since a secret may arrive a byte at a time, and searched in batches.
        """
        self._streams[stream] += data
        self._unsearched += len(data)
        if self._unsearched > _BACKLOG:
            self.search_input()

    def search_input(self) -> None:
        if not self._unsearched:
            return
        streams = list(self._streams.items())
        pieces = (Piece.of(n * _STREAM_ROOM, bytes(data)) for n, (_, data) in enumerate(streams))
        for secret, finding in enumerate(self._searcher.search(pieces)):
            if finding.leaked:
                program = streams[finding.copies[0].address // _STREAM_ROOM][0][0]
                self.seen.setdefault(secret, f"when {program} read it")
        for _, data in streams:
            del data[:-MAX_SECRET_SIZE]
        self._unsearched = 0

    def control(self, moment: Moment, haul: Haul) -> None:
        """A look of `--seen-at`."""
        self._reached.add(moment)
        marked = (each.secret for each in haul.residue if each.held.piece.direct)
        for secret in (*(found.secret for found in haul.found), *marked):
            self.seen.setdefault(secret, f"at {moment}")

    def given_back(self, haul: Haul) -> None:
        """Memory that the kernel has taken. It counts against the program at every later look."""
        if EXIT in self._at:
            self._count(haul)
        elif any(haul):
            self._given_back.append(haul)

    def look(self, moment: Moment, haul: Haul) -> None:
        """A look of `--at`."""
        self.search_input()
        self._reached.add(moment)
        self._judged |= {(secret, moment) for secret in self.seen}
        for each in (haul, *self._given_back):
            self._count(each)
        self._given_back.clear()

    def gaps(self, secret: int, seen_at: Sequence[Moment]) -> Iterator[str]:
        """Why this run cannot show that the secret was wiped."""
        name = f"secret {self._secrets[secret]}"
        yield from (f"{moment} never came" for moment in self._at if moment not in self._reached)
        if secret in self.seen:
            late = (m for m in self._at if m in self._reached and (secret, m) not in self._judged)
            yield from (f"{moment} came only before {name} was seen" for moment in late)
        elif secret >= self._searched:
            yield f"{name} was never made" + "".join(f", or was gone at {m}" for m in seen_at[:1])
        elif not seen_at:
            yield (
                f"the program never read {name}. If it gets it in some other way, or computes it, "
                "name a moment at which it holds it, with --seen-at"
            )
        else:
            for moment in seen_at:
                came = moment in self._reached
                yield f"{name} was not in memory at {moment}" if came else f"{moment} never came"

    def _count(self, haul: Haul) -> None:
        self.problems |= dict.fromkeys(haul.problems)
        for each in haul.residue:
            place = each.secret, each.process, each.held.piece.address
            if place not in self.residue or self.residue[place].held.bits < each.held.bits:
                self.residue[place] = each
        for found in haul.found:
            copy, left = found.copy, self._left[found.secret]
            if len(left) < MAX_COPIES:
                left.setdefault((copy.process, copy.address or copy.place.text), found)

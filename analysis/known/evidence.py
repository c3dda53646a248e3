"""Weigh the hits on one secret, and say whether it leaked."""

import math
from collections.abc import Iterator, Mapping, Sequence

from coldbench.analysis.findings import Key, Match, SecretFinding
from coldbench.analysis.known.forms import WEIGHT_UNIT, too_short_for
from coldbench.analysis.known.index import Hit, Kind
from coldbench.analysis.known.secret import LEAK_BITS, Computed, Secret, chance_level
from coldbench.analysis.known.surprise import is_predictable

MAX_COPIES = 64
MAX_EDGES = 256
PAGE = 4096
EDGE_SLACK = 3
"""A match may run this far over the edge of a page by chance, as in matches.c."""


class Evidence:
    """Keeps the strongest hits, so its size does not grow with the image."""

    def __init__(self, secret: Secret) -> None:
        self.secret = secret
        self._longest: Hit | None = None
        # By form and by where the form would start, which is the same in overlapping chunks.
        self._copies: dict[tuple[bytes, int], Hit] = {}
        self._edges: dict[tuple[bytes, int], Hit] = {}

    @property
    def longest_match(self) -> int:
        return _match(self._longest).length if self._longest else 0

    @property
    def longest_bits(self) -> float:
        return self._longest.bits if self._longest else 0

    def add(self, hit: Hit) -> None:
        if hit.kind == Kind.PAGE_EDGE:
            _keep(self._edges, hit, MAX_EDGES)
            return
        if hit.kind != Kind.LONGEST:
            _keep(self._copies, hit, MAX_COPIES)
        if hit.exact and (not self._longest or _rank(hit) > _rank(self._longest)):
            self._longest = hit if _match(hit).length else self._longest

    def finding(self, keys: Mapping[bytes, Sequence[Key]], image_size: int) -> SecretFinding:
        """`keys` are those found for certain, by value."""
        hits = list(self._copies.values())
        # A chunk reports only its first copies, but always its best.
        if self._longest and self._longest.bits >= LEAK_BITS:
            hits.append(self._longest)
        copies = _distinct(
            [
                *((_match(hit), hit.span) for hit in hits),
                *self._across_pages(image_size),
                *((match, match.length) for match in self._schedules(keys)),
            ]
        )
        longest = _match(self._longest) if self._longest else None
        shown = longest
        if copies and (not longest or longest.bits < LEAK_BITS):
            # The longest match is then as likely chance as not, so point at the proof.
            shown = copies[0]
        return SecretFinding(
            name=self.secret.name,
            hex=self.secret.value.hex(),
            longest_match=longest.length if longest else 0,
            address=shown.address if shown else None,
            form=shown.form if shown else None,
            bits=max((match.bits for match in (*copies, longest) if match), default=0.0),
            leaked=bool(copies),
            chance_level=chance_level(self.secret, image_size),
            copies=tuple(copies[:MAX_COPIES]),
            too_short_for=() if isinstance(self.secret, Computed) else too_short_for(self.secret),
        )

    def _schedules(self, keys: Mapping[bytes, Sequence[Key]]) -> Iterator[Match]:
        value = self.secret.value
        half = len(value) // 2
        for part in {value, value[:half], value[half:]} if half in (16, 32) else {value}:
            # A key such as all zeros is in many images; as a half, it says nothing of the secret.
            if part in keys and (part == value or not is_predictable(part)):
                for key in keys[part][:MAX_COPIES]:
                    form = key.layout if key.kind == "rsa" else f"{key.kind} schedule"
                    yield Match(key.address, len(part), form, 8.0 * len(part), key.bit_errors)

    def _across_pages(self, image_size: int) -> Iterator[tuple[Match, int]]:
        """A part that ends one page, with the next part at the start of any other."""
        # Two free pages are more places for chance than one free byte offset, in a large image.
        cost = max(0.0, math.log2(max(image_size, 1) / PAGE**2))
        tails: dict[tuple[bytes, int], Hit] = {}
        for hit in sorted(self._edges.values(), key=_rank):
            if (lead := -hit.address % PAGE) <= EDGE_SLACK:
                tails[hit.pattern.form.data, hit.offset + lead] = hit
        for head in self._edges.values():
            form, over = head.pattern.form, (head.address + head.size) % PAGE
            tail = tails.get((form.data, head.offset + head.size - over))
            if over > EDGE_SLACK or not tail or tail is head:
                continue
            size = tail.offset + tail.size - head.offset
            bits = sum(form.weights[head.offset : head.offset + size]) / WEIGHT_UNIT - cost
            if bits >= LEAK_BITS or (size == len(form.data) and head.pattern.weak):
                length = form.secret_bytes(head.offset, size)
                name = f"{form.name} across pages"
                yield Match(head.address, length, name, round(bits, 1)), head.size


def _distinct(proofs: list[tuple[Match, int]]) -> list[Match]:
    """Strongest first, given the bytes that each takes up. Forms share parts, so one copy can
    match several of them: of those that overlap, the strongest stays."""
    kept: list[tuple[Match, int]] = []
    for match, size in sorted(proofs, key=lambda proof: _order(proof[0])):
        if not any(-size < match.address - other.address < span for other, span in kept):
            kept.append((match, size))
    return [match for match, _ in kept]


def _order(match: Match) -> tuple[float, int, int]:
    """Of two equal proofs, the one with the plainer name comes first."""
    return -match.bits, match.form.count(" "), match.address


def _rank(hit: Hit) -> tuple[float, int]:
    return hit.bits, hit.pattern.form.secret_bytes(hit.offset, hit.size)


def _match(hit: Hit) -> Match:
    length = hit.pattern.form.secret_bytes(hit.offset, hit.size)
    # Rounded down, so that evidence short of a leak never reads as 64.
    return Match(hit.address, length, hit.form, math.floor(hit.bits * 10) / 10, hit.bit_errors)


def _keep(hits: dict[tuple[bytes, int], Hit], hit: Hit, limit: int) -> None:
    place = hit.pattern.form.data, hit.address - hit.offset
    if place not in hits or hit.bits > hits[place].bits:
        hits[place] = hit
    if len(hits) > 2 * limit:
        for weaker in sorted(hits, key=lambda place: -hits[place].bits)[limit:]:
            del hits[weaker]

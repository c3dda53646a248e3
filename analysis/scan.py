"""Search an image for keys and for known secrets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from coldbench.analysis import native
from coldbench.analysis.deadline import Deadline
from coldbench.analysis.findings import Key, ScanResult, SecretFinding
from coldbench.analysis.images.chunks import Chunk, map_chunks
from coldbench.analysis.images.entropy import EntropyMap
from coldbench.analysis.images.image import open_image
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.keys import der
from coldbench.analysis.keys.aes import find_schedules, with_rebuilt, xts_pairs
from coldbench.analysis.keys.groups import groups, is_test_pattern
from coldbench.analysis.keys.rsa import FactorSearch
from coldbench.analysis.keys.search import find_keys
from coldbench.analysis.known.index import Hit
from coldbench.analysis.known.parts import PartsSearch
from coldbench.analysis.known.secret import Secret
from coldbench.errors import InputError

if TYPE_CHECKING:
    from coldbench.analysis.recovery.search import Search

MAX_KEYS = 100_000
GRACE_SECONDS = 1
"""What was read within the time limit is still searched for this long after it."""


@dataclass(frozen=True)
class DecaySearch:
    """The shares of charged bits lost and of discharged bits gained, and the seconds to spend."""

    fraction: float
    reverse: float = 0.001
    time_limit: float = 120

    def check(self, path: Path) -> None:
        """Refuse now what `run` would refuse only after the first pass."""
        # NumPy takes longer to load than a small image takes to scan.
        from coldbench.analysis.recovery.channel import Channel

        Channel(self.fraction, self.reverse)
        Deadline(self.time_limit)
        if path.is_fifo():
            raise InputError(f"a search under decay reads twice, and {path} is a pipe")

    def run(self, path: Path, raw: bool, threads: int | None, deadline: Deadline) -> "Search":
        from coldbench.analysis.recovery.search import search

        return search(
            path,
            self.fraction,
            reverse=self.reverse,
            raw=raw,
            threads=threads,
            time_limit=min(self.time_limit, deadline.left),
        )


def scan(
    path: str | Path,
    secrets: Sequence[Secret] = (),
    *,
    moduli: Sequence[int] = (),
    decay: DecaySearch | None = None,
    entropy_block: int | None = None,
    raw: bool = False,
    threads: int | None = None,
    instructions: str | None = None,
    time_limit: float | None = None,
) -> ScanResult:
    """Search the image at `path`, in any format that we read.

    AES schedules and RSA keys in DER are always sought; so is a factor of each of `moduli`.
    `decay` adds a second pass, which rebuilds the keys of schedules that have decayed.
    `entropy_block` asks for a map of entropy, in blocks of that size. `raw` takes the file's bytes
    as they are, whatever they look like. `instructions` picks `avx512`, `avx2` or `sse2`.

    An image that is missing, empty or in a format that we cannot decode is an InputError. One that
    is cut short or damaged gives what was found so far, with `incomplete` set. So does a scan that
    reaches its `time_limit`, in seconds.
    """
    deadline = Deadline(time_limit)
    cut_off = Deadline(deadline.seconds + GRACE_SECONDS)
    if decay:
        decay.check(Path(path))
    filters = _filters(instructions)
    known = PartsSearch(secrets, filters)
    factors = [FactorSearch(modulus) for modulus in moduli]
    entropy = None if entropy_block is None else EntropyMap(entropy_block)

    def search(chunk: Chunk) -> tuple[int, list[Key], list[Hit], list[tuple[int, float]]]:
        """The bytes that there was no time for, and what the others hold."""
        if cut_off.has_passed():
            return chunk.owned, [], [], []
        if chunk.is_blank(filters):
            return 0, [], [], []
        keys = find_keys(chunk, filters)
        keys += [key for factor in factors for key in factor.find(chunk)]
        return 0, keys, known.find(chunk), entropy.measure(chunk) if entropy else []

    stopped, skipped = None, 0
    # A live migration sends a page again when it changes, and a vmcore holds the kernel twice.
    found: dict[tuple[int, str], Key] = {}
    with open_image(path, raw=raw, threads=threads, deadline=deadline) as image:
        pieces: Iterable[Piece] = known.watch(entropy.watch(image) if entropy else image)
        overlap = max(der.MAX_SIZE, known.overlap)
        for late, keys, hits, bits in map_chunks(pieces, search, overlap=overlap, threads=threads):
            skipped += late
            known.add(hits)
            if entropy:
                entropy.add(bits)
            if len(found) < MAX_KEYS:
                found.update(((key.address, key.hex), key) for key in keys)
            elif keys:
                stopped = f"there are over {MAX_KEYS} keys, and the rest are not listed"
        if skipped:
            stopped = deadline.complaint
        rebuilt = None
        if decay and not (deadline.was_hit or skipped):
            rebuilt = decay.run(Path(path), raw, threads, deadline)
        keys = with_rebuilt(list(found.values()), rebuilt.keys if rebuilt else ())
        reason = image.incomplete or stopped or (rebuilt.incomplete if rebuilt else None)
        pairs = tuple(xts_pairs([key for key in keys if key.certain]))
        return ScanResult(
            image_format=image.format,
            status="incomplete" if reason else "complete",
            reason=reason,
            left_out=tuple(image.left_out),
            notes=tuple(image.notes),
            bytes_scanned=max(image.size - skipped, 0),
            other_bytes_scanned=image.other_size,
            keys=tuple(keys),
            secrets=known.finish(keys, image.size + image.other_size),
            xts_pairs=pairs,
            groups=tuple(groups(keys, pairs, moduli)),
            test_patterns=tuple(key.address for key in keys if is_test_pattern(key)),
            entropy=entropy.finish() if entropy else (),
            wrappers=tuple(image.wrappers),
            decay_coverage=round(rebuilt.coverage, 3) if rebuilt else None,
        )


class Searcher:
    """Searches many small sets of memory for the same secrets, with an index that is made once.

    It finds the same leaks as `scan`, but does not look for matches too short to be one.
    """

    def __init__(self, secrets: Sequence[Secret]) -> None:
        self._filters = _filters(None)
        self._known = PartsSearch(secrets, self._filters)

    def search(
        self, pieces: Iterable[Piece], *, threads: int | None = None
    ) -> tuple[SecretFinding, ...]:
        """A finding for each secret, in order. The pieces ascend, and need not be neighbours."""

        def search(chunk: Chunk) -> tuple[int, list[Key], list[Hit]]:
            if chunk.is_blank(self._filters):
                return chunk.owned, [], []
            return chunk.owned, find_schedules(chunk, self._filters), self._known.find(chunk)

        self._known.reset()
        overlap = max(der.MAX_SIZE, self._known.overlap)
        size, keys = 0, []
        for owned, found, hits in map_chunks(pieces, search, overlap=overlap, threads=threads):
            size += owned
            keys += found
            self._known.add(hits)
        return self._known.finish(keys, size)


def _filters(instructions: str | None) -> int:
    tables = native.instruction_sets()
    if instructions is not None and instructions not in tables:
        raise InputError(f"this CPU has no {instructions}; it has {', '.join(tables)}")
    return tables[instructions or next(iter(tables))]

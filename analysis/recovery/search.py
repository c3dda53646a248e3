"""Find decayed schedules anywhere in an image, and rebuild their keys."""

import itertools
import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coldbench.analysis.deadline import Deadline
from coldbench.analysis.findings import Key
from coldbench.analysis.images.chunks import Chunk, map_chunks
from coldbench.analysis.images.image import Image, open_image
from coldbench.analysis.recovery.channel import Channel
from coldbench.analysis.recovery.dram import REVERSE
from coldbench.analysis.recovery.judge import Rebuilt
from coldbench.analysis.recovery.library import SCHEDULE_BYTES
from coldbench.analysis.recovery.rebuild import (
    EFFORT_STEP,
    FIRST_EFFORT,
    MAX_EFFORT,
    Attempt,
    thread_count,
)
from coldbench.analysis.recovery.sieve import Place, Sieve
from coldbench.progress import stage

TIME_LIMIT = 120

# Bounds memory. A real image gives far fewer.
MAX_PLACES = 100_000

# A place gets this effort if it is as likely as not to be the schedule, and less for worse odds.
_EFFORT_AT_EVEN_ODDS = 22

_GOOD_COVERAGE = 0.95


@dataclass(frozen=True)
class Search:
    """The keys, by address. `incomplete` says why the search stopped early, if it did.

    `coverage` estimates the share of schedules that leave trace enough to be noticed at this decay
    in an image of this size.
    """

    keys: tuple[Key, ...]
    incomplete: str | None
    coverage: float


@dataclass(frozen=True)
class _Trial:
    place: Place
    layout: str
    attempt: Attempt


def search(
    path: str | Path,
    decay: float,
    *,
    reverse: float = REVERSE,
    raw: bool = False,
    threads: int | None = None,
    time_limit: float = TIME_LIMIT,
) -> Search:
    """Search an image that lost `decay` of its charged bits, whatever its ground state.

    `reverse` is the share of discharged bits that flipped the other way. `raw` takes the
    file's bytes as they are, whatever they look like.
    """
    channel, deadline = Channel(decay, reverse), Deadline(time_limit)
    threads = thread_count(threads)
    sieves = [Sieve(key_bytes, channel) for key_bytes in SCHEDULE_BYTES]
    stage("looking for decayed schedules")
    with open_image(path, raw=raw, threads=threads, deadline=deadline) as image:
        places, incomplete = _sift(image, sieves, threads, deadline)

    coverage = min(sieve.coverage(max(image.size, 1)) for sieve in sieves)
    if coverage < _GOOD_COVERAGE:
        stage(f"at this decay and size, as few as {coverage:.0%} of schedules can be noticed")
    stage(f"decoding {len(places)} places")
    trials = [
        _Trial(place, layout, Attempt(window, channel, places=max(image.size / 4, 1)))
        for place in places
        for layout, window in _readings(place.window)
    ]
    _decode(trials, channel, threads, deadline)
    if deadline.was_hit:
        incomplete = f"the search for decayed keys ran out of time after {round(time_limit, 1):g} s"
    return Search(
        keys=tuple(_key(trial, best) for trial, best in _likeliest(trials)),
        incomplete=incomplete,
        coverage=coverage,
    )


def _sift(
    image: Image, sieves: Sequence[Sieve], threads: int, deadline: Deadline
) -> tuple[list[Place], str | None]:
    """The places worth decoding, best first, and why some are missing, if so."""
    places: list[Place] = []
    crowded = False

    def sift_chunk(chunk: Chunk) -> list[Place]:
        data, so_far = np.frombuffer(chunk.data, np.uint8), image.size
        found = (sieve.places(data, chunk.address, chunk.owned, so_far) for sieve in sieves)
        return list(itertools.chain(*found))

    def keep_best() -> bool:
        least = {sieve.size: sieve.threshold(max(image.size, 1)) for sieve in sieves}
        places[:] = [place for place in places if place.score >= least[len(place.window)]]
        places.sort(key=lambda place: (-place.score, place.address))
        dropped = len(places) > MAX_PLACES
        del places[MAX_PLACES:]
        return dropped

    overlap = max(SCHEDULE_BYTES.values())
    for found in map_chunks(image, sift_chunk, overlap=overlap, threads=threads):
        places += found
        if len(places) > 2 * MAX_PLACES:
            crowded |= keep_best()
        if deadline.has_passed():
            break
    if keep_best() or crowded:
        return places, f"only the likeliest {MAX_PLACES} places were decoded"
    return places, image.incomplete


def _readings(window: bytes) -> Iterable[tuple[str, bytes]]:
    """The window in byte order, for each layout whose relations the sieve sees."""
    yield "bytes", window
    yield "word-swapped", np.frombuffer(window, np.uint32).byteswap().tobytes()


def _decode(trials: Sequence[_Trial], channel: Channel, threads: int, deadline: Deadline) -> None:
    """Give every place a little effort, then more and more to those that still deserve it."""
    enough = min(1.5 * channel.bottleneck + 8, MAX_EFFORT)

    def deserves(trial: _Trial, effort: int) -> bool:
        odds = trial.place.score - math.log2(trial.attempt.places)
        return effort <= min(enough, _EFFORT_AT_EVEN_ODDS + odds)

    def work(queue: Iterable[_Trial], effort: int) -> None:
        for trial in queue:
            if deadline.has_passed():
                break
            trial.attempt.run(effort, deadline)

    waiting = list(trials)
    with ThreadPoolExecutor(threads) as pool:
        for effort in range(FIRST_EFFORT, MAX_EFFORT + 1, EFFORT_STEP):
            queue = iter(waiting)
            with deadline.ending_on_error():
                list(pool.map(work, [queue] * threads, [effort] * threads))
            solved = _Claims(trial.place for trial in trials if trial.attempt.settled)
            waiting = [
                trial
                for trial in waiting
                if deserves(trial, effort + EFFORT_STEP) and not solved.overlaps(trial.place)
            ]


class _Claims:
    """Stretches of the image that are accounted for."""

    _BUCKET = 256  # no shorter than a schedule

    def __init__(self, places: Iterable[Place] = ()) -> None:
        self._buckets: dict[int, list[Place]] = {}
        for place in places:
            self.add(place)

    def add(self, place: Place) -> None:
        self._buckets.setdefault(place.address // self._BUCKET, []).append(place)

    def overlaps(self, place: Place) -> bool:
        bucket = place.address // self._BUCKET
        return any(
            -len(place.window) < place.address - other.address < len(other.window)
            for near in (bucket - 1, bucket, bucket + 1)
            for other in self._buckets.get(near, ())
        )


def _likeliest(trials: Iterable[_Trial]) -> list[tuple[_Trial, Rebuilt]]:
    """The keys that beat chance, without those that overlap a likelier one."""
    hits = [(t, best) for t in trials if (best := t.attempt.best) and best.plausible]
    claims, kept = _Claims(), []
    for trial, best in sorted(hits, key=lambda hit: -hit[1].over_chance):
        if not claims.overlaps(trial.place):
            claims.add(trial.place)
            kept.append((trial, best))
    return sorted(kept, key=lambda hit: hit[0].place.address)


def _key(trial: _Trial, best: Rebuilt) -> Key:
    kind = f"aes-{8 * len(best.key)}"
    return Key(
        kind,
        best.key.hex(),
        trial.place.address,
        trial.layout,
        best.bit_errors,
        best.certain,
        tuple(key.hex() for key in best.alternatives),
    )

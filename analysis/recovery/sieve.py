"""Picks the places in an image that are worth decoding, by their linear relations."""

import itertools
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from coldbench.analysis.recovery import library
from coldbench.analysis.recovery.channel import Channel
from coldbench.analysis.recovery.dram import REVERSE

# Schedules are arrays of words, so an odd place needs this many more bits of evidence.
_UNALIGNED_BITS = 6

# A place is decoded if it is at least this likely (as a power of 2) to be the one schedule there.
_LEAST_ODDS = -16

# No real schedule scores, or counts bits, this many standard deviations below the mean.
_SIGMAS = 4.5

# Decay is seldom known well. A schedule that lost this much more than was said still passes the
# bit counts, and a place with this score is decoded however much better a schedule should do.
_UNDERSTATED = 0.15
_ALWAYS_WORTH_BITS = 12

# That leeway ends at this share of set bits: sparser windows are mostly ordinary data.
_SPARSE = 0.23

# The relations also hold in part a few words off. Of such places only the near-best are kept.
_NEARBY = 64
_NEAR_BEST_BITS = 14

# How many words end a direct and a derived relation, by key size.
_RELATIONS = {16: 30 + 18, 24: 38 + 26, 32: 39 + 22}
_LEAST_DECAY = 0.02


@dataclass(frozen=True)
class Place:
    """A window that may be a schedule, and the bits by which its relations say so."""

    address: int
    window: bytes
    score: float


class Sieve:
    """The first stage of a blind search, for one key size."""

    def __init__(self, key_bytes: int, channel: Channel) -> None:
        self.size = library.SCHEDULE_BYTES[key_bytes]
        decay = min(max(channel.decay, _LEAST_DECAY), 1 - _LEAST_DECAY)
        reverse = max(channel.reverse, REVERSE)
        flip = (decay + reverse) / 2
        grounds = (
            Channel(decay, reverse).chances(0),
            Channel(flip, flip).chances(0),
            Channel(decay, reverse).chances(1),
        )
        counts = [_relation_counts(chances) for chances in grounds]
        weights = [np.log2(related / unrelated) for related, unrelated in counts]

        # A schedule's score under each ground state, as a normal distribution.
        relations = 32 * _RELATIONS[key_bytes]
        self._scores = []
        for (related, _), weight in zip(counts[::2], weights[::2], strict=True):
            mean = float(related @ weight)
            variance = float(related @ weight**2) - mean**2
            self._scores.append(NormalDist(relations * mean, math.sqrt(relations * variance)))

        rare = min(1 - decay + reverse, 1 + decay - reverse) / 2
        rarest = max(rare - _UNDERSTATED / 2, min(rare, _SPARSE))
        span = 32 * (key_bytes // 4 + 1)
        self._settings = (
            key_bytes,
            tuple(np.concatenate(weights)),
            _least_count(32, rarest),
            _least_count(span, rarest),
            # Halfway to an even count; sooner if a span is too short to show its ground state.
            int(min(span * (rare + 0.5) / 2, span / 2 - math.sqrt(span) / 2)),
        )

    def threshold(self, image_bytes: int) -> float:
        """The least score worth decoding in an image of this size."""
        hopeless = min(score.mean - _SIGMAS * score.stdev for score in self._scores)
        return max(min(hopeless, _ALWAYS_WORTH_BITS), math.log2(image_bytes / 4) + _LEAST_ODDS)

    def coverage(self, image_bytes: int) -> float:
        """About the share of schedules that pass, under the less favourable ground state."""
        return min(1 - score.cdf(self.threshold(image_bytes)) for score in self._scores)

    def places(
        self, data: NDArray[np.uint8], address: int, owned: int, image_bytes: int
    ) -> list[Place]:
        """The places that start in the first `owned` bytes of `data`."""
        unit = library.SIEVE_UNIT
        least = math.floor(self.threshold(image_bytes) * unit)
        hits = library.sift(library.Sieve(*self._settings, least, _UNALIGNED_BITS * unit), data)
        offsets, scores = hits["offset"].astype(np.int64), hits["score"] / unit
        best = scores.copy()
        for step in range(1, min(_NEARBY + 1, len(hits))):
            near = offsets[step:] - offsets[:-step] <= _NEARBY
            if not near.any():
                break
            np.maximum(best[step:], scores[:-step], out=best[step:], where=near)
            np.maximum(best[:-step], scores[step:], out=best[:-step], where=near)
        kept = (offsets < owned) & (scores >= best - _NEAR_BEST_BITS - np.abs(best) / 16)
        return [
            Place(address + offset, data[offset : offset + self.size].tobytes(), score)
            for offset, score in zip(offsets[kept].tolist(), scores[kept].tolist(), strict=True)
        ]


def _relation_counts(
    chances: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The chance of seeing 0 to 3 ones in three bits that XOR to zero, and in any three bits."""
    related, unrelated = np.zeros(4), np.zeros(4)
    for stored, seen in itertools.product(itertools.product((0, 1), repeat=3), repeat=2):
        chance = chances[stored, seen].prod()
        unrelated[sum(seen)] += chance / 8
        related[sum(seen)] += chance / 4 * (sum(stored) % 2 == 0)
    return related, unrelated


def _least_count(bits: int, share: float) -> int:
    """The count of set bits below which a binomial distribution has next to nothing."""
    tail, limit = 0.0, NormalDist().cdf(-_SIGMAS + 1)
    for count in range(bits):
        tail += math.comb(bits, count) * share**count * (1 - share) ** (bits - count)
        if tail > limit:
            break
    return count

"""Whether a schedule that explains a window is certainly the one that was there.

Three things can make it wrong. Chance may fit as well, when little of the window is left. A
neighbour may fit as well, because the schedule diffuses poorly and some keys differ in few of its
bits. Or the window may be something like a schedule, such as one seen a round late.
"""

import math
from dataclasses import dataclass

import numpy as np

from coldbench.analysis.recovery import library
from coldbench.analysis.recovery.channel import Channel
from coldbench.analysis.recovery.dram import REVERSE

# A certain key is likelier than all else together by this many bits: a million to one.
CERTAIN_BITS = 20

# A window with so many reverse flips that the right key would show them this rarely is a misfit.
_MISFIT_CHANCE = 1e-4

# Regular data, such as a table of pointers, can beat random data by some tens of bits as a misfit.
_MISFIT_BITS = 64

_RIVAL_WIDTH = 1024
_RIVAL_DEPTH = 72
_RIVALS = 64

# Neighbours this close in likelihood are worth trying on a disk.
_ALTERNATIVE_BITS = 12
_ALTERNATIVES = 7


@dataclass(frozen=True)
class Rebuilt:
    """The likeliest key for a window.

    `over_chance` is the bits by which it is likelier than any unrelated key, and `over_rivals`
    than its neighbours. `fits` says that its reverse flips are as few as they should be.
    `alternatives` are the neighbours that fit nearly as well, likeliest first.
    """

    key: bytes
    alternatives: tuple[bytes, ...]
    bit_errors: int
    over_chance: float
    over_rivals: float
    fits: bool

    @property
    def plausible(self) -> bool:
        """Whether it is worth showing, if only as a candidate."""
        return self.over_chance > (0 if self.fits else _MISFIT_BITS)

    @property
    def convincing(self) -> bool:
        """Whether this is the schedule that was there, or else one of its neighbours."""
        return self.fits and self.over_chance >= CERTAIN_BITS

    @property
    def certain(self) -> bool:
        return self.convincing and self.over_rivals >= CERTAIN_BITS


def judge(
    window: bytes, schedule: bytes, key_bytes: int, channel: Channel, places: float = 1
) -> Rebuilt:
    """Climb from `schedule` to its likeliest neighbour, and weigh that as one of `places` tried."""
    weights = {schedule: library.fit(window, schedule, channel)[0]}
    visited = set()
    while (best := max(weights, key=weights.__getitem__)) not in visited:
        visited.add(best)
        lost, flipped, discharged = _damage(window, best, channel)
        # Certainty must not hang on the caller's word for the decay, least of all on "no flips".
        expected = max(channel.reverse, REVERSE)
        reverse = min(max(expected, flipped / discharged), 0.49)
        wary = Channel(min(max(lost, 0.01), 0.99 - reverse), reverse)
        # A neighbour differs in a row or two, and a plan that starts in another cannot lose it.
        for plan in library.general_plans(key_bytes):
            for rival in library.decode(
                plan, window, wary, width=_RIVAL_WIDTH, depth=_RIVAL_DEPTH, near=best, room=_RIVALS
            ):
                if rival not in weights:
                    weights[rival] = library.fit(window, rival, channel)[0]

    others = sorted(weights.keys() - {best}, key=weights.__getitem__, reverse=True)
    rivals = [library.fit(window, rival, wary)[0] for rival in others]
    weight = library.fit(window, best, wary)[0]
    close = [rival for rival in others if weights[rival] > weights[best] - _ALTERNATIVE_BITS]
    return Rebuilt(
        key=best[:key_bytes],
        alternatives=tuple(rival[:key_bytes] for rival in close[:_ALTERNATIVES]),
        bit_errors=(int.from_bytes(window) ^ int.from_bytes(best)).bit_count(),
        over_chance=weight - 8 * key_bytes - math.log2(places),
        over_rivals=weight - float(np.logaddexp2.reduce(rivals)),
        fits=_chance_of_at_least(flipped, discharged * expected) > _MISFIT_CHANCE,
    )


def _damage(window: bytes, schedule: bytes, channel: Channel) -> tuple[float, int, int]:
    """The share of charged bits lost, and how many of how many discharged bits flipped."""
    ground = np.where(library.fit(window, schedule, channel)[1] > 0.5, 0xFF, 0).astype(np.uint8)
    stored = np.frombuffer(schedule, np.uint8)
    charged, changed = stored ^ ground, stored ^ np.frombuffer(window, np.uint8)
    total, lost, flipped = (
        int(np.bitwise_count(bits).sum())
        for bits in (charged, changed & charged, changed & ~charged)
    )
    return lost / total, flipped, 8 * len(window) - total


def _chance_of_at_least(count: int, mean: float) -> float:
    """The upper tail of a Poisson distribution."""
    return 1 - sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(count))

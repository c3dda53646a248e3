"""Rebuild the key of a decayed schedule whose place is known."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from coldbench.analysis.deadline import Deadline
from coldbench.analysis.recovery import library
from coldbench.analysis.recovery.channel import Channel
from coldbench.analysis.recovery.dram import REVERSE
from coldbench.analysis.recovery.judge import Rebuilt, judge
from coldbench.errors import InputError
from coldbench.host import cores

# Effort is log2 of the beam's width. A beam wider than a core's cache is run as shards.
FIRST_EFFORT = 8
EFFORT_STEP = 2
MAX_EFFORT = 30
_WIDEST = 14

# From this effort on, a plan made for the window saves more than it costs.
_TAILORED_EFFORT = 14
_BIASES = (2.0, 1.0, 3.0, 1.5, 0.5)

# From these efforts on, a convincing key needs no second opinion.
_ENOUGH = 18
_ENOUGH_IF_CERTAIN = 14

# Guesses this many bits less likely than the beam's width would admit are dropped at once.
_SLACK = 5


class Attempt:
    """The decoding of one window, which can be taken up again with more effort."""

    def __init__(self, window: bytes, channel: Channel, places: float = 1) -> None:
        sizes = {size: key_bytes for key_bytes, size in library.SCHEDULE_BYTES.items()}
        if len(window) not in sizes:
            raise InputError(f"an AES schedule is 176, 208 or 240 bytes long, not {len(window)}")
        self.window, self.channel, self.places = window, channel, places
        self.key_bytes = sizes[len(window)]
        self.best: Rebuilt | None = None
        self.settled = False
        """Whether more effort would be wasted."""
        self._judged: dict[bytes, Rebuilt] = {}

    def run(
        self,
        effort: int,
        deadline: Deadline,
        spread: Callable[[Callable[[int], None], range], Iterable[None]] = map,
    ) -> None:
        """Decode with a beam of 2^effort, whose shards `spread` may give to threads."""
        plan = self._plan(effort)
        shard_bits = max(0, effort - _WIDEST)

        def run_shard(shard: int) -> None:
            if self.settled or deadline.has_passed():
                return
            for schedule in library.decode(
                plan,
                self.window,
                self.channel,
                width=1 << (effort - shard_bits),
                depth=effort + _SLACK,
                shard_bits=shard_bits,
                shard=shard,
            ):
                self._consider(schedule, effort)

        before = self.best
        list(spread(run_shard, range(1 << shard_bits)))
        # A narrow beam can end on a distant neighbour, so a second plan has to agree.
        if before and before.certain and self.best and self.best.key == before.key:
            self.settled = True

    def _consider(self, schedule: bytes, effort: int) -> None:
        if schedule not in self._judged:
            rebuilt = judge(self.window, schedule, self.key_bytes, self.channel, self.places)
            self._judged[schedule] = rebuilt
            self.best = max(list(self._judged.values()), key=lambda each: each.over_chance)
        if self.best and self.best.convincing:
            self.settled |= effort >= (_ENOUGH_IF_CERTAIN if self.best.certain else _ENOUGH)

    def _plan(self, effort: int) -> bytes:
        if effort >= _TAILORED_EFFORT:
            # A new bias gives a new path, on which the right guesses may rank better.
            bias = _BIASES[effort // EFFORT_STEP % len(_BIASES)]
            beam = min(4 << (effort - _TAILORED_EFFORT) // 2, 256)
            work, plan = library.plan(self.key_bytes, self.window, self.channel, beam, bias)
            if work < float("inf"):
                return plan
        return library.general_plans(self.key_bytes)[effort // EFFORT_STEP % 4]


@dataclass(frozen=True)
class Recovery:
    """The likeliest key, if any was likelier than chance, and whether the search was cut short."""

    rebuilt: Rebuilt | None
    timed_out: bool


def rebuild(
    window: bytes,
    decay: float,
    *,
    reverse: float = REVERSE,
    threads: int | None = None,
    time_limit: float = 60,
) -> Recovery:
    """Rebuild the key from `window`, the decayed bytes of one whole schedule in byte order.

    `decay` is the share of charged bits lost, and `reverse` the share of discharged bits flipped.
    The ground state is inferred, and may change within the window.
    """
    attempt, deadline = Attempt(bytes(window), Channel(decay, reverse)), Deadline(time_limit)
    with ThreadPoolExecutor(thread_count(threads)) as pool, deadline.ending_on_error():
        for effort in range(FIRST_EFFORT, MAX_EFFORT + 1, EFFORT_STEP):
            if attempt.settled or deadline.has_passed():
                break
            attempt.run(effort, deadline, pool.map)
    best = attempt.best if attempt.best and attempt.best.plausible else None
    return Recovery(best, timed_out=deadline.was_hit and not attempt.settled)


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"at least one thread is needed, not {threads}")
    return threads or cores()

"""A running machine is attacked at many instants, which the seed draws and no defence knows."""

import itertools
import random
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from threading import Event

from coldbench.analysis.findings import Match
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.scan import Searcher
from coldbench.attacks.base import Attack, Capture
from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Memory, Range
from coldbench.emu.mirror import Mirror
from coldbench.records.boot import Finding
from coldbench.secrets import Secret
from coldbench.systems.victim import Victim
from coldbench.systems.work import OwnerSettings

MEAN_GAP = 0.02
"""In seconds for which the machine runs. The gaps are exponential, so no rhythm can dodge them."""

ROUNDS = 3
"""Of the owner's work. A slow host then adds instants, rather than hide part of the work."""

_RAM = "ram"

Instant = Mapping[str, Sequence[Match]]
"""The copies that the memory held at one instant, by their secret's name."""


class _Followed:
    """The copies in one memory. Only the pages that changed are searched again."""

    def __init__(self, memory: Memory, searcher: Searcher, mirror: Mirror) -> None:
        self._memory, self._searcher, self._mirror = memory, searcher, mirror
        self._copies: dict[tuple[str, int], Match] = {}  # By name and offset in the memory's file.

    def copies(self) -> Iterator[tuple[str, Match]]:
        if spans := self._with_neighbours(self._mirror.update()):
            self._search(spans)
        return ((name, copy) for (name, _), copy in self._copies.items())

    def _with_neighbours(self, changed: Sequence[Range]) -> list[Range]:
        """A copy can lie partly in a page that did not change."""
        spans: list[Range] = []
        for start, end in changed:
            start = max(start - PAGE_SIZE, 0)
            if spans and start <= spans[-1].end:
                start = spans.pop().start
            spans.append(Range(start, end + PAGE_SIZE))
        return spans

    def _search(self, spans: Sequence[Range]) -> None:
        starts, memory = [span.start for span in spans], self._memory
        for name, offset in list(self._copies):
            index = bisect_right(starts, offset) - 1
            # One that starts in the last neighbour is untouched, and might not be seen whole.
            if index >= 0 and offset < spans[index].end - PAGE_SIZE:
                del self._copies[name, offset]
        # Laid end to end, scattered pages are searched as fast as neighbours.
        sizes = [min(span.end, memory.size) - span.start for span in spans]
        places = list(itertools.accumulate(sizes[:-1], initial=0))
        pieces = [
            Piece(place, size, file=memory.fd, offset=start)
            for place, size, start in zip(places, sizes, starts, strict=True)
        ]
        for found in self._searcher.search(pieces):
            for copy in found.copies:
                index = bisect_right(places, copy.address) - 1
                offset = starts[index] + copy.address - places[index]
                placed = replace(copy, address=memory.address(offset), image=memory.name)
                self._copies.setdefault((found.name, offset), placed)


@dataclass(frozen=True)
class Sampled:
    """What each instant held within the attack's reach. The real attack struck at the last."""

    instants: Sequence[Instant]
    capture: Capture

    def counted(self, struck: Finding) -> Finding:
        """What the real attack found of a secret, with what the other instants add."""
        leaks = [copies for copies in map(self._copies_of(struck.name), self.instants) if copies]
        if struck.leaked and not leaks:  # It lay where no sample looks, such as in a register.
            return struck
        counts = {"instants": len(self.instants), "instants_leaked": len(leaks)}
        if struck.leaked or not leaks:
            return struck.model_copy(update=counts)
        places = sorted(max(leaks, key=_strength), key=lambda copy: -copy.bits)
        longest = max(struck.longest_match, *(copy.length for copy in places))
        shown = {"leaked": True, "places": places, "bits": places[0].bits, "longest_match": longest}
        return struck.model_copy(update=counts | shown)

    def notes(self, struck: Sequence[Finding]) -> Iterator[str]:
        """Why secrets that are not in the real attack's images have leaked all the same."""
        missed = [each.name for each in struck if self.counted(each).leaked > each.leaked]
        if lost := [name for name in missed if self._copies_of(name)(self.instants[-1])]:
            yield (
                f"The attack itself overwrote every copy of {', '.join(lost)}. That is no "
                "protection, since in another boot they can lie elsewhere. The places are from "
                "before it struck."
            )
        if earlier := [name for name in missed if name not in lost]:
            yield (
                f"The images are of the last instant, at which {', '.join(earlier)} did not "
                "leak. The places are those of an earlier instant."
            )

    def _copies_of(self, name: str) -> Callable[[Instant], list[Match]]:
        return lambda instant: [copy for copy in instant.get(name, ()) if self._takes(copy)]

    def _takes(self, copy: Match) -> bool:
        """Whether the real attack takes that place at all. What it overwrites there counts."""
        ram, *others = self.capture.images
        if copy.image != _RAM:
            return any(image.name == copy.image for image in others)
        return any(start <= copy.address < end for start, end in (*ram.ranges, *ram.blocked))


def _strength(copies: Sequence[Match]) -> float:
    return max(copy.bits for copy in copies)


def owners_work(owner: OwnerSettings, victim: Victim) -> Callable[[], None] | None:
    """One round of what the owner does during a look, if anything."""
    match owner.work:
        case "idle":
            return None
        case "own":
            return lambda: victim.take(*victim.own_work)
        case kind:
            return lambda: victim.work(heavy=kind == "heavy")


def work_through_a_look(owner: OwnerSettings, victim: Victim) -> None:
    """Let the machine run, and its owner work, for as long as `sample` does."""
    with _working(owners_work(owner, victim), abandon=False) as has_worked:
        time.sleep(owner.instants * MEAN_GAP)
        while not has_worked():
            time.sleep(MEAN_GAP)


def sample(
    victim: Victim,
    attack: Attack,
    secrets: Sequence[Secret],
    *,
    count: int,
    work: Callable[[], None] | None,
    strike: Callable[[], Capture],
    passed: Callable[[Instant], None] = lambda instant: None,
) -> Sampled:
    """Look at `count` instants or more, while the owner repeats `work`, and `strike` at the last.

    It goes on until `ROUNDS` rounds of that work are done. `passed` gets each instant but the
    last, while the machine is still paused.
    """
    machine, searcher, gaps = victim.machine, Searcher(secrets), random.Random(victim.seed)
    instants: list[Instant] = []
    followed: dict[str, _Followed] = {}
    enough = 0
    with ExitStack() as mirrors, _working(work, abandon=attack.disturbs) as has_worked:
        while True:
            time.sleep(gaps.expovariate(1) * MEAN_GAP if instants else 0)
            with machine.paused():
                now: dict[str, list[Match]] = {}
                for memory in machine.chips():
                    if memory.name not in followed:
                        mirror = mirrors.enter_context(closing(Mirror(memory)))
                        followed[memory.name] = _Followed(memory, searcher, mirror)
                    for name, copy in followed[memory.name].copies():
                        if memory.name != _RAM or attack.reaches(victim, copy.address):
                            now.setdefault(name, []).append(copy)
                instants.append(now)
                if has_worked() and len(instants) >= count:
                    enough = enough or len(instants)
                    if not attack.disturbs or _worth_the_strike(instants, enough):
                        return Sampled(instants, strike())
                passed(now)


def _worth_the_strike(instants: Sequence[Instant], enough: int) -> bool:
    """An attack that strikes once waits, up to as long again, for an instant that shows most."""
    most = max(map(len, instants))
    return len(instants[-1]) == most or len(instants) >= 2 * enough


@contextmanager
def _working(work: Callable[[], None] | None, *, abandon: bool) -> Iterator[Callable[[], bool]]:
    """Repeat `work` in a thread. Yields a test of whether enough is done, which raises its error.

    At the end the last round is finished, unless the machine is ruined and it is to be abandoned.
    """
    if not work:
        yield lambda: True
        return
    stop, done = Event(), Event()

    def repeat() -> None:
        finished = 0
        while not stop.is_set():
            work()
            if (finished := finished + 1) >= ROUNDS:
                done.set()

    def has_worked() -> bool:
        if rounds.done():
            rounds.result()
        return done.is_set()

    thread = ThreadPoolExecutor(1)
    rounds = thread.submit(repeat)
    try:
        yield has_worked
    finally:
        stop.set()
        thread.shutdown(wait=False)  # A round that is left ends when its machine does.
    if not abandon:
        rounds.result()

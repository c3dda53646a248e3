"""Tails' measure of a wipe: memory is filled with a pattern, and what survives is counted."""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from coldbench.attacks.base import Capture
from coldbench.emu.memory import MemoryImage, written
from coldbench.records.boot import Coverage, Finding
from coldbench.runner.holders import holders
from coldbench.secrets import Pattern
from coldbench.sizes import KIB
from coldbench.systems.victim import Victim

SAMPLE_SIZE = 100

_RAM = "ram"
_BLOCK = 256 * KIB


def coverage(images: Sequence[MemoryImage], pattern: Pattern) -> list[Coverage]:
    """Count the whole copies in each image that has any."""
    return [each for image in images if (each := _count(image, pattern)).size]


def explained(found: Finding, capture: Capture, victim: Victim, notes: list[str]) -> Finding:
    """A pattern's finding with who holds it in RAM. If that is not known, `notes` says why."""
    if found.coverage is None:
        return found
    counts, files = list(found.coverage), {image.name: image.path for image in capture.images}
    for number, each in enumerate(counts):
        if each.image == _RAM:
            owners = holders(victim, files[_RAM], each.sample, notes).values()
            kinds = Counter(owner.kind for owner in owners)
            shares = {kind: count / kinds.total() for kind, count in kinds.most_common()}
            counts[number] = each.model_copy(update={"holders": shares})
    return found.model_copy(update={"coverage": counts})


def _count(image: MemoryImage, pattern: Pattern) -> Coverage:
    word = pattern.value
    with image.path.open("rb") as file:
        spans = written(file.fileno(), 0, image.path.stat().st_size)
        starts = sorted({at for s in spans for at in range(s.start & -_BLOCK, s.end, _BLOCK)})

        def block(number: int) -> bytes:
            """Just long enough for the copies that start in it."""
            return os.pread(file.fileno(), _BLOCK + len(word) - 1, starts[number])

        def address(copy: int) -> int:
            number = bisect_right(before, copy) - 1
            data = block(number)
            after = data.split(word, copy - before[number] + 1)[-1]
            return starts[number] + len(data) - len(after) - len(word)

        before = list(accumulate((block(n).count(word) for n in range(len(starts))), initial=0))
        copies, taken = before[-1], min(before[-1], SAMPLE_SIZE)
        sample = [address((2 * n + 1) * copies // (2 * taken)) for n in range(taken)]
    size = copies * len(pattern.line)
    share = size / max(sum(span.size for span in image.ranges), size, 1)
    return Coverage(image=image.name, size=size, share=share, sample=sample)

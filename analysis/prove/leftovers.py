"""Finds the secrets that a routine leaves in memory, and remembers what put each one there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from coldbench.analysis.prove.binary import Span
from coldbench.analysis.prove.labels import SECRET
from coldbench.analysis.prove.state import PAGE, Memory


@dataclass(frozen=True)
class Store:
    at: int
    """The instruction, or the call of the library function that stores."""
    binding: str | None = None
    """The function that the dynamic linker was binding, if it was the linker that stored."""


@dataclass(frozen=True)
class Leftover:
    """Secret bytes in a row."""

    span: Span
    store: Store | None
    """One that puts a secret in the first byte. None if it has been there from the start."""


@dataclass
class Leftovers:
    _stores: dict[int, Store] = field(default_factory=dict)

    def note(self, span: Span, store: Store) -> None:
        self._stores.update(dict.fromkeys(range(span.start, span.end), store))

    def find(
        self, memory: Memory, within: Iterable[Span], spared: Sequence[Span] = ()
    ) -> Leftover | None:
        """The first in these spans. The routine's own come before the dynamic linker's."""
        left = set()
        for span in within:
            cells = memory.read(span.start, span.size)
            for other in spared:
                start, end = max(other.start, span.start), min(other.end, span.end)
                if start < end:
                    cells[start - span.start : end - span.start] = [0] * (end - start)
            if SECRET in cells:
                left |= {at for at, cell in enumerate(cells, span.start) if cell == SECRET}
        left = {at for at in left if not self._stores.get(at, Store(0)).binding} or left
        if not left:
            return None
        end = start = min(left)
        while end in left:
            end += 1
        return Leftover(Span(start, end - start), self._stores.get(start))


def written(memory: Memory) -> list[Span]:
    """The pages that can hold a secret."""
    return [Span(number * PAGE, PAGE) for number in memory.changed]

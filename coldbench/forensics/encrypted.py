"""Who touches encrypted memory, and who copies from it to plain memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from coldbench.emu.trace.binary import Frame
from coldbench.emu.trace.symbols import Symbols
from coldbench.emu.trace.tracer import Tally

PROGRAMS = "(user space)"


@dataclass(frozen=True)
class Toucher:
    """A function of the kernel, or `PROGRAMS`, and its accesses to encrypted memory."""

    function: str
    loads: int
    stores: int


@dataclass(frozen=True)
class Copier:
    """Code that copied `size` bytes, in all, from encrypted memory to plain memory."""

    chain: tuple[Frame, ...]
    size: int


@dataclass(frozen=True)
class Tracked:
    """Each with the busiest first."""

    touchers: tuple[Toucher, ...]
    copiers: tuple[Copier, ...]


def track(tallies: Iterable[Tally], symbols: Symbols) -> Tracked:
    """Sum up the instructions of each function."""
    loads: Counter[str] = Counter()
    stores: Counter[str] = Counter()
    copied: Counter[tuple[str, ...]] = Counter()
    chains: dict[tuple[str, ...], tuple[Frame, ...]] = {}
    for tally in tallies:
        frames = symbols.frames(tally.chain)
        names = tuple(frame.function or frame.module or str(frame) for frame in frames)
        loads[names[0] if names else PROGRAMS] += tally.loads
        stores[names[0] if names else PROGRAMS] += tally.stores
        copied[names] += tally.copied
        chains.setdefault(names, frames)
    return Tracked(
        tuple(
            Toucher(name, loads[name], stores[name]) for name, _ in (loads + stores).most_common()
        ),
        tuple(Copier(chains[names], size) for names, size in (+copied).most_common()),
    )

"""The history of each copy of a secret, from a tracer's records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coldbench.analysis.findings import Match
from coldbench.analysis.known.forms import Form
from coldbench.analysis.volatility.owner import Owner
from coldbench.emu.trace.binary import Frame
from coldbench.emu.trace.symbols import Symbols
from coldbench.emu.trace.tracer import Chain, Event, Tracer
from coldbench.records.rates import joined


@dataclass(frozen=True)
class Store:
    """One instruction's stores to a copy. `chain` is the instruction, then its callers."""

    chain: tuple[Frame, ...]
    seconds: float | None = None
    count: int = 1


@dataclass(frozen=True)
class Copy:
    """A piece of the secret at one physical address."""

    address: int
    size: int
    form: str
    remains: bool
    """Whether a cold boot would find it at the end of the trace."""
    stores: tuple[Store, ...]
    overwritten: Store | None = None
    watched: bool = True
    """If not, the copy was only found at the end, and `stores` has the last stores to its place."""
    flushed: bool | None = None
    """Once overwritten, whether that left the cache. If not, DRAM may still hold the copy."""
    holder: Owner | None = None
    """For a copy that remains, who has that memory."""


@dataclass(frozen=True)
class Exposed:
    """For how much of a period, from `start` to `end`, some copy was in RAM. All is in seconds."""

    start: float
    end: float
    share: float
    longest: float
    copies: int
    """How many were there at any time in the period, however briefly."""


def exposed(copies: Iterable[Copy], start: float, end: float) -> Exposed:
    """A copy counts from `start` if its making was not seen, and to `end` if its end was not."""
    spans = []
    for copy in copies:
        made = copy.stores[0].seconds if copy.stores else None
        gone = copy.overwritten.seconds if copy.overwritten else None
        span = max(made or start, start), min(gone or end, end)
        if span[0] <= span[1]:
            spans.append(span)
    lengths = [until - since for since, until in joined(spans)]
    share = sum(lengths) / (end - start) if end > start else float(bool(spans))
    longest = round(max(lengths, default=0), 6)
    return Exposed(round(start, 6), round(end, 6), round(share, 6), longest, len(spans))


def _overlap(copy: Copy, match: Match) -> bool:
    return copy.address < match.address + match.length and match.address < copy.address + copy.size


def watched_copies(
    tracer: Tracer,
    events: Iterable[Event],
    forms: Sequence[tuple[Form, int]],
    ram: Path,
    symbols: Symbols,
) -> Iterator[Copy]:
    """Those that the tracer saw being made. Each form comes with its shortest match."""
    histories: dict[int, list[Event]] = {}
    for event in events:
        histories.setdefault(event.copy, []).append(event)
    for history in histories.values():
        end = history.pop() if history[-1].size == 0 else None
        stores: dict[Chain, Store] = {}
        for event in history:
            earlier = stores.get(event.chain) or Store(
                symbols.frames(event.chain), event.seconds, 0
            )
            stores[event.chain] = replace(earlier, count=earlier.count + 1)
        start = min(event.address for event in history)
        size = max(event.address + event.size for event in history) - start
        overwritten = Store(symbols.frames(end.chain), end.seconds) if end else None
        form, shortest = forms[history[0].pattern]
        # A device can overwrite a copy unseen, so RAM has the last word.
        remains = not end and _holds(ram, start, size, form.data, shortest)
        flushed = tracer.flushed_since(end, start, size) if end else None
        yield Copy(
            start, size, form.name, remains, tuple(stores.values()), overwritten, flushed=flushed
        )


def _holds(ram: Path, address: int, size: int, pattern: bytes, shortest: int) -> bool:
    with ram.open("rb") as image:
        image.seek(address)
        data = image.read(size)
    return any(data[at : at + shortest] in pattern for at in range(size - shortest + 1))


def unwatched_copies(
    writers: Mapping[Match, list[Chain]], watched: Sequence[Copy], symbols: Symbols
) -> list[Copy]:
    """Those that only the final search found, each with the last stores to its place."""
    remaining = [copy for copy in watched if copy.remains]
    return [
        Copy(
            match.address,
            match.length,
            match.form,
            remains=True,
            stores=tuple(Store(symbols.frames(chain)) for chain in chains),
            watched=False,
        )
        for match, chains in writers.items()
        if not any(_overlap(copy, match) for copy in remaining)
    ]

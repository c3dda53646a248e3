"""coldbench trace"""

from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Option

from coldbench import show
from coldbench.cli.options import (
    Cpus,
    Defence,
    Derived,
    DiskImage,
    Firmware,
    Follow,
    Json,
    Memory,
    Out,
    Public,
    System,
)
from coldbench.config import settings
from coldbench.forensics.copies import Copy, Store
from coldbench.forensics.encrypted import Tracked
from coldbench.forensics.trace import Trace, trace
from coldbench.records import following

_BUSIEST_SHOWN = 12


def command(
    defence: Defence,
    secret: Annotated[str, Option(metavar="NAME", help="The secret to follow.")],
    state: Annotated[str | None, Option(help="Stop: awake, asleep, s2idle or off.")] = None,
    look: Annotated[str | None, Option(help="Trace until this look. Default: the last.")] = None,
    system: System = None,
    firmware: Firmware = None,
    image: DiskImage = None,
    memory: Memory = "512M",
    cpus: Cpus = 2,
    seed: Annotated[int | None, Option(help="Fixes the secrets. Default: random.")] = None,
    pairs: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the defence.")
    ] = None,
    depth: Annotated[int, Option(min=1, help="The frames to show of each call chain.")] = 8,
    follow: Follow = False,
    public: Public = None,
    derived: Derived = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Name the code that puts a secret in RAM, and say when each copy was overwritten.

    Exits with 1 if a copy, or with --follow residue, is in RAM at any time during the look.
    """
    chosen = settings.parse(pairs or ())
    result = trace(
        defence,
        secret,
        state=state,
        look=look,
        system=system,
        firmware=firmware,
        image=image,
        memory=memory,
        cpus=cpus,
        seed=seed,
        settings=chosen,
        follow=follow,
        public=public or (),
        derived=derived or (),
        out=out,
    )
    text = show.printable("\n".join(_describe(result, depth)))
    print(show.as_json(result) if as_json else text)
    raise typer.Exit(1 if result.leaks else 0)


def _describe(result: Trace, depth: int) -> Iterator[str]:
    if result.encrypted:
        yield from _encrypted(result.encrypted, depth)
    # The same code often makes the same copy again and again; what remains is shown last.
    alike: dict[object, list[Copy]] = {}
    for copy in sorted(result.copies, key=lambda copy: copy.remains):
        chains = tuple(store.chain[:depth] for store in copy.stores)
        wiper = copy.overwritten and copy.overwritten.chain[:1]
        alike.setdefault(copy if copy.remains else (chains, wiper, copy.flushed), []).append(copy)
    for copy, *others in alike.values():
        fate = {True: "gone", False: "overwritten, but not flushed", None: "gone"}[copy.flushed]
        fate = "REMAINS" if copy.remains else fate
        more = f", and {len(others)} more like it" if others else ""
        yield f"{copy.size} bytes at {copy.address:#x} ({copy.form}): {fate}{more}"
        if copy.holder:
            yield f"  held by {copy.holder}"
        for store in copy.stores:
            yield from _store("stored" if copy.watched else "last store there", store, depth)
        if not copy.stores:
            yield "  no CPU stored there: a device did"
        if copy.overwritten:
            yield from _store("overwritten", copy.overwritten, min(depth, 3))
        elif not copy.remains:
            yield "  overwritten by no CPU's store"
        yield ""
    yield from result.notes
    yield from result.exposure()
    if result.followed:
        verdict = "SUSPECT" if result.followed.suspect else "Under 64 bits of residue"
        yield f"{verdict}: it was followed from {result.followed.entered}, in a boot of its own."
        yield from (f"  {line}" for line in following.describe(result.followed))
    yield "A device's writes, and unusual forms, are seen only by the search at the end."
    s = result.scenario
    basis: following.Basis = "following" if result.followed else "search"
    yield (
        f"{result.secret} under {s.defence}, {s.state}, seed {s.seed}: {len(result.remaining)} of "
        f"{len(result.copies)} copies remain. This rests on {following.BASIS[basis]}. "
        "Times are emulated."
    )


def _encrypted(tracked: Tracked, depth: int) -> Iterator[str]:
    yield f"{len(tracked.touchers)} functions touch encrypted memory. The busiest:"
    for each in tracked.touchers[:_BUSIEST_SHOWN]:
        yield f"  {each.loads:>13,} loads {each.stores:>13,} stores  {each.function}"
    yield ""
    yield f"{len(tracked.copiers)} call chains copy from it to plain memory. The busiest:"
    for copier in tracked.copiers[:_BUSIEST_SHOWN]:
        yield from _store(f"{copier.size:,} bytes", Store(copier.chain), depth)
    yield ""


def _store(verb: str, store: Store, depth: int) -> Iterator[str]:
    when = "" if store.seconds is None else f" at {store.seconds:.3f} s"
    for level, frame in enumerate(store.chain[:depth]):
        yield f"      from {frame}" if level else f"  {verb}{when} by {frame}"

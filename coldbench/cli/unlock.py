"""`coldbench unlock`."""

from pathlib import Path
from typing import Annotated

import typer

from coldbench import show
from coldbench.analysis.scan import DecaySearch
from coldbench.cli.image_options import Decay, Reverse, TimeLimit, decay_search
from coldbench.cli.options import Json
from coldbench.emu.guest.planting import FILE_DATA
from coldbench.errors import InputError
from coldbench.forensics.unlock import Break, unlock, unlock_run
from coldbench.show import printable

STAYED_SHUT = 1
_SHOWN = 256


def _describe(attempt: Break) -> str:
    if attempt.key is None:
        return f"{attempt.volume} stays shut: {attempt.keys_tried} keys were tried."
    partition = f"Partition {attempt.partition} of " if attempt.partition else ""
    text = f"{partition}{attempt.volume} opens with the key {attempt.key.hex()}"
    if attempt.content is not None:
        more = "..." if len(attempt.content) > _SHOWN else ""
        text += f"\n  {attempt.file}, {len(attempt.content)} bytes: "
        text += attempt.content[:_SHOWN].hex() + more
    return text


def command(
    source: Annotated[Path, typer.Argument(help="A memory image, or a run's folder.")],
    volume: Annotated[
        Path | None, typer.Argument(help="With an image: a LUKS volume, or a disk that has one.")
    ] = None,
    read: Annotated[
        str | None, typer.Option(metavar="PATH", help="A file to read; in a run, the planted one.")
    ] = None,
    header: Annotated[Path | None, typer.Option(metavar="FILE", help="A detached header.")] = None,
    partition: Annotated[
        int | None, typer.Option(metavar="N", help="Try only this partition of the disk.")
    ] = None,
    decay: Decay = None,
    reverse: Reverse = DecaySearch.reverse,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Open an encrypted volume with keys found in memory alone, and read a file from it.

    Exit status: 0 if a volume opens; 1 if none does; 2 for bad input; 3 if none opens and time ran
    out, or the image is incomplete.
    """
    search = decay_search(decay, reverse, time_limit)
    if volume:
        attempt = unlock(
            source,
            volume,
            decay=search,
            read=read,
            header=header,
            partition=partition,
            time_limit=time_limit,
        )
        attempts = {"image": attempt}
    elif not source.is_dir():
        raise InputError(f"{source} is not a run's folder; after an image, name the volume")
    elif decay is not None:
        raise InputError("a run records its own decay; --decay goes with an image")
    elif header or partition is not None:
        raise InputError("a run keeps its own volumes; --header and --partition go with an image")
    else:
        attempts = unlock_run(source, read=read or FILE_DATA, time_limit=time_limit)

    if as_json:
        volumes = [{"name": name, **vars(each)} for name, each in attempts.items()]
        print(show.as_json({"volumes": volumes}, 2))
    else:
        print(printable("\n".join(map(_describe, attempts.values()))))
    if not any(each.opened for each in attempts.values()):
        raise typer.Exit(STAYED_SHUT)

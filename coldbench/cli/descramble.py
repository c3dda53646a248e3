"""`coldbench descramble`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from coldbench.analysis.recovery.descramble import PERIOD, Known, descramble
from coldbench.cli.image_options import parse_address
from coldbench.cli.options import Json
from coldbench.errors import InputError


def command(
    image: Annotated[Path, typer.Argument(help="A scrambled memory image.")],
    out: Annotated[Path, typer.Argument(help="The raw image to write; it must not exist.")],
    period: Annotated[
        int, typer.Option(help="The keystream's length in bytes, or a multiple of it.")
    ] = PERIOD,
    known: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Known plaintext; by default, zeros.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where the known plaintext lay.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Undo DDR3-style scrambling from known plaintext."""
    if (known is None) != (at is None):
        raise InputError("--known and --at go together")
    if known and not known.is_file():
        raise InputError(f"{known} is not a file")
    plaintext = Known(parse_address(at), known.read_bytes()) if known and at else None
    found = descramble(image, out, period=period, known=plaintext)
    if as_json:
        fields = {"keystream": found.pattern.hex(), "blocks": found.blocks, "noise": found.noise}
        print(json.dumps(fields, indent=2))
    elif any(found.pattern):
        noise = f"{found.noise:.3f}"
        print(
            f"Removed a keystream of {len(found.pattern)} bytes; {found.noise:.1%} of bits flipped."
        )
        if found.noise:
            print(f"To find keys, scan with --decay {noise} --reverse {noise}.")
    else:
        print("The image was not scrambled; the copy is unchanged.")

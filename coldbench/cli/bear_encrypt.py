"""coldbench bear-encrypt"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coldbench.cli.options import Json
from coldbench.config import settings
from coldbench.defences.bear.tool import bear_encrypt
from coldbench.show import printable


def command(
    sources: Annotated[list[Path], Argument(help="C files, or one ELF file.")],
    key: Annotated[
        Path, Option(metavar="FILE", help="The chip's device key; made if it does not exist.")
    ] = Path("device.key"),
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: NAME.bear.")] = None,
    name: Annotated[
        str | None, Option(help="What the shell calls it. Default: the first file's name.")
    ] = None,
    pairs: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="mode, protect, heap, stack or blocks."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Build a C program for Bear, and encrypt it for one chip."""
    made = bear_encrypt(*sources, key=key, out=out, name=name, settings=settings.parse(pairs or ()))
    if as_json:
        print(json.dumps(asdict(made)))
        return
    if made.new_key:
        print(printable(f"Made a new device key, {made.key}."))
    sizes = ", ".join(f"{part} {size}" for part, size in made.sizes.items())
    print(printable(f"Wrote {made.image}: {made.mode}, protect={made.protect}; bytes: {sizes}."))

"""coldbench hypnoguard-deb"""

import json
from pathlib import Path
from typing import Annotated

import typer

from coldbench.cli.options import Json
from coldbench.defences.hypnoguard.package import hypnoguard_deb
from coldbench.show import printable


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put it.")] = Path(),
    as_json: Json = False,
) -> None:
    """Build Hypnoguard's package for Debian 13, and print its path."""
    built = str(hypnoguard_deb(out))
    print(json.dumps({"package": built}) if as_json else printable(built))

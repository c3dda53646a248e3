"""`coldbench symbols`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from coldbench.analysis.volatility import PLUGINS
from coldbench.cli.options import Json
from coldbench.runner.holders import symbols

Kernel = Annotated[
    Path | None,
    typer.Option(metavar="VMLINUX", help="A kernel with BTF and kallsyms, if not the guests' own."),
]


def command(
    kernel: Kernel = None,
    plugins: Annotated[
        bool, typer.Option("--plugins", help="Print the folder of our plugins instead.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Make a kernel's symbol table, and print the folder to give to `vol --symbol-dirs`."""
    if as_json:
        print(json.dumps({"symbols": str(symbols(kernel)), "plugins": str(PLUGINS)}, indent=2))
    else:
        print(PLUGINS if plugins else symbols(kernel))

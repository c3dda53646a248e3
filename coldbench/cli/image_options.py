"""Options of the commands that analyse an image."""

from typing import Annotated

import typer

from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import DecaySearch
from coldbench.errors import InputError

Secrets = Annotated[
    list[str] | None, typer.Option(metavar="HEX", help="A known secret; repeatable.")
]
Decay = Annotated[
    float | None,
    typer.Option(metavar="FRACTION", help="Also rebuild keys that lost this share of charge."),
]
Reverse = Annotated[
    float, typer.Option(help="With --decay: the share of bits that flipped the other way.")
]
TimeLimit = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        help=f"Stop after this long. By default only --decay stops: at {DecaySearch.time_limit} s.",
    ),
]


def parse_secrets(texts: list[str] | None) -> list[Secret]:
    """Named by their order."""
    return [Secret.from_hex(text, f"#{n}") for n, text in enumerate(texts or (), start=1)]


def decay_search(decay: float | None, reverse: float, limit: float | None) -> DecaySearch | None:
    """The search that the three options ask for, if any."""
    if decay is not None:
        return DecaySearch(decay, reverse, DecaySearch.time_limit if limit is None else limit)
    if reverse != DecaySearch.reverse:
        raise InputError("--reverse goes with --decay")
    return None


def parse_address(text: str) -> int:
    """Decimal, or hex after `0x`."""
    try:
        if (address := int(text, 0)) >= 0:
            return address
    except ValueError:
        pass
    raise InputError(f"{text!r} is not an address, such as 0x1f000")

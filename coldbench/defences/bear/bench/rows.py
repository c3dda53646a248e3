"""The two kinds of row that the tables are made of."""

from coldbench.bench.base import Figure, Row, compare

INSTRUCTIONS = "instructions"


def cost(
    name: str,
    unit: str,
    ours: float,
    peer: float | None = None,
    peer_name: str | None = None,
    *,
    size: int | None = None,
    target: float | None = None,
) -> Row:
    theirs = None if peer is None else Figure.of([peer])
    return compare(
        *("bear", name, unit, Figure.of([ours]), theirs, peer_name),
        where="emulated",
        lower_is_better=True,
        size=size,
        target=target,
    )


def ratio(name: str, ours: float, paper: float | None, *, size: int | None = None) -> Row:
    """Our ratio of instructions beside the paper's ratio of cycles."""
    return cost(name, "times", ours, paper, "the paper", size=size)

"""`bench tresor`: the cipher natively, and the paper's experiments in a guest."""

from coldbench.bench.base import Options, Result
from coldbench.defences.tresor.bench import dm_crypt, nmi, speed, table4, table5


def measure(options: Options) -> Result:
    """A part does its work only if one of its rows is wanted."""
    native = speed.measure(options)
    emulated = [row for part in (dm_crypt, table4, table5, nmi) for row in part.rows(options)]
    return Result((*native.rows, *emulated), native.missing)

"""`bench hypercrypt`: the paper's experiments in a guest, and its policies on recorded traces."""

from coldbench.bench.base import Options, Result
from coldbench.defences.hypercrypt.bench import experiments, policies


def measure(options: Options) -> Result:
    """A part does its work only if one of its rows is wanted."""
    return Result((*experiments.rows(options), *policies.rows(options)))

"""`bench hypercrypt`: the paper's experiments, exposure against cost, and policies on traces."""

from coldbench.bench.base import Options, Result
from coldbench.defences.hypercrypt.bench import experiments, exposure, policies


def measure(options: Options) -> Result:
    """A part does its work only if one of its rows is wanted."""
    return Result((*experiments.rows(options), *exposure.rows(options), *policies.rows(options)))

"""Charts and tables from stored results. It needs the `report` extra.

`load` reads a result set. The other functions turn one into charts or tables, and give none if the
set has nothing for them. A plug-in's `Paper` is made of `PaperClaim`s, each with a judge such as
`verdicts`.
"""

from collections.abc import Iterable

from coldbench.errors import BrokenError

try:
    from coldbench.reports.blocks import Block, Chart, Table
    from coldbench.reports.changes import compare
    from coldbench.reports.claims import Claim as PaperClaim
    from coldbench.reports.claims import Paper, measured, not_measurable, verdicts
    from coldbench.reports.decay import decayed_runs, fading, recovery
    from coldbench.reports.grid import grid
    from coldbench.reports.lifetime import lifetimes
    from coldbench.reports.maps import memory_map, memory_maps
    from coldbench.reports.matches import matches
    from coldbench.reports.performance import benchmarks, ciphers, delay, scaling, scanner
    from coldbench.reports.rates import rates
    from coldbench.reports.results import Results, load
    from coldbench.reports.samples import stored_or_sampled
    from coldbench.reports.sections import costs, leaks, paper_tables
except ModuleNotFoundError as error:
    raise BrokenError(
        f"a report needs the `report` extra, for {error.name}: pip install 'coldbench[report]'"
    ) from error

__all__ = [
    "Chart",
    "Paper",
    "PaperClaim",
    "Results",
    "Table",
    "benchmarks",
    "ciphers",
    "compare",
    "costs",
    "decayed_runs",
    "delay",
    "fading",
    "grid",
    "leaks",
    "lifetimes",
    "load",
    "matches",
    "measured",
    "memory_map",
    "memory_maps",
    "not_measurable",
    "paper_tables",
    "rates",
    "recovery",
    "scaling",
    "scanner",
    "show",
    "stored_or_sampled",
    "verdicts",
]


def show(blocks: Iterable[Block], *, optional: bool = False) -> None:
    """Display charts and tables in a notebook, or unless `optional` say that there are none."""
    from IPython.display import display

    if shown := list(blocks):
        display(*shown)  # type: ignore[no-untyped-call]
    elif not optional:
        print("These results hold nothing for this chart.")

"""The parts of a report. Each has what the results allow, and may be empty."""

import pkgutil

from coldbench.defences.base import DEFENCES
from coldbench.reports import decay, performance
from coldbench.reports.blocks import Block
from coldbench.reports.claims import Paper, Standings
from coldbench.reports.matches import matches
from coldbench.reports.rates import rates
from coldbench.reports.results import Results


def papers() -> dict[str, Paper]:
    """Those of all installed defences, by the defence's name."""
    return {name: pkgutil.resolve_name(each.paper) for name, each in DEFENCES.items() if each.paper}


def leakage(results: Results) -> list[Block]:
    decayed = [*decay.decayed_runs(results), *decay.recovery(results)]
    return [
        *rates(results),
        *matches(results),
        *leaks(results),
        *decayed,
        *([decay.fading()] if decayed else []),
    ]


def leaks(results: Results) -> list[Block]:
    """Each defence's own charts of what it leaks."""
    return [block for paper in papers().values() for block in paper.leakage(results)]


def costs(results: Results) -> list[Block]:
    """Each defence's own charts of what it costs."""
    return [block for paper in papers().values() for block in paper.costs(results)]


def speed(results: Results) -> list[Block]:
    return [
        *performance.ciphers(results),
        *performance.scaling(results),
        *performance.delay(results),
        *performance.scanner(results),
        *costs(results),
    ]


def paper_tables(results: Results) -> list[Standings]:
    """Each paper's claims beside our results."""
    return [paper.table(results) for paper in papers().values()]

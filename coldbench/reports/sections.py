"""The parts of a report. Each has what the results allow, and may be empty."""

import pkgutil

from coldbench.defences.base import DEFENCES
from coldbench.reports import decay, lifetime, maps, overview, performance
from coldbench.reports.blocks import Block, Table
from coldbench.reports.claims import Paper
from coldbench.reports.rates import rates
from coldbench.reports.results import Results


def papers() -> list[Paper]:
    """Those of all installed defences."""
    return [pkgutil.resolve_name(each.paper) for each in DEFENCES.values() if each.paper]


def leakage(results: Results) -> list[Block]:
    decayed = [*decay.decayed_runs(results), *decay.recovery(results)]
    return [
        *overview.grid(results),
        *rates(results),
        *maps.memory_maps(results),
        *overview.matches(results),
        *leaks(results),
        *decayed,
        *([decay.fading()] if decayed else []),
        *lifetime.lifetimes(results),
    ]


def leaks(results: Results) -> list[Block]:
    """Each defence's own charts of what it leaks."""
    return [block for paper in papers() for block in paper.leakage(results)]


def costs(results: Results) -> list[Block]:
    """Each defence's own charts of what it costs."""
    return [block for paper in papers() for block in paper.costs(results)]


def speed(results: Results) -> list[Block]:
    return [
        *performance.ciphers(results),
        *performance.scaling(results),
        *performance.delay(results),
        *performance.scanner(results),
        *costs(results),
    ]


def paper_tables(results: Results) -> list[Table]:
    """Each paper's claims beside our results."""
    return [paper.table(results) for paper in papers()]

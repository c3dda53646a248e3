"""Benchmarks. Each topic is the function `measure(options) -> Result` in a module."""

import importlib

from coldbench.bench.base import Figure, Options, Result, Row, compare, interleave, timed
from coldbench.defences.base import DEFENCES
from coldbench.errors import InputError
from coldbench.progress import counting, stage

__all__ = ["Figure", "Options", "Result", "Row", "compare", "interleave", "run", "timed", "topics"]

_OURS = ("commands", "follow", "guest", "images", "machine", "recovery", "scan", "seal", "watch")


def topics() -> dict[str, str]:
    """Each topic's module: those here, and the `benchmark` of each installed defence."""
    found = {name: each.benchmark for name, each in DEFENCES.items() if each.benchmark}
    return dict(sorted((found | {name: f"{__name__}.{name}" for name in _OURS}).items()))


def run(topic: str | None = None, options: Options | None = None) -> Result:
    """Measure one topic, or all of them."""
    modules = topics()
    if topic is not None and topic not in modules:
        raise InputError(f"there is no topic {topic!r}; choose from {', '.join(modules)}")
    options = options or Options()
    rows: list[Row] = []
    missing: dict[str, str] = {}
    chosen = [topic] if topic else list(modules)
    with counting("topics", len(chosen)) as advance:
        for name in chosen:
            stage(f"measuring {name}")
            result = importlib.import_module(modules[name]).measure(options)
            rows += [row for row in result.rows if options.wants(row.name)]
            missing |= result.missing
            advance()
    if not rows and missing:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in missing.items())
        raise InputError(f"no row whose name contains {options.only!r} was measured; {reasons}")
    if not rows:
        raise InputError(f"no row's name contains {options.only!r}")
    return Result(tuple(rows), missing)

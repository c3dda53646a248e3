"""How often and for how long something happened, and how far that can be trusted."""

import math
from collections.abc import Callable, Iterable

CONFIDENCE = 0.95


def interval(hits: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's exact interval for a rate. With no hit, or no miss, it is one-sided."""
    risk = (1 - CONFIDENCE) / (1 if hits in (0, trials) else 2)
    low = _solve(lambda p: 1 - _at_most(hits - 1, trials, p) < risk) if hits else 0
    high = _solve(lambda p: _at_most(hits, trials, p) > risk) if hits < trials else 1
    return round(low, 6), round(high, 6)


def in_words(hits: int, trials: int, whole: str = "the time") -> str:
    """Such as "7 of 100: 2% to 14% of the time". The bounds are rounded outwards."""
    low, high = interval(hits, trials)
    least, most = f"{math.floor(100 * low)}%", f"{math.ceil(100 * high)}%"
    span = (
        f"under {most}" if not hits else f"over {least}" if hits == trials else f"{least} to {most}"
    )
    return f"{hits} of {trials}: {span} of {whole}"


def joined(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The stretches of time that these spans cover, in order."""
    stretches: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if stretches and start <= stretches[-1][1]:
            start, before = stretches.pop()
            end = max(end, before)
        stretches.append((start, end))
    return stretches


def _at_most(hits: int, trials: int, p: float) -> float:
    """The binomial distribution function."""

    def log_mass(k: int) -> float:
        ways = math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1)
        return ways + k * math.log(p) + (trials - k) * math.log1p(-p)

    return sum(math.exp(log_mass(k)) for k in range(hits + 1))


def _solve(too_low: Callable[[float], bool]) -> float:
    low, high = 0.0, 1.0
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if too_low(middle) else (low, middle)
    return (low + high) / 2

"""What every topic shares: options, interleaved sampling, and rows of medians."""

import re
import statistics
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from coldbench import host, show
from coldbench.errors import InputError

MAX_REPEATS = 1000

Key = TypeVar("Key", bound=Hashable)
Sample = TypeVar("Sample")


def cpu_name() -> str:
    """The CPU's name, with its family and model: under a hypervisor the name alone says little."""
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{info['model name']} (family {info['cpu family']}, model {info['model']})"


@dataclass(frozen=True)
class Options:
    """What a caller may choose. A topic ignores what means nothing to it."""

    size: int | None = None
    """Bytes of input; each topic has its own default."""
    cores: tuple[int, ...] = ()
    """The core counts to measure; by default one and all."""
    repeats: int = 5
    only: str = ""
    """Keep the rows whose name contains this."""

    def __post_init__(self) -> None:
        if self.size is not None and self.size < 1:
            raise InputError("the size must be above zero")
        if not 1 <= self.repeats <= MAX_REPEATS:
            raise InputError(f"repeats must be from 1 to {MAX_REPEATS}, not {self.repeats}")
        for count in self.cores:
            if not 1 <= count <= host.cores():
                raise InputError(f"cores must be from 1 to {host.cores()} here, not {count}")

    @property
    def core_counts(self) -> list[int]:
        """`cores` or its default, ascending."""
        return sorted(set(self.cores or (1, host.cores())))

    def wants(self, name: str) -> bool:
        """Whether a row will be kept, so that a topic can skip the work for the others."""
        return self.only in name


@dataclass(frozen=True)
class Figure:
    """A median, and the samples' range as a fraction of it."""

    median: float
    spread: float

    @classmethod
    def of(cls, samples: Iterable[float]) -> "Figure":
        """Sum up one or more samples."""
        values = list(samples)
        median = statistics.median(values)
        return cls(median, (max(values) - min(values)) / median if median else 0.0)


@dataclass(frozen=True)
class Row:
    """One comparison; `compare` makes it. The peer's fields are None if there was no peer."""

    topic: str
    name: str
    where: Literal["native", "emulated"]
    unit: str
    ours: float
    spread: float
    peer: float | None
    peer_spread: float | None
    peer_name: str | None
    ratio: float | None
    """Above 1, ours is better."""
    limit: float | None
    """What nothing can beat, such as the memory's speed."""
    target: float | None
    """The figure that ours should reach, in the same unit."""
    met: bool | None
    size: int | None
    cores: int | None


@dataclass(frozen=True)
class Result:
    """Rows, and the reason for each peer that could not be had."""

    rows: tuple[Row, ...]
    missing: Mapping[str, str] = field(default_factory=dict)
    cpu: str = field(default_factory=cpu_name)

    def save(self, path: str | Path) -> None:
        """Write what `coldbench bench --json` prints, for a report to read."""
        Path(path).write_text(show.as_json(self, 2) + "\n")


def compare(
    topic: str,
    name: str,
    unit: str,
    ours: Figure,
    peer: Figure | None = None,
    peer_name: str | None = None,
    *,
    where: Literal["native", "emulated"] = "native",
    lower_is_better: bool = False,
    limit: float | None = None,
    target: float | None = None,
    size: int | None = None,
    cores: int | None = None,
) -> Row:
    """Set our figure beside a peer's from the same run."""

    def advantage(other: float) -> float:
        return other / ours.median if lower_is_better else ours.median / other

    return Row(
        topic=topic,
        name=name,
        where=where,
        unit=unit,
        ours=ours.median,
        spread=ours.spread,
        peer=peer.median if peer else None,
        peer_spread=peer.spread if peer else None,
        peer_name=peer_name if peer else None,
        ratio=advantage(peer.median) if peer else None,
        limit=limit,
        target=target,
        met=None if target is None else advantage(target) >= 1,
        size=size,
        cores=cores,
    )


def interleave(trials: Mapping[Key, Callable[[], Sample]], repeats: int) -> dict[Key, list[Sample]]:
    """Run every trial in turn, `repeats` times over, so that a busy spell slows all alike."""
    samples: dict[Key, list[Sample]] = {key: [] for key in trials}
    for _ in range(repeats):
        for key, trial in trials.items():
            samples[key].append(trial())
    return samples


def timed(work: Callable[[], object]) -> float:
    """The seconds that `work` takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start

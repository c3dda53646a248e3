"""How many keys come back from decay, at a known place and by blind search."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coldbench.analysis.findings import every_aes_key
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.recovery.dram import REVERSE, STRIPE, Decay
from coldbench.analysis.recovery.rebuild import rebuild
from coldbench.analysis.recovery.search import search
from coldbench.bench.base import Figure, Options, Result, Row, compare
from coldbench.errors import InputError
from coldbench.progress import stage
from coldbench.sizes import MIB

_CURVES = {
    128: (50, 60, 70, 75, 78, 80),
    192: (50, 60, 70, 73, 76),
    256: (50, 60, 65, 70, 73),
}
_CURVE_KEYS = 2  # for each repeat
_CURVE_SECONDS = 1

# Tsow's decay for each key size, and our target there: the share of keys, and seconds for each.
_TARGETS = {128: (70, 90, 60), 256: (65, 99, 3)}
_TARGET_KEYS = 20

# Each with the seconds that 512 MiB may take.
_BLIND = ((Decay(0.3), 30), (Decay(0.5, ground="zeros"), 120), (Decay(0.6), None))
_BLIND_SIZE = 512 * MIB
_BLIND_KEYS = 50


@dataclass(frozen=True)
class Tally:
    """How many of `keys` were `listed` (alternatives count), came `first`, were `certain`."""

    keys: int
    listed: int
    first: int
    certain: int
    wrong_but_certain: int
    seconds: tuple[float, ...]


def tally(
    bits: int,
    decay: float,
    reverse: float,
    keys: int,
    time_limit: float,
    threads: int | None = None,
) -> Tally:
    """Decay the schedules of `keys` seeded keys towards zero, and rebuild each at its place."""
    listed = first = certain = wrong = 0
    seconds = []
    for seed in range(keys):
        key = np.random.default_rng([bits, seed]).bytes(bits // 8)
        window = np.frombuffer(bytearray(schedule(key)), np.uint8)
        Decay(decay, reverse, "zeros").apply(window, seed=seed)
        start = time.perf_counter()
        best = rebuild(
            window.tobytes(), decay, reverse=reverse, threads=threads, time_limit=time_limit
        ).rebuilt
        seconds.append(time.perf_counter() - start)
        if best:
            listed += key in (best.key, *best.alternatives)
            first += key == best.key
            certain += key == best.key and best.certain
            wrong += key != best.key and best.certain
    return Tally(keys, listed, first, certain, wrong, tuple(seconds))


def measure(options: Options) -> Result:
    """A curve's rows are named `curve aes-BITS reverse=SHARE decay=PERCENT OUTCOME`."""
    return Result((*_targets(options), *_curves(options), *_blind(options)))


def _row(options: Options, name: str, unit: str, value: float, target: float | None = None) -> Row:
    return compare(
        "recovery",
        name,
        unit,
        Figure(value, 0),
        target=target,
        lower_is_better=unit == "s",
        cores=options.core_counts[-1],
    )


def _wanted(options: Options, name: str, *outcomes: str) -> bool:
    if wanted := any(options.wants(f"{name} {outcome}") for outcome in outcomes):
        stage(name)
    return wanted


def _targets(options: Options) -> Iterator[Row]:
    for bits, (percent, share, limit) in _TARGETS.items():
        name = f"known place aes-{bits} decay={percent}"
        if _wanted(options, name, "listed", "first", "certain", "wrong but certain", "slowest"):
            keys = _TARGET_KEYS * options.repeats
            got = tally(bits, percent / 100, 0, keys, limit, options.core_counts[-1])
            yield _row(options, f"{name} listed", "% of keys", 100 * got.listed / keys, share)
            yield _row(options, f"{name} first", "% of keys", 100 * got.first / keys)
            yield _row(options, f"{name} certain", "% of keys", 100 * got.certain / keys)
            yield _row(options, f"{name} wrong but certain", "keys", got.wrong_but_certain)
            yield _row(options, f"{name} slowest", "s", max(got.seconds), limit)


def _curves(options: Options) -> Iterator[Row]:
    keys = _CURVE_KEYS * options.repeats
    for bits, percents in _CURVES.items():
        for reverse, percent in ((r, p) for r in (0, REVERSE) for p in percents):
            name = f"curve aes-{bits} reverse={reverse} decay={percent}"
            if _wanted(options, name, "listed", "certain"):
                got = tally(
                    bits, percent / 100, reverse, keys, _CURVE_SECONDS, options.core_counts[-1]
                )
                yield _row(options, f"{name} listed", "% of keys", 100 * got.listed / keys)
                yield _row(options, f"{name} certain", "% of keys", 100 * got.certain / keys)


def _blind(options: Options) -> Iterator[Row]:
    size = options.size or _BLIND_SIZE
    for decay, limit in _BLIND:
        name = f"blind aes-256 {decay.ground} decay={decay.fraction * 100:.0f}"
        if not _wanted(options, name, "listed", "certain", "time"):
            continue
        with tempfile.NamedTemporaryFile(prefix="coldbench-") as image:
            keys = _write_image(Path(image.name), size, decay)
            start = time.perf_counter()
            found = search(image.name, decay.fraction, threads=options.core_counts[-1]).keys
            seconds = time.perf_counter() - start
        listed = keys & set(every_aes_key(found))
        certain = keys & {key.value for key in found if key.certain}
        yield _row(options, f"{name} listed", "% of keys", 100 * len(listed) / len(keys))
        yield _row(options, f"{name} certain", "% of keys", 100 * len(certain) / len(keys))
        yield _row(options, f"{name} time", "s", seconds, limit if size == _BLIND_SIZE else None)


def _write_image(path: Path, size: int, decay: Decay) -> set[bytes]:
    """Random data, which gives the sieve most to do, with a schedule in some of its stripes."""
    if size < STRIPE:
        raise InputError(f"the blind search needs an image of at least {STRIPE} bytes")
    random, keys = np.random.default_rng(0), set()
    stripes = size // STRIPE
    chosen = set(random.choice(stripes, min(_BLIND_KEYS, stripes), replace=False).tolist())
    with path.open("wb") as file:
        for stripe in range(stripes):
            data = bytearray(random.bytes(STRIPE))
            if stripe in chosen:
                keys.add(key := random.bytes(32))
                at, words = 4 * int(random.integers(STRIPE // 8)), schedule(key)
                data[at : at + len(words)] = words
            decay.apply(np.frombuffer(data, np.uint8), stripe * STRIPE)
            file.write(data)
    return keys

"""The cipher natively, on one core: the module's object code, but for the key load."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from coldbench.bench.base import Figure, Options, Result, Row, compare, interleave
from coldbench.bench.seal.contenders import OPENSSL_SERIES
from coldbench.defences.tresor import host
from coldbench.defences.tresor.bench.contenders import SECTOR, Contender, one_block, openssl, ours
from coldbench.errors import BrokenError
from coldbench.sizes import MIB

DEFAULT_SIZE = 256 * MIB

_BUFFER = 256 * 1024  # It stays in the cache, as a sector that was just read or written does.
_OVER_ONE_BLOCK = 8
_OVER_OPENSSL = {"vaes256": 1.5, "vaes512": 1.0}


@dataclass(frozen=True)
class _Match:
    name: str
    ours: Contender
    rival: Callable[[], Contender]
    factor: float | None
    """The target, as a multiple of the rival's speed."""


def _matches() -> Iterator[_Match]:
    variants = host.variants()
    for decrypt in (False, True):
        job = "decrypt" if decrypt else "encrypt"
        for variant in variants:
            yield _Match(
                f"aes-128-xts {job} with {variant} vs one block",
                ours(variant, 128, decrypt=decrypt),
                partial(one_block, decrypt=decrypt),
                _OVER_ONE_BLOCK if variant in _OVER_OPENSSL else None,
            )
        for bits, cipher in ((128, "aes-128-xts"), (256, "wrapped aes-256-xts")):
            for variant in variants:
                yield _Match(
                    f"{cipher} {job} with {variant} vs OpenSSL",
                    ours(variant, bits, decrypt=decrypt),
                    partial(openssl, bits, decrypt=decrypt, avx512=variant == "vaes512"),
                    _OVER_OPENSSL.get(variant) if bits == 128 else None,
                )


def check_agreement(first: Contender, second: Contender) -> None:
    """Refuse to time two contenders that make different bytes."""
    one, other = (np.random.default_rng(0).integers(256, size=2 * SECTOR, dtype="u1") for _ in "12")
    first.sweep(one, 1)
    second.sweep(other, 1)
    if (one != other).any():
        raise BrokenError(f"{first.name} and {second.name} disagree")


def _cpu_seconds(contender: Contender, data: NDArray[np.uint8], passes: int) -> float:
    """The thread's own time: a sample is short, and one turn of another program would double it."""
    start = time.thread_time()
    contender.sweep(data, passes)
    return time.thread_time() - start


def _sector_times(entrants: list[Contender], options: Options) -> list[list[float]]:
    """Nanoseconds for a sector, for each entrant and repeat."""
    data = np.ones(_BUFFER + SECTOR, np.uint8)
    data = data[-data.ctypes.data % SECTOR :][:_BUFFER]
    passes = max(1, (options.size or DEFAULT_SIZE) // _BUFFER)
    trials = {each: partial(_cpu_seconds, each, data, passes) for each in entrants}
    sectors = passes * _BUFFER // SECTOR
    samples = interleave(trials, options.repeats)
    return [[1e9 * seconds / sectors for seconds in samples[each]] for each in entrants]


def _speed(match: _Match, options: Options, missing: dict[str, str]) -> Row:
    try:
        rivals = [match.rival()]
    except BrokenError as error:
        missing[f"OpenSSL {OPENSSL_SERIES}"], rivals = str(error).splitlines()[0], []
    for rival in rivals:
        check_agreement(match.ours, rival)
    times = _sector_times([match.ours, *rivals], options)
    mine, *theirs = (Figure.of(SECTOR / each for each in samples) for samples in times)
    peer, peer_name = (theirs[0], rivals[0].name) if rivals else (None, None)
    target = peer.median * match.factor if peer and match.factor else None
    return compare("tresor", match.name, "GB/s", mine, peer, peer_name, target=target, cores=1)


def _interrupts_off(options: Options) -> Iterator[Row]:
    """One call is one section. CBC encryption is serial, so it makes the longest."""
    widest = host.variants()[-1]
    for cipher, mode, bits in (("aes-128-xts", "xts", 128), ("wrapped aes-256-cbc", "cbc", 256)):
        if options.wants(name := f"interrupts off for a sector of {cipher}"):
            sector = ours(widest, bits, mode=mode, apart=True)
            block = ours("aesni", 128, mode="ecb", blocks=1, apart=True)
            mine, paper = map(Figure.of, _sector_times([sector, block], options))
            yield compare("tresor", name, "ns", mine, paper, "one block", lower_is_better=True)


def measure(options: Options) -> Result:
    if not host.variants():
        raise BrokenError("TRESOR's cipher needs a CPU with AES-NI, PCLMULQDQ and AVX")
    missing: dict[str, str] = {}
    rows = [_speed(match, options, missing) for match in _matches() if options.wants(match.name)]
    return Result((*rows, *_interrupts_off(options)), missing)

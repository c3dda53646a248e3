"""The paper's Table 3, an FFT over two arrays of 128 KiB, and the same FFT under paging."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from coldbench import progress
from coldbench.bench.base import Options, Row
from coldbench.defences.bear import system
from coldbench.defences.bear.bench.rows import INSTRUCTIONS, cost, ratio
from coldbench.defences.bear.layout import PAGE
from coldbench.emu.arm.board import KEY_SIZE
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import KIB, format_size

_PAPER_SIZE = 128 * KIB
_SIZES = {4 << bits: bits for bits in range(10, 17)}
_TIMEOUT = 1800

_PLAIN, _PAPERS, _BLOCKED, _TEXTBOOK = "plain textbook", "fft paper", "fft blocked", "fft textbook"


class _Phases(NamedTuple):
    reversal: int
    butterflies: int


class _Case(NamedTuple):
    """Which run gives each phase of the FFT."""

    reversal: str
    butterflies: str
    paper_cycles: int


_BASE, _FULL = "unprotected", "fully protected"
_CASES = {
    _BASE: _Case(_PLAIN, _PLAIN, 17_269_347_514),
    "bit reversal only": _Case(_PAPERS, _PLAIN, 20_438_649_003),
    _FULL: _Case(_PAPERS, _PAPERS, 37_197_691_328),
}
_PAGED = {"blocked": _BLOCKED, "unchanged": _TEXTBOOK}


def _makers(run: Callable[[str], _Phases], size: int) -> dict[str, Callable[[str], Row]]:
    """How to make each row from its name, so that only the wanted ones cost a run."""

    def total(case: str) -> int:
        return run(_CASES[case].reversal).reversal + run(_CASES[case].butterflies).butterflies

    def count(case: str, name: str) -> Row:
        return cost(name, INSTRUCTIONS, total(case), size=size)

    def overhead(case: str, name: str) -> Row:
        cycles, base = _CASES[case].paper_cycles, _CASES[_BASE].paper_cycles
        paper = cycles / base if size == _PAPER_SIZE else None
        return ratio(name, total(case) / total(_BASE), paper, size=size)

    def paged(command: str, phases: range, name: str) -> Row:
        ours, peer = (sum(run(each)[phase] for phase in phases) for each in (command, _PAPERS))
        target = peer / 2 if command == _BLOCKED and len(phases) > 1 else None
        return cost(name, INSTRUCTIONS, ours, peer, "16 bytes at a time", size=size, target=target)

    partial = functools.partial
    parts = {"": range(2), ", bit reversal": range(1), ", butterflies": range(1, 2)}
    return {
        **{f"table 3: fft, {case}": partial(count, case) for case in _CASES},
        **{f"table 3: overhead, {case}": partial(overhead, case) for case in list(_CASES)[1:]},
        **{
            f"paging: {order} fft{part}": partial(paged, command, phases)
            for order, command in _PAGED.items()
            for part, phases in parts.items()
        },
    }


def check(options: Options) -> None:
    """A size that is meant for other rows is no error."""
    names = _makers(lambda command: _Phases(0, 0), _PAPER_SIZE)
    if (options.size or _PAPER_SIZE) not in _SIZES and any(map(options.wants, names)):
        limits = f"{format_size(min(_SIZES))} to {format_size(max(_SIZES))}"
        raise InputError(f"the size of each of Bear's FFT arrays is a power of two, {limits}")


def rows(options: Options, directory: Path) -> Iterator[Row]:
    size = options.size or _PAPER_SIZE

    @functools.cache
    def run(command: str) -> _Phases:
        progress.stage(f"counting {command}")
        output = shell.run(f"{command} {_SIZES[size]}", _TIMEOUT)
        if not (found := re.search(r"reversal (\d+), butterflies (\d+) cycles", output)):
            raise BrokenError(f"the FFT did not finish: {output.strip()}")
        return _Phases(int(found[1]), int(found[2]))

    if not (wanted := {name: m for name, m in _makers(run, size).items() if options.wants(name)}):
        return
    key, heap = os.urandom(KEY_SIZE), 2 * size + 2 * PAGE
    images = [
        system.shipped("fft", key, heap=heap, blocks=2 * size),
        system.shipped("fft", key, heap=heap, called="plain", protect="none"),
    ]
    with system.booted(images, key, directory) as shell:
        yield from (make(name) for name, make in wanted.items())

"""The paper's Table 2: what a context switch costs, by the parts that are protected."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from coldbench.bench.base import Options, Row
from coldbench.defences.bear import system
from coldbench.defences.bear.bench.rows import INSTRUCTIONS, cost, ratio
from coldbench.emu.arm.board import KEY_SIZE
from coldbench.errors import BrokenError


class _Case(NamedTuple):
    mode: str
    protect: str
    paper_cycles: int | None


_BASE = "unprotected"
_CASES = {
    _BASE: _Case("dynamic", "none", 16064),
    "stack": _Case("dynamic", "stack", 47296),
    "code": _Case("dynamic", "code", 23800),
    "stack and code": _Case("dynamic", "code+stack", 54976),
    "all, paged": _Case("paged", "all", None),
}
_SWITCH, _OVERHEAD = "table 2: switch, {}", "table 2: overhead, {}"


def _per_switch(output: str) -> float:
    if not (found := re.search(r"switches: (\d+) in (\d+) cycles", output)):
        raise BrokenError(f"the processes did not finish: {output.strip()}")
    return int(found[2]) / int(found[1])


def rows(options: Options, directory: Path) -> Iterator[Row]:
    wanted = [n for n in _CASES if any(options.wants(f.format(n)) for f in (_SWITCH, _OVERHEAD))]
    if not wanted:
        return
    key = os.urandom(KEY_SIZE)
    programs = {name: f"case{n}" for n, name in enumerate(dict.fromkeys([_BASE, *wanted]))}
    images = [
        system.shipped("switches", key, called=called, mode=case.mode, protect=case.protect)
        for name, called in programs.items()
        for case in [_CASES[name]]
    ]
    with system.booted(images, key, directory) as shell:
        ours = {name: _per_switch(shell.run(called)) for name, called in programs.items()}
    for name, count in ours.items():
        yield cost(_SWITCH.format(name), INSTRUCTIONS, count)
    base = _CASES[_BASE].paper_cycles
    for name in list(ours)[1:]:
        cycles = _CASES[name].paper_cycles
        paper = cycles / base if cycles and base else None
        yield ratio(_OVERHEAD.format(name), ours[name] / ours[_BASE], paper)

"""The paper's experiments. Each window has its own guest, as does the unencrypted baseline."""

import statistics
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial

from coldbench.bench.base import Figure, Options, Row, compare, interleave
from coldbench.defences.hypercrypt.bench import workloads
from coldbench.defences.hypercrypt.bench.lab import PATIENCE, Cost, Lab, booted
from coldbench.emu.machine import PAGE_SIZE
from coldbench.errors import InputError
from coldbench.progress import stage
from coldbench.sizes import MIB

WINDOWS = (1024, 768, 512, 384)
DEFAULT_WINDOW = 1024

_PEER = "no encryption"
_BOOT_TARGET = 2
_REQUESTS, _FEW_REQUESTS = 500, 30  # Few for the windows under which nginx crawls.
_READING_SECONDS = _SETTLING_SECONDS = 1
_PATTERN = "Jq7vXc2ZpL9wTk4m"  # 128 bits, as the paper's
_FILL, _MOST_FILL = 128 * MIB, 320 * MIB
_IDLE_SAMPLES, _IDLE_INTERVAL = 100, 0.05
_PROGRAMS = ("gzip", "sort", "md5sum", "shell")
_MEASURES = ("time", "faults", "pages encrypted")


@dataclass
class _Findings:
    costs: dict[str, list[Cost]] = field(default_factory=dict)
    pages: dict[str, float] = field(default_factory=dict)
    bound: int = 0


def _name(work: str, window: int, measure: str) -> str:
    return f"{work}, window {window}: {measure}"


def _is_timed(options: Options, work: str, window: int) -> bool:
    return any(options.wants(_name(work, window, measure)) for measure in _MEASURES)


def _wanted(options: Options, window: int) -> list[str]:
    timed = ["nginx", *(_PROGRAMS if window == DEFAULT_WINDOW else ())]
    counted = ["pattern", *(["idle"] if window == DEFAULT_WINDOW else ())]
    return [
        *(w for w in timed if _is_timed(options, w, window)),
        *(w for w in counted if options.wants(_name(w, window, "pages in the clear"))),
    ]


def _pages_left_by_pattern(lab: Lab, size: int, window: int) -> int:
    """The worst case: after filling RAM, the guest goes on reading half a window of the pattern."""
    lab.run(
        f"""set -e
        mount -t ramfs none /mnt; cd /mnt
        printf {_PATTERN} > one
        for i in $(seq 16); do cat one one > two; mv two one; done
        for i in $(seq {size // MIB}); do echo one; done | xargs cat > all
        head -c {window * PAGE_SIZE // 2} all > part
        parts=$(yes part | head -n 2000)
        md5sum $parts > /dev/null 2>&1 & echo $! > /run/reader""",
        timeout=PATIENCE,
    )
    settled = lab.spent().seconds + _READING_SECONDS
    lab.hypervisor.wait(lambda _: lab.spent().seconds > settled, stage="reading the pattern")
    pages = lab.pages_with(2 * _PATTERN.encode())
    lab.run("kill $(cat /run/reader)")
    return pages


def _pages_when_idle(lab: Lab) -> float:
    """The mean over a few seconds: Linux wakes now and then, and its pages come and go."""
    time.sleep(_SETTLING_SECONDS)
    samples = []
    for _ in range(_IDLE_SAMPLES):
        time.sleep(_IDLE_INTERVAL)
        samples.append(lab.hypervisor.status().resident)
    return statistics.mean(samples)


def _booted(window: int | None) -> AbstractContextManager[Lab]:
    return booted(workloads.SPEC, {"window": window} if window else {"encrypt": False})


def _boot_cost(window: int | None) -> Cost:
    with _booted(window) as lab:
        return lab.spent()


def _boot_rows(options: Options) -> Iterator[Row]:
    if windows := [window for window in WINDOWS if _is_timed(options, "boot", window)]:
        stage("timing boots")
        costs = interleave({w: partial(_boot_cost, w) for w in (None, *windows)}, options.repeats)
        for window in windows:
            yield from _cost_rows("boot", window, costs[window], costs[None])


def _try(works: list[str], options: Options, window: int | None) -> _Findings:
    stage(f"measuring a window of {window} pages" if window else f"measuring with {_PEER}")
    found = _Findings()
    with _booted(window) as lab:
        status = lab.hypervisor.status()
        found.bound = (status.window.size + status.bounce.size) // PAGE_SIZE
        if "idle" in works and window:
            found.pages["idle"] = _pages_when_idle(lab)
        if "nginx" in works:
            lab.run(workloads.START_NGINX + workloads.requests(2), timeout=PATIENCE)
            count = _FEW_REQUESTS if window and window < DEFAULT_WINDOW else _REQUESTS
            found.costs["nginx"] = [_request_cost(lab, count) for _ in range(options.repeats)]
        if programs := [name for name in works if name in workloads.PROGRAMS]:
            lab.run(workloads.MAKE_INPUT, timeout=PATIENCE)
        for name in programs:
            found.costs[name] = [lab.cost(workloads.PROGRAMS[name]) for _ in range(options.repeats)]
        if "pattern" in works:
            found.pages["pattern"] = _pages_left_by_pattern(
                lab, options.size or _FILL, window or DEFAULT_WINDOW
            )
    return found


def _request_cost(lab: Lab, count: int) -> Cost:
    """A run of one request has the same start-up, so the difference is the requests alone."""
    start_up = lab.cost(workloads.requests(1))
    return lab.cost(workloads.requests(1 + count)).since(start_up, count)


def _cost_rows(work: str, window: int, ours: list[Cost], plain: list[Cost]) -> Iterator[Row]:
    each, scale = (" per request", 1000) if work == "nginx" else ("", 1)
    peer = Figure.of(scale * cost.seconds for cost in plain)
    yield compare(
        "hypercrypt",
        _name(work, window, "time"),
        ("ms" if each else "s") + each,
        Figure.of(scale * cost.seconds for cost in ours),
        peer,
        _PEER,
        where="emulated",
        lower_is_better=True,
        target=_BOOT_TARGET * peer.median if (work, window) == ("boot", DEFAULT_WINDOW) else None,
    )
    for measure, unit, counts in (
        ("faults", "faults", [cost.faults for cost in ours]),
        ("pages encrypted", "pages", [cost.encrypted for cost in ours]),
    ):
        name = _name(work, window, measure)
        yield compare("hypercrypt", name, unit + each, Figure.of(counts), where="emulated")


def rows(options: Options) -> Iterator[Row]:
    wanted = {window: works for window in WINDOWS if (works := _wanted(options, window))}
    if wanted and not MIB <= (options.size or _FILL) <= _MOST_FILL:
        raise InputError(f"the pattern fills 1 to {_MOST_FILL // MIB} MiB")
    yield from _boot_rows(options)
    if not wanted:
        return
    plain = _try(list(dict.fromkeys(w for works in wanted.values() for w in works)), options, None)
    for window, works in wanted.items():
        found = _try(works, options, window)
        for work in (work for work in works if work in found.costs):
            yield from _cost_rows(work, window, found.costs[work], plain.costs[work])
        for work, pages in found.pages.items():
            peer = plain.pages.get(work)
            yield compare(
                "hypercrypt",
                _name(work, window, "pages in the clear"),
                "pages",
                Figure(pages, 0),
                Figure(peer, 0) if peer and pages else None,
                _PEER,
                where="emulated",
                lower_is_better=True,
                target=found.bound if pages else None,
                size=(options.size or _FILL) if work == "pattern" else None,
            )

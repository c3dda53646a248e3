"""HyperCrypt's slides beside our results, and what each window costs and exposes."""

import math
import re
from collections.abc import Iterator
from itertools import cycle, product

from coldbench.defences.hypercrypt.claims import IN_USE, MEMORY_KEY
from coldbench.reports import drawing
from coldbench.reports.bars import HEADS, bars, hosts, values
from coldbench.reports.blocks import Chart
from coldbench.reports.claims import Claim, Paper, by_design, measured, not_measurable, verdicts
from coldbench.reports.drawing import SERIES
from coldbench.reports.results import Measurement, Results

_TOPIC = "hypercrypt"
_AT_REST = ("password", "file-data")
_PATTERN = r"pattern, window \d+: pages in the clear"
_EXPOSURE = r"exposure, window (\d+), drain (\d+), (\w+): (.+)"
_KEYS = ("disk-key", "private-key")
_THRASHING = 50
_PANELS = {
    "faults": "Faults per request",
    "pages encrypted": "Pages encrypted per request",
    "time": "Emulated ms per request",
}


def _window(row: Measurement) -> int:
    return int(re.findall(r"window (\d+)", row.name)[0])


def _cost_by_window(results: Results) -> Iterator[Chart]:
    rows = results.measured(_TOPIC, r"nginx, window \d+: .*")
    if not rows:
        return
    with drawing.canvas("emulated", 2.7) as sheet:
        panels = sheet.figure.subplots(1, len(_PANELS), sharex=True)
        for axes, (measure, title) in zip(panels, _PANELS.items(), strict=True):
            points = sorted((_window(r), r.ours) for r in rows if r.name.endswith(f": {measure}"))
            axes.plot([x for x, _ in points], [y for _, y in points], **SERIES[0], clip_on=False)
            axes.set(title=title, xlabel="Pages exposed", xticks=sorted(set(map(_window, rows))))
            axes.set_ylim(bottom=0)
            axes.grid(axis="y")
        caption = (
            "nginx under ApacheBench, by the size of the window. Faults and pages carry over to "
            f"hardware; times do not. Host: {hosts(rows)}."
        )
        title = "HyperCrypt's cost by the size of its window"
        chart = sheet.chart("hypercrypt-windows", title, caption, HEADS, values(rows))
    yield chart


def _exposure_against_cost(results: Results) -> Iterator[Chart]:
    """A panel for each key and kind of work, a line for each window, a point for each drain."""
    rows = results.measured(_TOPIC, _EXPOSURE)
    points: dict[tuple[str, int, int], dict[str, float]] = {}
    for row in rows:
        window, drain, work, measure = re.findall(_EXPOSURE, row.name)[0]
        points.setdefault((work, int(window), int(drain)), {})[measure] = row.ours
    points = {at: found for at, found in points.items() if {"faults", *_KEYS} <= found.keys()}
    if not points:
        return
    works = sorted({work for work, _, _ in points}, reverse=True)
    styles = dict(zip(sorted({window for _, window, _ in points}), cycle(SERIES)))
    order = sorted(points, key=lambda at: at[2] or math.inf)
    with drawing.canvas("emulated", 5) as sheet:
        panels = sheet.figure.subplots(len(_KEYS), len(works), sharex="col", squeeze=False)
        for axes, (key, work) in zip(panels.flat, product(_KEYS, works), strict=True):
            for window, style in styles.items():
                line = {
                    at[2]: (points[at]["faults"], points[at][key])
                    for at in order
                    if at[:2] == (work, window)
                }
                axes.plot(*zip(*line.values(), strict=True), **style, clip_on=False)
                for drain, place in line.items():
                    text = str(drain or "never")
                    axes.annotate(text, place, (4, 3), textcoords="offset points", size=7)
            axes.set(title=f"{key}, {work} work", xlabel="Faults per round of work")
            axes.set(ylabel="% of instants leaked", xlim=(0, None), ylim=(0, None))
            axes.grid(axis="y")
        sheet.legend({f"Window of {window}": style for window, style in styles.items()})
        caption = (
            "Each point is a median over boots of a stock Linux, beside its drain time in ms. "
            f"Lower is safer, and further left is cheaper. Host: {hosts(rows)}."
        )
        title = "How often HyperCrypt exposes a key, against its cost"
        chart = sheet.chart("hypercrypt-exposure", title, caption, HEADS, values(rows))
    yield chart


def _costs(results: Results) -> Iterator[Chart]:
    yield from _exposure_against_cost(results)
    yield from _cost_by_window(results)
    yield from bars(
        results.measured(_TOPIC, "policy reuse, window 1024, .*"),
        "hypercrypt-policies",
        "HyperCrypt's default policy beside second chance",
        "Faults with 1024 pages",
        "Recorded traces, replayed through the hypervisor's own policy code. The optimum reads "
        "nothing ahead, so the default can take fewer faults.",
        label=lambda row: row.name.rpartition(", ")[2],
        limit="Offline optimum",
        log=True,
    )
    yield from bars(
        results.measured(_TOPIC, r"(?!nginx)\w+, window 1024: time"),
        "hypercrypt-programs",
        "Programs under HyperCrypt, with 1024 pages",
        "The emulator's CPU time",
        label=lambda row: row.name.partition(",")[0],
    )


def _leakage(results: Results) -> list[Chart]:
    return bars(
        results.measured(_TOPIC, _PATTERN),
        "hypercrypt-pattern",
        "What is left of a pattern that filled RAM, under HyperCrypt",
        "Pages that hold it",
        label=lambda row: f"window of {_window(row)}",
        log=True,
    )


PAPER = Paper(
    "HyperCrypt",
    "Götzfried, Dörr, Palutke and Müller, HyperCrypt: Hypervisor-based Encryption of Kernel and "
    "User Space, the slides of 2016. Their times are from a Core i7-2600.",
    [
        Claim(
            "Idea",
            "The memory of an unmodified system is encrypted, kernel and user space alike.",
            verdicts("hypercrypt", "cold-boot", protected=_AT_REST),
        ),
        Claim(
            "Idea",
            "The pages of the sliding window stay in the clear.",
            verdicts("hypercrypt", "cold-boot", leaked=[IN_USE]),
        ),
        Claim(
            "Background",
            "No key material enters RAM.",
            verdicts("hypercrypt", "cold-boot", protected=[MEMORY_KEY]),
        ),
        Claim(
            "Physical Memory Disclosure",
            "Reading memory by DMA gives no more than a cold boot.",
            verdicts("hypercrypt", "dma", protected=(*_AT_REST, MEMORY_KEY)),
        ),
        Claim(
            "Background",
            "It is a patch for BitVisor, on Intel's EPT.",
            by_design("Ours is a small hypervisor of its own on AMD's SVM, which QEMU emulates."),
        ),
        Claim(
            "Runtime Performance",
            "With 1024 pages, SPECint2006 is mostly 15 to 148 times slower.",
            not_measurable(
                "SPEC is not free, and an emulator's exits do not cost what a CPU's do."
            ),
        ),
        Claim(
            "Runtime Performance",
            "Second chance beats FIFO: by 19% in their time, and here judged by faults.",
            measured(
                _TOPIC,
                "policy fifo, window 1024, all",
                lambda row: row.peer is not None and row.ours > 1.1 * row.peer,
                "On our workloads the two take nearly as many faults.",
            ),
        ),
        Claim(
            "Runtime Performance",
            "With 1024 pages, nginx is 37% slower.",
            not_measurable("An emulator's exits do not cost what a CPU's do; see the faults."),
        ),
        Claim(
            "Runtime Performance",
            "nginx thrashes in smaller windows: 6, 14 and 20 times slower at 768, 512 and 384 "
            f"pages in their time, and here judged as over {_THRASHING} faults per request.",
            measured(
                _TOPIC,
                "nginx, window (384|512|768): faults",
                lambda row: row.ours > _THRASHING,
                "Our nginx and its client fit in fewer pages than the paper's did.",
            ),
        ),
        Claim(
            "Practical Security Evaluation",
            "Of a pattern that filled RAM, no more than the window is left.",
            measured(
                _TOPIC,
                _PATTERN,
                lambda row: row.ours <= _window(row),
                "The pattern was found outside the window.",
            ),
        ),
        Claim(
            "Practical Security Evaluation",
            "A cache larger than the window makes it unlikely that plaintext reaches RAM at all.",
            not_measurable("The emulator has no caches."),
        ),
    ],
    costs=_costs,
    leakage=_leakage,
)

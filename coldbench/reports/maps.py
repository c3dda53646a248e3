"""A map of physical memory: its entropy, and where the secrets and the unencrypted ranges lie."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MultipleLocator, NullLocator

from coldbench.records.boot import ImageRecord, Span
from coldbench.records.run import BootRecord
from coldbench.reports import drawing
from coldbench.reports.blocks import Cell, Chart
from coldbench.reports.drawing import BLUE, GREY, INK, LEAKED, PALE_BLUE, Style
from coldbench.reports.entries import Entry
from coldbench.reports.results import Results
from coldbench.sizes import MIB

_MIN_MIB = 4  # Anything smaller, such as a bus transcript, makes no map.
_STEPS = 1024
_FEATURED = 10
_TITLE_ROOM, _FOOT_ROOM = 0.38, 0.75  # In inches.
_ENTROPY: Style = {"facecolor": PALE_BLUE, "edgecolor": BLUE, "linewidth": 0.6}
_FOUND: Style = LEAKED | {"marker": "v", "markersize": 5.5, "markeredgewidth": 0}
_CENTRED: Style = {"ha": "center", "va": "center", "style": "italic"}
_RANGE: Style = {"facecolor": "white", "edgecolor": INK, "hatch": "//////", "linewidth": 0.8}


@dataclass(frozen=True)
class _Panel:
    title: str
    boot: BootRecord
    skipped: Collection[str] = ()
    """The secrets whose control is another boot."""

    @property
    def image(self) -> ImageRecord:
        return self.boot.images[0]

    def ranges(self) -> dict[str, Sequence[Span]]:
        kinds = {
            "unencrypted": [(start, end) for _, start, end in self.boot.unencrypted],
            "blocked": self.image.blocked,
            "overwritten": self.boot.overwritten,
        }
        return {kind: spans for kind, spans in kinds.items() if spans}

    def copies(self) -> dict[str, list[Span]]:
        return {
            found.name: [
                (p.address, p.address + p.length)
                for p in found.places
                if p.image == self.image.name
            ]
            for found in self.boot.findings
            if found.name not in self.skipped
        }

    def last_used(self) -> float:
        """In MiB, the end of all that there is to draw."""
        marked = [end for each in (self.ranges() | self.copies()).values() for _, end in each]
        filled = [at + 1 for at, bits in enumerate(self.image.entropy) if bits]
        return max([*filled, *(end / MIB for end in marked)], default=0)

    def values(self) -> Iterator[tuple[Cell, ...]]:
        for at, bits in enumerate(self.image.entropy):
            if bits is not None:
                yield self.boot.name, "entropy", None, at * MIB, (at + 1) * MIB, bits
        for name, spans in self.copies().items():
            yield from ((self.boot.name, "copy", name, *span, None) for span in spans)
        for kind, ranges in self.ranges().items():
            yield from ((self.boot.name, kind, None, *span, None) for span in ranges)


def _panels(entry: Entry) -> list[_Panel]:
    boots = {
        boot.name: boot
        for boot in (entry.run.boots if entry.run else ())
        if boot.images and len(boot.images[0].entropy) >= _MIN_MIB and not boot.error
    }
    if "defended" not in boots:
        return []
    after = _Panel(drawing.label(f"With {entry.subject}", 80), boots["defended"])
    if "control" not in boots or not entry.run:
        return [after]
    others = {secret.name for secret in entry.run.secrets if secret.control != "control"}
    return [_Panel("Control, with no defence", boots["control"], others), after]


def has_map(entry: Entry) -> bool:
    return entry.scenario.attack != "bus-snoop" and bool(_panels(entry))


def featured(results: Results) -> list[Entry]:
    """For each defence, the valid run that protects most."""

    def protected(entry: Entry) -> int:
        return sum(s.verdict == "protected" for s in entry.run.secrets) if entry.run else 0

    best: dict[str, Entry] = {}
    for entry in (e for e in results.entries if e.status != "invalid" and has_map(e)):
        best[entry.defence] = max(best.get(entry.defence, entry), entry, key=protected)
    # The undefended machine is already the top half of every other map.
    return ([e for e in best.values() if e.defence != "none"] or list(best.values()))[:_FEATURED]


def memory_maps(results: Results) -> list[Chart]:
    """A map for each defence."""
    return [memory_map(entry) for entry in featured(results)]


def memory_map(entry: Entry) -> Chart:
    """One run's memory without the defence and with it. `has_map` must be true of the run."""
    panels = _panels(entry)
    spans = [span for p in panels for span in (*p.image.ranges, *p.image.blocked)] or [(0, MIB)]
    first, last = min(start for start, _ in spans) / MIB, max(end for _, end in spans) / MIB
    used = max(panel.last_used() for panel in panels) + 1
    extent = first, used if first < used < first + (last - first) / 8 else last
    cropped = f" The rest, up to {last:,.0f} MiB, has no entropy." * (extent[1] < last)
    heights = [h for p in panels for h in (0.8, 0.05 + 0.15 * len([*p.ranges(), *p.copies()]))]
    gaps = [_TITLE_ROOM, 0.1] * len(panels)
    total = sum(heights) + sum(gaps) + _FOOT_ROOM
    with drawing.canvas("emulated", total) as sheet:
        # A report has dozens of maps, and placing them by hand halves the time.
        sheet.figure.set_layout_engine("none")
        bottoms = total - np.cumsum(np.add(heights, gaps))
        stack = [
            sheet.figure.add_axes((0.2, bottom / total, 0.775, height / total), xlim=extent)
            for bottom, height in zip(bottoms, heights, strict=True)
        ]
        step = 2 ** math.ceil(math.log2(max(extent[1] - extent[0], 8) / 8))
        for axes in stack:
            axes.xaxis.set_major_locator(
                MultipleLocator(step) if axes in stack[1::2] else NullLocator()
            )
            axes.tick_params(labelbottom=axes is stack[-1])
        for panel, above, below in zip(panels, stack[::2], stack[1::2], strict=True):
            _entropy(above, panel)
            _places(below, panel, extent)
        stack[-1].set_xlabel("Physical address (MiB)")
        keys: dict[str, Artist | Style] = {
            "Entropy of each MiB": Patch(**_ENTROPY),
            "A copy of the secret": _FOUND,
        }
        if any(panel.ranges() for panel in panels):
            keys["A range, at least a line wide"] = Patch(**_RANGE)
        sheet.legend(keys)
        return sheet.chart(
            f"map-{entry.title}",
            f"Physical memory: {entry.title}",
            "Ciphertext has 8 bits of entropy in each byte, and unused memory none."
            + " Each half is a boot of its own, before any decay." * (len(panels) > 1)
            + cropped,
            ("boot", "kind", "name", "start", "end", "bits_per_byte"),
            (row for panel in panels for row in panel.values()),
        )


def _entropy(axes: Axes, panel: _Panel) -> None:
    bits = np.array(panel.image.entropy, float)
    starts = np.arange(0, len(bits), -(-len(bits) // _STEPS))
    read = np.add.reduceat(~np.isnan(bits), starts, dtype=int)
    means = np.add.reduceat(np.nan_to_num(bits), starts) / np.where(read, read, np.nan)
    if read.any():
        axes.stairs(means, [*starts, len(bits)], fill=True, **_ENTROPY)
    axes.set(title=panel.title, ylim=(0, 8.3), yticks=(0, 4, 8), ylabel="Entropy\n(bits/byte)")


def _places(axes: Axes, panel: _Panel, extent: tuple[float, float]) -> None:
    ranges, copies = panel.ranges(), panel.copies()
    for y, spans in enumerate(ranges.values()):
        pieces = _joined(spans, (extent[1] - extent[0]) / _STEPS)
        axes.broken_barh(pieces, (y - 0.3, 0.6), **_RANGE, clip_on=False, zorder=3)
    for y, (name, spans) in enumerate(copies.items(), len(ranges)):
        axes.plot([start / MIB for start, _ in spans], [y] * len(spans), **_FOUND, clip_on=False)
        if not spans:
            leaked = any(each.leaked for each in panel.boot.findings if each.name == name)
            text = "found outside this map" if leaked else "not found"
            box = {"color": "white", "pad": 1}
            axes.text(sum(extent) / 2, y, text, size=7, color=GREY, bbox=box, **_CENTRED)
    drawing.lanes(axes, [*ranges, *copies], 22)
    axes.tick_params(axis="y", labelsize=7.5, pad=5)
    axes.grid(axis="y")


def _joined(spans: Iterable[Span], gap: float) -> list[tuple[float, float]]:
    """Starts and widths in MiB. Spans too close to tell apart become one."""
    joined: list[list[float]] = []
    for start, end in sorted(spans):
        if joined and start / MIB - joined[-1][1] < gap:
            joined[-1][1] = max(joined[-1][1], end / MIB)
        else:
            joined.append([start / MIB, end / MIB])
    return [(start, end - start) for start, end in joined]

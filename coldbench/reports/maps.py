"""A map of physical memory: its entropy, and where the secrets and the unencrypted ranges lie."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from coldbench.records.boot import ImageRecord, LookResult, Span
from coldbench.records.run import Run, SecretResult
from coldbench.records.words import control_look, control_title, role
from coldbench.reports.blocks import Cell, Chart, Table, render
from coldbench.reports.entries import Entry
from coldbench.reports.results import Results
from coldbench.sizes import MIB, rounded_size

UNENCRYPTED = "unencrypted"

_RAM = "ram"
_MIN_MIB = 4
_STEPS = 512
_FEATURED = 10
_MAX_PANELS = 10
_MAX_RANGES = 12


@dataclass(frozen=True)
class Lane:
    """One secret's copies, or the ranges of one kind and name."""

    label: str
    spans: Sequence[Span]
    text: str
    wrong: bool = False


@dataclass(frozen=True)
class Panel:
    """RAM as one look of one boot saw it."""

    title: str
    boot: str
    look: LookResult
    ram: ImageRecord
    secrets: Sequence[SecretResult]
    is_control: bool

    def named_ranges(self) -> list[tuple[str, str, int, int]]:
        """The kind, name, start and end of each."""
        clear = () if self.is_control else self.look.unencrypted
        return [
            *((UNENCRYPTED, *each) for each in sorted(clear, key=lambda each: each[1])),
            *(("blocked", "out of the attack's reach", *span) for span in self.ram.blocked),
            *(("overwritten", "by the attack itself", *span) for span in self.look.overwritten),
        ]

    def ranges(self) -> list[Lane]:
        kinds: dict[tuple[str, str], list[Span]] = {}
        for kind, name, start, end in self.named_ranges():
            kinds.setdefault((kind, name), []).append((start, end))
        lanes = []
        for (kind, name), spans in list(kinds.items())[:_MAX_RANGES]:
            size = rounded_size(sum(end - start for start, end in spans))
            where = f"at {spans[0][0]:#x}" if len(spans) == 1 else f"in {len(spans):,} ranges"
            lanes.append(Lane(kind, spans, f"{name}: {size} {where}"))
        return lanes

    def copies(self) -> Iterator[Lane]:
        for secret in self.secrets:
            if not (found := self.look.finding(secret.name)):
                continue
            spans = [(p.address, p.address + p.length) for p in found.places if p.image == _RAM]
            spans += [
                (at, at + 1) for c in found.coverage or () if c.image == _RAM for at in c.sample
            ]
            text = "found outside RAM" if found.leaked else "not found"
            if found.followed and found.followed.suspect and not found.leaked:
                pieces = found.followed.residue
                spans = [(p.address, p.address + p.size) for p in pieces if p.address is not None]
                text = "residue outside RAM"
            wrong = secret.surprises and not self.is_control
            yield Lane(secret.name, spans, "" if spans else text, wrong)

    def entropy(self) -> Iterator[tuple[int, int, float]]:
        """From which MiB to which each level holds, to a tenth of a bit."""
        levels = (None if bits is None else round(bits, 1) for bits in self.ram.entropy)
        at = 0
        for bits, alike in groupby(levels):
            start, at = at, at + len(list(alike))
            if bits is not None:
                yield start, at, bits

    def values(self) -> Iterator[tuple[Cell, ...]]:
        rows: list[tuple[Cell, ...]] = [
            *(("entropy", None, a * MIB, b * MIB, bits) for a, b, bits in self.entropy()),
            *(("copy", lane.label, *span, None) for lane in self.copies() for span in lane.spans),
            *((*each, None) for each in self.named_ranges()),
        ]
        return ((self.boot, *row, self.look.look) for row in rows)

    def last_used(self) -> float:
        """In MiB, the end of all that there is to draw."""
        marked = (end / MIB for lane in (*self.ranges(), *self.copies()) for _, end in lane.spans)
        return max([*marked, *(end for _, end, bits in self.entropy() if bits)], default=0)


@dataclass(frozen=True)
class _Scale:
    """From addresses to percentages of the map's width. `first` and `last` are in MiB."""

    first: float
    last: float

    def at(self, mib: float) -> float:
        return round(min(max(100 * (mib - self.first) / (self.last - self.first), 0), 100), 1)

    def ticks(self) -> list[tuple[float, str]]:
        step = 2 ** math.ceil(math.log2(max(self.last - self.first, 4) / 4))
        marks = range(math.ceil(self.first / step) * step, int(self.last) + 1, step)
        return [(self.at(mib), f"{mib:,}") for mib in marks]

    def bars(self, spans: Iterable[Span]) -> list[tuple[float, float]]:
        """Starts and widths. Spans too close to tell apart become one."""
        joined: list[list[float]] = []
        for start, end in sorted((self.at(a / MIB), self.at(b / MIB)) for a, b in spans):
            if joined and start - joined[-1][1] < 100 / _STEPS:
                joined[-1][1] = max(joined[-1][1], end)
            else:
                joined.append([start, end])
        return [(start, round(end - start, 1)) for start, end in joined]

    def outline(self, panel: Panel) -> str:
        """An SVG path in a box 100 wide and 8 high. A step shows the mean of its MiBs."""
        bits, first, last = panel.ram.entropy, int(self.first), math.ceil(self.last)
        size, path, level = -(-(last - first) // _STEPS), ["M0 8"], 0.0
        for start in range(first, last, size):
            read = [each for each in bits[start : start + size] if each is not None]
            if (mean := round(sum(read) / len(read), 1) if read else 0) != level:
                path.append(f"H{self.at(start):g}V{8 - (level := mean):.2g}")
        return "".join([*path, "H100V8Z"])


def panels(run: Run | None) -> list[Panel]:
    """The machine under test at each look, and then the control of each secret."""
    if not run:
        return []
    made: dict[tuple[str, str | None], Panel] = {}
    usable = {boot.name: boot for boot in run.boots if not boot.error}
    several = len({secret.look for secret in run.secrets}) > 1

    def add(boot: str, look: LookResult, title: str, secrets: list[SecretResult]) -> None:
        ram = next((image for image in look.images if image.name == _RAM), None)
        if ram and len(ram.entropy) >= _MIN_MIB and secrets:
            title += f", at {look.look}" * several
            panel = Panel(title, boot, look, ram, secrets, role(boot) != "defended")
            made.setdefault((boot, look.look), panel)

    for boot in (boot for boot in usable.values() if role(boot.name) == "defended"):
        for look in boot.looks:
            judged = [secret for secret in run.secrets if secret.look in (None, look.look)]
            add(boot.name, look, "Under test", judged)
    controlled: dict[str, dict[str, SecretResult]] = {}
    for secret in run.secrets if made else ():
        controlled.setdefault(secret.control, {}).setdefault(secret.name, secret)
    for name, secrets in controlled.items():
        seen = control_look(run, next(iter(secrets.values())))
        if seen and name in usable and role(name) != "defended":
            add(name, seen, control_title(name), list(secrets.values()))
    return list(made.values())[:_MAX_PANELS]


def memory_maps(results: Results) -> list[Chart]:
    """For each defence, the map of the valid run that protects most."""

    def protected(entry: Entry) -> int:
        return sum(s.verdict == "protected" for s in entry.run.secrets) if entry.run else 0

    best: dict[str, Entry] = {}
    for entry in (e for e in results.entries if e.status != "invalid" and panels(e.run)):
        best[entry.defence] = max(best.get(entry.defence, entry), entry, key=protected)
    # The undefended machine is already a part of every other map.
    chosen = [entry for entry in best.values() if entry.defence != "none"] or list(best.values())
    return [memory_map(entry) for entry in chosen[:_FEATURED]]


def memory_map(entry: Entry) -> Chart:
    """One run's memory, under test and in each control. The run must have `panels`."""
    shown = panels(entry.run)
    spans = [span for p in shown for span in (*p.ram.ranges, *p.ram.blocked)] or [(0, MIB)]
    first = min(start for start, _ in spans) / MIB
    last = max(first + 1, *(end / MIB for _, end in spans))
    used = max(panel.last_used() for panel in shown) + 1
    scale = _Scale(first, used if first < used < first + (last - first) / 8 else last)
    caption = (
        "The shaded height is each MiB's entropy: 8 bits a byte for ciphertext, and none for "
        "unused memory. A triangle is a copy of a secret."
        + " This is before any decay." * any(panel.look.decay for panel in shown)
        + f" The rest, up to {last:,.0f} MiB, has no entropy." * (scale.last < last)
    )
    heads = ("boot", "kind", "name", "start", "end", "bits_per_byte", "look")
    rows = [row for panel in shown for row in panel.values()]
    data = Table(f"map-{entry.title}", f"Physical memory: {entry.title}", heads, rows, caption)
    svg = render("map.svg", title=data.title, panels=shown, scale=scale, mib=MIB)
    return Chart(data, "emulated", svg, fluid=True)

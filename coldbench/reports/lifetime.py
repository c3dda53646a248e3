"""A secret's lifetime: when each copy was made, and when it was overwritten."""

from collections.abc import Iterator
from pathlib import Path

from coldbench.forensics.copies import Copy
from coldbench.forensics.trace import Trace
from coldbench.reports import drawing
from coldbench.reports.blocks import Chart
from coldbench.reports.drawing import BLUE, INK, MAX_LANES, Style
from coldbench.reports.results import Results

_GONE: Style = {"color": BLUE, "marker": "|", "markersize": 7, "linewidth": 1.2}
_STAYS: Style = {"color": INK, "marker": ">", "markersize": 7, "linewidth": 3}
_UNSEEN: Style = {"color": BLUE, "marker": "x", "markersize": 5, "linestyle": ""}


def lifetimes(results: Results) -> Iterator[Chart]:
    """A chart for each trace that saw a copy."""
    return (lifetime(trace) for trace in results.traces if trace.copies)


def _maker(copy: Copy) -> str:
    """The code that first stored it. A function such as memcpy says little, so add its caller."""
    chain = copy.stores[0].chain[:2] if copy.stores else ()
    names = [frame.function or frame.module or "unnamed code" for frame in chain]
    return " from ".join(dict.fromkeys(names)) or "a device"


def lifetime(trace: Trace) -> Chart:
    rows = [
        (
            _maker(copy),
            copy.address,
            copy.size,
            copy.form,
            copy.stores[0].seconds if copy.stores else None,
            copy.overwritten.seconds if copy.overwritten else None,
            copy.remains,
        )
        for copy in trace.copies
    ]
    times = [time for row in rows for time in row[4:6] if time is not None] or [0]
    margin = 0.08 * (max(times) - min(times)) or 1
    end = max(times) + margin
    kept = list(dict.fromkeys(row[0] for row in sorted(rows, key=lambda row: not row[6])))
    lanes = [lane for lane in dict.fromkeys(row[0] for row in rows) if lane in kept[:MAX_LANES]]
    with drawing.canvas("emulated", 1.35 + 0.24 * len(lanes)) as sheet:
        axes = sheet.figure.subplots()
        keys = {}
        for lane, made, gone, remains in dict.fromkeys((row[0], *row[4:]) for row in rows):
            if lane not in lanes:
                continue
            y, start = lanes.index(lane), end if made is None else made
            if remains:
                axes.plot([start, end], [y, y], **_STAYS, markevery=[1], clip_on=False, zorder=1.9)
                keys["Remains for a cold boot"] = _STAYS
            elif gone is None:
                axes.plot(start, y, **_UNSEEN)
                keys["Stored; a device overwrote it"] = _UNSEEN
            else:
                axes.plot([start, gone], [y, y], **_GONE)
                keys["From its store until it is overwritten"] = _GONE
        drawing.lanes(axes, lanes, 56)
        axes.tick_params(axis="y", labelsize=7.5)
        axes.set(xlabel="Time since power-on, under the tracer (s)", ylabel="Stored by")
        axes.set_xlim(max(min(times) - margin, 0), end)
        axes.grid(axis="y")
        sheet.legend(keys, 3)
        subject = f"{Path(trace.scenario.defence).name}, {trace.scenario.state}"
        remaining = sum(copy.remains for copy in trace.copies)
        caption = [
            f"{remaining} of {len(rows)} copies remain; seed {trace.scenario.seed}. The times give "
            "the order of events, not what hardware would take.",
            *([f"Only {MAX_LANES} of {len(kept)} writers are drawn."] * (len(kept) > MAX_LANES)),
        ]
        return sheet.chart(
            f"lifetime-{trace.secret}",
            f"The lifetime of {trace.secret}: {subject}",
            " ".join(caption),
            ("stored_by", "address", "size", "form", "stored_s", "overwritten_s", "remains"),
            rows,
        )

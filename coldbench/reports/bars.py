"""Any benchmark rows as bars: ours above the peer's, with the spread and the limit."""

from collections.abc import Callable, Iterable, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from coldbench.reports import drawing
from coldbench.reports.blocks import Cell, Chart
from coldbench.reports.drawing import AMBER, BLUE, GREY, INK, Style
from coldbench.reports.results import Measurement

HEADS = (
    *("topic", "name", "where", "unit", "ours", "spread", "peer", "peer_spread", "peer_name"),
    *("ratio", "limit", "target", "met", "size", "cores", "cpu"),
)
OURS: Style = {"facecolor": BLUE, "edgecolor": BLUE, "linewidth": 0.6}
PEER: Style = {"facecolor": "white", "edgecolor": GREY, "hatch": "//////", "linewidth": 0.6}
LIMIT: Style = {"color": AMBER, "gapcolor": "white", "linestyle": (0, (3, 1.5)), "linewidth": 1.1}
"""The white between its dashes keeps it visible on a dark bar, in grey."""
_WHISKER: Style = {"ecolor": INK, "elinewidth": 0.7, "capsize": 1.5, "capthick": 0.7}


def values(rows: Iterable[Measurement]) -> list[list[Cell]]:
    """The rows under HEADS."""
    return [[getattr(row, head) for head in HEADS] for row in rows]


def method(rows: Sequence[Measurement]) -> str:
    """How bars are read, and where they were measured."""
    whiskers = any(row.spread for row in rows)
    text = "Bars are medians. A whisker is the samples' range, centred. " if whiskers else ""
    return f"{text}Host: {hosts(rows)}."


def hosts(rows: Iterable[Measurement]) -> str:
    return "; ".join(dict.fromkeys(row.cpu for row in rows))


def bar(axes: Axes, y: float, height: float, value: float, spread: float, style: Style) -> None:
    """One bar, with its whisker and its value."""
    half = abs(value * spread) / 2
    axes.barh(y, value, height, **style)
    if half:
        axes.errorbar(value, y, xerr=[[min(half, abs(value))], [half]], fmt="none", **_WHISKER)
    drawing.annotate(axes, value, value + half, y)


def bars(
    rows: Sequence[Measurement],
    name: str,
    title: str,
    quantity: str,
    caption: str = "",
    *,
    label: Callable[[Measurement], str] = lambda row: row.name,
    each: str = "",
    limit: str = "Limit",
    log: bool = False,
) -> list[Chart]:
    """A chart of `rows`, or none if there are none. `quantity` names the axis, such as "Speed".

    `each` names the other axis, if the labels need it. Rows in another unit, or measured
    elsewhere, get a chart of their own.
    """
    groups: dict[tuple[str, str], list[Measurement]] = {}
    for row in rows:
        groups.setdefault((row.where, row.unit), []).append(row)
    charts = []
    for group in groups.values():
        peers = list(dict.fromkeys(row.peer_name for row in group if row.peer is not None))
        with drawing.canvas(group[0].where, 1.15 + 0.36 * len(group)) as sheet:
            axes = sheet.figure.subplots()
            for y, row in enumerate(group):
                _pair(axes, y, row, name_peer=len(peers) > 1)
            drawing.lanes(axes, map(label, group))
            logarithmic = log and all(row.ours > 0 for row in group)
            across = f"{quantity}{', on a log scale' * logarithmic} ({group[0].unit})"
            axes.set(xlabel=drawing.label(across, 70), ylabel=each)
            if logarithmic:
                axes.set_xscale("log")
                drawing.plain_numbers(axes.xaxis)
            axes.margins(x=0.3 if len(peers) > 1 else 0.14)
            axes.grid(axis="x")
            keys: dict[str, Artist | Style] = {"Ours": Patch(**OURS)}
            if peers:
                keys["Peer" if len(peers) > 1 else str(peers[0])] = Patch(**PEER)
            if any(row.limit is not None for row in group):
                keys[limit] = LIMIT
            if len(keys) > 1:
                sheet.legend(keys)
            text = f"{caption} {method(group)}".strip()
            charts.append(sheet.chart(name, title, text, HEADS, values(group)))
    return charts


def _pair(axes: Axes, y: int, row: Measurement, *, name_peer: bool) -> None:
    bar(axes, y - (0 if row.peer is None else 0.19), 0.34, row.ours, row.spread, OURS)
    if row.peer is not None:
        bar(axes, y + 0.19, 0.34, row.peer, row.peer_spread or 0, PEER)
        if name_peer:
            note = axes.texts[-1]
            note.set_text(f"{note.get_text()}  {drawing.label(row.peer_name)}")
    if row.limit is not None:
        axes.plot([row.limit] * 2, [y - 0.45, y + 0.45], **LIMIT)

"""The charts' common look. Each meaning has a shape or a hatch, so colour is never needed."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from coldbench.reports.blocks import Cell, Chart, Table, Where, number
from coldbench.show import printable

MAX_LANES = 32

WIDTH = 7.0
"""In inches: the text width of a two-column paper."""

INK, GREY, PALE = "#1c2128", "#6b7480", "#e4e7eb"
BLUE, AMBER, RED = "#0b5cad", "#a16207", "#c01c1c"

Style = dict[str, Any]
LEAKED: Style = {"marker": "s", "color": INK, "markersize": 6.5, "linestyle": ""}
PROTECTED: Style = {
    "marker": "o",
    "color": BLUE,
    "markerfacecolor": "white",
    "markeredgewidth": 1.4,
    "markersize": 6.5,
    "linestyle": "",
}
WRONG: Style = LEAKED | {"marker": "D", "color": RED}
"""Red is for what went wrong. A leak that was expected, or is a control's, did not."""
CONTROL: Style = LEAKED | {"color": GREY, "markersize": 4, "markeredgewidth": 0}
SERIES: Sequence[Style] = [
    {"color": color, "marker": marker, "linestyle": line, "markersize": 4.5, "linewidth": 1.3}
    for color, marker, line in (
        (BLUE, "o", "-"),
        (AMBER, "s", "--"),
        ("#0f766e", "^", "-."),
        (INK, "D", ":"),
        ("#9d3c86", "v", (0, (5, 1))),
        (GREY, "P", (0, (3, 1, 1, 1, 1, 1))),
    )
]
"""For the lines of one chart."""

_LOOK = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "figure.labelsize": 8.5,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.4,
    "legend.handletextpad": 0.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "coldbench",
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


@dataclass(frozen=True)
class Canvas:
    figure: Figure
    where: Where

    def legend(self, keys: Mapping[str, Artist | Style], columns: int = 4) -> None:
        """A legend under the chart, from artists or the styles of lines."""
        handles = [k if isinstance(k, Artist) else Line2D([], [], **k) for k in keys.values()]
        labels = [label(text) for text in keys]
        self.figure.legend(handles, labels, loc="outside lower center", ncols=columns)

    def chart(
        self,
        name: str,
        title: str,
        caption: str,
        heads: Sequence[str],
        rows: Iterable[Sequence[Cell]],
    ) -> Chart:
        """Finish the chart. `heads` and `rows` are the values drawn, for its CSV."""
        text = io.StringIO()
        self.figure.savefig(text, format="svg", dpi=160, metadata=_NO_METADATA)
        return Chart(Table(name, title, heads, list(rows), caption), self.where, text.getvalue())


@contextmanager
def canvas(where: Where, height: float, note: str = "") -> Iterator[Canvas]:
    """An empty figure, `height` inches tall, whose corner says `where` it was measured."""
    with matplotlib.style.context(_LOOK, after_reset=True), warnings.catch_warnings():
        # The SVG holds text, for which the viewer finds a font.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((WIDTH, height), layout="constrained")
        stamp = ", ".join(filter(None, (where.capitalize(), note)))
        figure.suptitle(stamp, x=0.995, ha="right", size=8, style="italic", color=GREY)
        yield Canvas(figure, where)


def label(text: object, width: int = 44) -> str:
    """Anyone's text, on at most two lines."""
    return "\n".join(textwrap.wrap(printable(text), width, max_lines=2, placeholder="…"))


def lanes(axes: Axes, names: Iterable[object], width: int = 44) -> None:
    """Name the rows 0, 1, 2... of a chart, from the top."""
    labels = [label(name, width) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _short(value: float, digits: Callable[[float], str]) -> str:
    for size, word in ((1e9, "billion"), (1e6, "million")):
        if abs(value) >= size:
            return f"{digits(value / size)} {word}"
    return digits(value)


def plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis 1, 10, 100."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: _short(value, "{:,g}".format)))
    axis.set_minor_formatter(NullFormatter())


def annotate(axes: Axes, value: float, x: float, y: float) -> None:
    """Write a value just after the end of its bar."""
    text = axes.annotate(
        _short(value, number), (x, y), (3, 0), textcoords="offset points", va="center"
    )
    text.set(size=7.5, bbox={"color": "white", "pad": 0.3})

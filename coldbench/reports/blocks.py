"""What a report is made of: tables and charts. Both show themselves in a notebook."""

import base64
import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal, Self

import jinja2
from markupsafe import Markup, escape

from coldbench.records.answer import counted
from coldbench.show import printable
from coldbench.sweeps.summary import inert

if TYPE_CHECKING:
    import pandas

Where = Literal["native", "emulated"]
Cell = str | int | float | bool | None


class Link(str):
    """Text that leads to an anchor of the page. In a notebook it is plain text."""

    to: str | None

    def __new__(cls, text: str, to: str | None = None) -> Self:
        made = super().__new__(cls, text)
        made.to = to
        return made


class Mark(Link):
    """A word of ours, such as `leaked`, shown with its symbol. It is red only if it is `wrong`."""

    wrong: bool

    def __new__(cls, word: str, to: str | None = None, *, wrong: bool = False) -> Self:
        made = super().__new__(cls, word, to)
        made.wrong = wrong
        return made


class Code(str):
    """A command or a hash."""


@dataclass(frozen=True)
class Table:
    name: str
    """For its file, without a suffix."""
    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(map(inert, row) for row in (self.heads, *self.rows))
        return text.getvalue()

    def frame(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(list(self.rows), columns=list(self.heads))

    def _repr_html_(self) -> str:
        return render("notebook.html", block=self)


@dataclass(frozen=True)
class Chart:
    """`drawing.Canvas` makes one."""

    data: Table
    """The values drawn; its name, title and caption are the chart's."""
    where: Where
    svg: str
    fluid: bool = False
    """Whether the SVG lays itself out for any width, and so is put into the page as it is."""

    def _repr_html_(self) -> str:
        return render("notebook.html", block=self)


Block = Table | Chart


def slug(text: str) -> str:
    """Any text as a name for a file or an anchor."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:100] or "unnamed"


def number(value: float) -> str:
    """At least three significant digits."""
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == int(value) else f"{value:#.3g}"


def data_url(content: bytes | str, kind: str) -> str:
    raw = content.encode() if isinstance(content, str) else content
    return f"data:{kind};base64,{base64.b64encode(raw).decode()}"


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def prose(text: str) -> Markup:
    """A sentence as HTML, in which a pair of backticks marks code. All else stays text."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {f.__name__: f for f in (slug, number, data_url, prose, counted)}
    for kind in (Chart, Code, Link, Mark):
        environment.tests[kind.__name__.lower()] = lambda value, kind=kind: isinstance(value, kind)
    return environment


def render(template: str, **values: object) -> str:
    """Fill a template. Every value is escaped."""
    return _templates().get_template(template).render(values)

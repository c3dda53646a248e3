"""`coldbench bench`."""

from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from coldbench import bench, show
from coldbench.bench.base import cpu_name
from coldbench.cli.options import Json
from coldbench.errors import InputError
from coldbench.sizes import parse_size

_UNWRAPPED = 1000
_VERDICTS = {None: "", True: " met", False: " MISSED"}


def _number(value: float | None, spread: float | None = None) -> str:
    if value is None:
        return ""
    text = f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
    return text if spread is None else f"{text} ({spread:.0%})"


def _table(title: str, rows: list[bench.Row]) -> Table:
    table = Table(
        title=title, title_justify="left", box=None, pad_edge=False, collapse_padding=True
    )
    for heading in ("name", "unit", "ours", "peer", "peer's name", "ratio", "limit", "target"):
        if "name" in heading:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(
            row.name,
            row.unit,
            _number(row.ours, row.spread),
            _number(row.peer, row.peer_spread),
            row.peer_name or "",
            _number(row.ratio),
            _number(row.limit),
            _number(row.target) + _VERDICTS[row.met],
        )
    return table


def _show(result: bench.Result) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    for topic, where in dict.fromkeys((row.topic, row.where) for row in result.rows):
        rows = [row for row in result.rows if (row.topic, row.where) == (topic, where)]
        console.print(_table(f"{topic}, {where}", rows))
    console.print(f"Medians, with the samples' range in brackets, on {cpu_name()}.")
    for peer, reason in result.missing.items():
        console.print(f"Not measured: {peer}: {reason}")


def command(
    topic: Annotated[
        str | None, typer.Argument(help=f"One of {', '.join(bench.topics())}; by default all.")
    ] = None,
    size: Annotated[str | None, typer.Option(help="How much input, such as 2G.")] = None,
    cores: Annotated[
        list[int] | None, typer.Option(help="A core count; repeatable. By default one and all.")
    ] = None,
    repeats: Annotated[int, typer.Option(help="Samples behind each median.")] = (
        bench.Options.repeats
    ),
    only: Annotated[str, typer.Option(help="Only the rows whose name contains this.")] = "",
    as_json: Json = False,
) -> None:
    """Measure speed beside the fastest peers, all in one run."""
    try:
        parsed_size = None if size is None else parse_size(size)
    except ValueError as error:
        raise InputError(f"--size: {error}") from error
    result = bench.run(topic, bench.Options(parsed_size, tuple(cores or ()), repeats, only))
    if as_json:
        print(show.as_json(result, 2))
    else:
        _show(result)

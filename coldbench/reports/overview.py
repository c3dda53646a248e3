"""The defence-by-attack grid, and the longest matches behind it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from coldbench.attacks.base import ATTACKS
from coldbench.records.run import SecretResult
from coldbench.reports import drawing
from coldbench.reports.blocks import Chart
from coldbench.reports.drawing import CONTROL, GREY, INK, LEAKED, PALE, PROTECTED, Style
from coldbench.reports.entries import Entry
from coldbench.reports.results import Results
from coldbench.runner.verdict import RECOVERED
from coldbench.secrets import STANDARD

MAX_LANES = 32
MAX_CHARTS = 6
"""A large sweep goes on in further charts. Beyond these, only the tables have it."""

_OWN, _CHECKS, _NO_RECORD = "other secrets", "checks", "no record"
_MAX_COLUMNS = 28
_LETTERS_ACROSS = 65

_MARKS: dict[str, Style] = {
    "Leaked, or check failed": LEAKED,
    "Protected, or check held": PROTECTED,
    "Some of each": LEAKED | {"fillstyle": "left", "markerfacecoloralt": "white"},
    "No verdict": {"marker": "x", "color": GREY, "markersize": 6, "linestyle": ""},
    "Its control leaked, or failed": CONTROL,
    "Not as claimed": {
        "marker": "D",
        "color": INK,
        "markerfacecolor": "none",
        "markeredgewidth": 1.1,
        "markersize": 11,
        "linestyle": "",
    },
}
_LOST, _KEPT, _MIXED, _UNKNOWN, _CONTROL, _SURPRISE = _MARKS


@dataclass(frozen=True)
class _Tried:
    """A secret or a check, as the grid shows it."""

    entry: Entry
    name: str
    is_check: bool
    kept: bool | None
    expected: bool | None
    control_lost: bool | None


def _tried(entry: Entry) -> Iterator[_Tried]:
    if not entry.run:
        yield _Tried(entry, _NO_RECORD, False, None, None, None)
        return
    valid = entry.status != "invalid"
    for s in entry.run.secrets:
        kept = s.verdict == "protected" if valid and s.verdict else None
        expected = kept if s.expected == "no promise" else s.expected == "protected"
        yield _Tried(entry, s.name, False, kept, expected, s.control_leaked)
    for c in entry.run.checks:
        # Every run checks the owner's recovery, so it is shown only when it fails.
        if c.name != RECOVERED or c.held is False:
            lost = None if c.control_held is None else not c.control_held
            yield _Tried(entry, c.name, True, c.held if valid else None, c.expected, lost)


def _pages(entries: Sequence[Entry]) -> list[dict[str, list[Entry]]]:
    first = {e.defence: place for place, e in reversed(list(enumerate(entries)))}
    lanes: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda e: (first[e.defence], e.scenario.state or "")):
        lanes.setdefault(entry.subject, []).append(entry)
    items = list(lanes.items())
    return [dict(items[at : at + MAX_LANES]) for at in range(0, len(items), MAX_LANES)]


def _left_out(pages: Sequence[object]) -> str:
    return f" The sweep is too large to draw beyond {MAX_CHARTS} charts." * (
        len(pages) > MAX_CHARTS
    )


def grid(results: Results) -> Iterator[Chart]:
    """A row for each defence and state, and a column for each attack and secret."""
    pages = _pages(results.entries)
    for lanes in pages[:MAX_CHARTS]:
        yield _grid(lanes, _left_out(pages))


def _columns(tried: Sequence[_Tried]) -> dict[tuple[str, str], list[_Tried]]:
    """A defence's own secrets get columns of their own only if there is room."""
    order = [*ATTACKS, *STANDARD, "", _OWN, _CHECKS, _NO_RECORD]

    def rank(column: tuple[str, str]) -> list[int]:
        return [order.index(name if name in order else "") for name in column]

    for crowded in (False, True):
        columns: dict[tuple[str, str], list[_Tried]] = {}
        for each in tried:
            name = _OWN if crowded and each.name not in (*STANDARD, _NO_RECORD) else each.name
            key = each.entry.scenario.attack, _CHECKS if each.is_check else name
            columns.setdefault(key, []).append(each)
        if len(columns) <= _MAX_COLUMNS:
            break
    return {key: columns[key] for key in sorted(columns, key=rank)}


def _marks(tried: Sequence[_Tried]) -> Iterator[str]:
    kept = {each.kept for each in tried}
    yield _UNKNOWN if None in kept else _MIXED if len(kept) > 1 else _KEPT if all(kept) else _LOST
    if all(each.control_lost for each in tried):
        yield _CONTROL
    if any(each.kept not in (None, each.expected) for each in tried):
        yield _SURPRISE


def _grid(lanes: dict[str, list[Entry]], remark: str) -> Chart:
    tried = [each for entries in lanes.values() for entry in entries for each in _tried(entry)]
    columns = _columns(tried)
    attacks = list(dict.fromkeys(attack for attack, _ in columns))
    xs = {key: at + 0.8 * attacks.index(key[0]) for at, key in enumerate(columns)}
    points: dict[str, list[tuple[float, float]]] = {mark: [] for mark in _MARKS}
    for key, column in columns.items():
        for y, lane in enumerate(lanes):
            here = [each for each in column if each.entry.subject == lane]
            for mark in _marks(here) if here else ():
                points[mark].append((xs[key], y + (0.29 if mark == _CONTROL else -0.08)))

    slanted = len(columns) <= 12
    with drawing.canvas("emulated", (1.9 if slanted else 2.55) + 0.32 * len(lanes)) as sheet:
        axes = sheet.figure.subplots()
        scale = min(1, _MAX_COLUMNS / (max(xs.values(), default=0) + 1))
        for mark, places in points.items():
            style = _MARKS[mark] | {"markersize": scale * _MARKS[mark]["markersize"]}
            axes.plot(*zip(*places, strict=True), **style)
        drawing.lanes(axes, lanes, 26)
        axes.set_xticks(
            list(xs.values()),
            [drawing.label(name, 18) for _, name in columns],
            rotation=35 if slanted else 90,
            rotation_mode="anchor",
            ha="right",
            va="top" if slanted else "center",
            size=8 if slanted else 7.5,
        )
        _attack_bands(axes, {a: [x for key, x in xs.items() if key[0] == a] for a in attacks})
        axes.set(xlabel="What was tried, under each attack", ylabel="Defence")
        sheet.legend({mark: _MARKS[mark] for mark in _MARKS if points[mark]}, 3)
        caption = (
            "A secret counts as protected only if its control leaked it: the same scenario with "
            "the defence off, or a mutant of the defence. A blank was not run, or makes no sense."
        )
        heads = ("defence", "attack", "state", "with", "seed", "name", "kept", "expected_kept")
        rows = [
            (*_names(each.entry), each.name, each.kept, each.expected, each.control_lost)
            for each in tried
        ]
        title = "What each attack got"
        return sheet.chart("grid", title, caption + remark, (*heads, "control_lost"), rows)


def _attack_bands(axes: Axes, groups: dict[str, list[float]]) -> None:
    width = max(map(max, groups.values()), default=0) + 1
    for attack, xs in groups.items():
        axes.axvspan(xs[0] - 0.6, xs[-1] + 0.6, color=PALE, alpha=0.55, linewidth=0, zorder=0)
        axes.annotate(
            drawing.label(attack, 20),
            ((xs[0] + xs[-1]) / 2, 1),
            (0, 4),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="center",
            va="bottom",
            rotation=0 if len(xs) + 1 > len(attack) * width / _LETTERS_ACROSS else 90,
            weight="bold",
            size=8,
        )
    for y in range(1, len(axes.get_yticks())):
        axes.axhline(y - 0.5, color="white", linewidth=1.5, zorder=0.5)
    axes.margins(x=0)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)


def _names(entry: Entry) -> tuple[str, str, str | None, str, int]:
    s = entry.scenario
    return entry.defence, s.attack, s.state, entry.variation, s.seed


def matches(results: Results) -> Iterator[Chart]:
    """Each secret's longest match, beside its control's and beside chance."""
    entries = [e for e in results.entries if e.run and e.status != "invalid" and e.run.secrets]
    pages = _pages(entries)
    for page in pages[:MAX_CHARTS]:
        lanes: dict[str, list[tuple[Entry, SecretResult]]] = {}
        for entry in (entry for group in page.values() for entry in group if entry.run):
            for secret in entry.run.secrets if entry.run else ():
                lane = secret.name if len(page) == 1 else entry.subject
                lanes.setdefault(lane, []).append((entry, secret))
        yield _matches(lanes, "Secret" if len(page) == 1 else "Defence", _left_out(pages))


def _matches(lanes: dict[str, list[tuple[Entry, SecretResult]]], kind: str, remark: str) -> Chart:
    control = CONTROL | {"markersize": 4}
    # With one secret in each lane, its marks share a line unless both are leaks.
    apart = any(len(found) > 1 or found[0][1].verdict == "leaked" for found in lanes.values())
    styles = {"Protected": PROTECTED, "Leaked": LEAKED, "In the control": control}
    points: dict[str, set[tuple[int, float]]] = {name: set() for name in styles}
    with drawing.canvas("emulated", 1.3 + (0.32 if apart else 0.22) * len(lanes)) as sheet:
        axes = sheet.figure.subplots()
        for y, found in enumerate(lanes.values()):
            chance = axes.barh(y, max(s.chance_level or 0 for _, s in found), 0.8, color=PALE)
            for _, s in found:
                if s.verdict and s.longest_match is not None:
                    points[s.verdict.capitalize()].add((s.longest_match, y - 0.14 * apart))
                if s.control_longest_match is not None:
                    points["In the control"].add((s.control_longest_match, y + 0.24 * apart))
        for name, places in points.items():
            axes.plot(*zip(*sorted(places), strict=True), **styles[name], clip_on=False)
        longest = max((x for places in points.values() for x, _ in places), default=1)
        axes.set_xscale("symlog", base=2, linthresh=2, linscale=0.4)
        axes.set_xticks([0, *(2**n for n in range(1, max(longest, 16).bit_length() + 1))])
        drawing.plain_numbers(axes.xaxis)
        drawing.lanes(axes, lanes, 30)
        axes.set(xlim=(0, 1.3 * max(longest, 16)), xlabel="Longest match (bytes)", ylabel=kind)
        axes.grid()
        shown = {name: style for name, style in styles.items() if points[name]}
        sheet.legend({**shown, "Usual by chance": chance[0]})
        caption = (
            "The longest stretch of each secret anywhere in the capture. Chance is what unrelated "
            "data of that size usually gives; a leak takes 64 bits of the secret."
        )
        heads = ("defence", "attack", "state", "with", "seed", "secret", "verdict")
        rows = [
            (
                *_names(e),
                s.name,
                s.verdict,
                s.longest_match,
                s.control_longest_match,
                s.chance_level,
            )
            for found in lanes.values()
            for e, s in found
        ]
        lengths = ("longest_match", "control_longest_match", "chance_level")
        title = "The longest match against chance"
        return sheet.chart("matches", title, caption + remark, (*heads, *lengths), rows)

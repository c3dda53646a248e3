"""The longest match of each secret, beside its control's and beside chance."""

from collections.abc import Iterator

from coldbench.records.run import SecretResult, titled
from coldbench.reports import drawing
from coldbench.reports.blocks import Chart
from coldbench.reports.drawing import CONTROL, LEAKED, MAX_LANES, PALE, PROTECTED, WRONG
from coldbench.reports.entries import Entry
from coldbench.reports.results import Results

MAX_CHARTS = 6
"""A large sweep goes on in further charts. Beyond these, only the tables have it."""

_Lanes = dict[str, list[tuple[Entry, SecretResult]]]
_STYLES = {
    "Protected": PROTECTED,
    "Suspect": LEAKED | {"fillstyle": "left", "markerfacecoloralt": "white"},
    "Leaked": LEAKED,
    "Not as claimed": WRONG,
    "In the control": CONTROL,
}
_HEADS = (
    *("defence", "attack", "state", "with", "seed", "secret", "verdict"),
    *("longest_match", "control_longest_match", "chance_level"),
)


def matches(results: Results) -> Iterator[Chart]:
    """A lane for each defence and state, or for each secret if there is only one of those."""
    valid = [e for e in results.entries if e.run and e.status != "invalid" and e.run.secrets]
    first = list(dict.fromkeys(entry.defence for entry in valid))
    alone = len({entry.subject for entry in valid}) == 1
    lanes: _Lanes = {}
    for entry in sorted(valid, key=lambda e: (first.index(e.defence), e.scenario.state or "")):
        for title, secret in titled(entry.run.secrets if entry.run else []).items():
            lanes.setdefault(title if alone else entry.subject, []).append((entry, secret))
    items, room = list(lanes.items()), MAX_CHARTS * MAX_LANES
    remark = f" The sweep is too large to draw beyond {MAX_CHARTS} charts." * (len(items) > room)
    for at in range(0, min(len(items), room), MAX_LANES):
        yield _chart(dict(items[at : at + MAX_LANES]), "Secret" if alone else "Defence", remark)


def _chart(lanes: _Lanes, kind: str, remark: str) -> Chart:
    # With one secret in each lane, its marks share a line unless both are leaks.
    apart = any(len(found) > 1 or found[0][1].verdict == "leaked" for found in lanes.values())
    points: dict[str, set[tuple[int, float]]] = {name: set() for name in _STYLES}
    with drawing.canvas("emulated", 1.3 + (0.32 if apart else 0.22) * len(lanes)) as sheet:
        axes = sheet.figure.subplots()
        for y, found in enumerate(lanes.values()):
            chance = axes.barh(y, max(s.chance_level or 0 for _, s in found), 0.8, color=PALE)
            for _, s in found:
                if s.verdict and s.longest_match is not None:
                    mark = "Not as claimed" if s.surprises else s.verdict.capitalize()
                    points[mark].add((s.longest_match, y - 0.14 * apart))
                if s.control_longest_match is not None:
                    points["In the control"].add((s.control_longest_match, y + 0.24 * apart))
        for name, places in points.items():
            axes.plot(*zip(*sorted(places), strict=True), **_STYLES[name], clip_on=False)
        longest = max((x for places in points.values() for x, _ in places), default=1)
        axes.set_xscale("symlog", base=2, linthresh=2, linscale=0.4)
        axes.set_xticks([0, *(2**n for n in range(1, max(longest, 16).bit_length() + 1))])
        drawing.plain_numbers(axes.xaxis)
        drawing.lanes(axes, lanes, 30)
        axes.set(xlim=(0, 1.3 * max(longest, 16)), xlabel="Longest match (bytes)", ylabel=kind)
        axes.grid()
        shown = {name: style for name, style in _STYLES.items() if points[name]}
        sheet.legend({**shown, "Usual by chance": chance[0]}, 5)
        caption = (
            "The longest stretch of each secret anywhere in the capture. Chance is what unrelated "
            "data of that size usually gives; a leak takes 64 bits of the secret."
        )
        rows = [
            (*e.names, s.name, s.verdict, s.longest_match, s.control_longest_match, s.chance_level)
            for found in lanes.values()
            for e, s in found
        ]
        title = "The longest match against chance"
        return sheet.chart("matches", title, caption + remark, _HEADS, rows)

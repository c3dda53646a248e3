"""How often secrets leaked: over a running machine's instants, and across seeds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from matplotlib.ticker import PercentFormatter

from coldbench.records.rates import interval
from coldbench.records.run import titled
from coldbench.reports import drawing
from coldbench.reports.blocks import Chart
from coldbench.reports.drawing import INK, LEAKED, PROTECTED
from coldbench.reports.results import Results
from coldbench.sweeps.summary import across_seeds

MAX_LANES = 48


class _Lane(NamedTuple):
    run: str
    secret: str
    trials: int
    leaked: int


def rates(results: Results) -> Iterator[Chart]:
    """The rates of the secrets that are not simply expected to leak, and always do."""
    valid = [entry for entry in results.entries if entry.run and entry.status != "invalid"]
    over_time = [
        _Lane(f"{entry.title}, seed {entry.scenario.seed}", title, s.instants, s.instants_leaked)
        for entry in valid
        for title, s in titled(entry.run.secrets if entry.run else []).items()
        if s.instants and s.instants_leaked and s.instants_leaked < s.instants
    ]
    if over_time:
        yield _chart("instants", "Secrets that leak only some of the time", over_time)
    runs = [
        e.run.model_copy(update={"scenario": e.scenario.model_copy(update={"defence": e.defence})})
        for e in valid
        if e.run
    ]
    seeds = [
        _Lane(rate.run, rate.secret, rate.seeds, rate.seeds_leaked)
        for rate in across_seeds(runs)
        if rate.seeds > 1 and (rate.expected != "leaked" or rate.seeds_leaked < rate.seeds)
    ]
    if seeds:
        yield _chart("seeds", "Leaks across seeds", seeds)


def _chart(trials: str, title: str, lanes: Sequence[_Lane]) -> Chart:
    drawn = sorted(lanes, key=lambda lane: -lane.leaked / lane.trials)[:MAX_LANES]
    with drawing.canvas("emulated", 1.2 + 0.22 * len(drawn)) as sheet:
        axes = sheet.figure.subplots()
        for y, lane in enumerate(drawn):
            axes.plot(interval(lane.leaked, lane.trials), (y, y), color=INK, linewidth=1)
            style = LEAKED if lane.leaked else PROTECTED
            axes.plot(lane.leaked / lane.trials, y, **style, clip_on=False)
        names = [f"{lane.secret} ({lane.leaked} of {lane.trials}), {lane.run}" for lane in drawn]
        drawing.lanes(axes, names, 70)
        axes.set(xlim=(0, 1), xlabel=f"Share of the {trials} that leaked")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        sheet.legend({"Leaked": LEAKED, "Never leaked": PROTECTED})
        return sheet.chart(
            f"rates-{trials}",
            title,
            "Each line is a 95% confidence interval."
            + f" Only the {MAX_LANES} highest rates are drawn." * (len(lanes) > MAX_LANES),
            ("run", "secret", trials, "leaked", "rate", "low", "high"),
            ((*e, round(e.leaked / e.trials, 6), *interval(e.leaked, e.trials)) for e in lanes),
        )

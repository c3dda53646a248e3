"""HyperCrypt's exposure against its cost: the benchmark's rows, and their chart."""

from itertools import product

import pytest

from coldbench.bench.base import Options, Result
from coldbench.defences.hypercrypt.bench import exposure
from coldbench.defences.hypercrypt.paper import PAPER
from coldbench.reports.results import load


def charts(rows, folder):
    Result(tuple(rows)).save(folder / "bench.json")
    return list(PAPER.costs(load(folder / "bench.json")))


@pytest.fixture
def made_up(monkeypatch):
    def boot(window, drain, works, seed):
        found = {"disk-key": seed * drain / 4, "private-key": 0, "faults": 1e6 / window, "time": 1}
        return dict.fromkeys(works, found)

    monkeypatch.setattr(exposure, "_boot", boot)


def test_each_window_and_drain_has_a_median_over_boots_and_a_point_in_the_chart(made_up, tmp_path):
    rows = {row.name: row for row in exposure.rows(Options(repeats=3))}
    assert rows["exposure, window 512, drain 100, heavy: disk-key"].ours == 50
    (chart,) = charts(rows.values(), tmp_path)
    panels = len(list(product(exposure.WORKS, exposure.SECRETS)))
    assert chart.svg.count(">never<") == panels * len(exposure.WINDOWS)


def test_a_rate_without_its_cost_is_not_drawn(made_up, tmp_path):
    rows = [row for row in exposure.rows(Options(repeats=1)) if "faults" not in row.name]
    assert charts(rows, tmp_path) == []


@pytest.mark.long
@pytest.mark.guest
def test_heavy_work_exposes_both_keys_and_costs_faults():
    rows = list(exposure.rows(Options(repeats=1, only="window 1024, drain 10, heavy")))
    assert len(rows) == 4 and all(row.ours > 0 for row in rows)

"""TRESOR's key over time: at every instant, and between them."""

import pytest

import coldbench
from coldbench.runner.boot import perform
from coldbench.runner.plan import Boot, resolve
from coldbench.scenario import Scenario

pytestmark = pytest.mark.guest

SMALL = {"memory": "256M", "cpus": 1, "seed": 1}


def sampled(folder, **settings):
    plan = resolve(Scenario(defence="tresor", attack="cold-boot", settings=settings, **SMALL))
    result = perform(Boot(scenario=plan.scenario, capture=True), folder, keep_images=False)
    assert result.error is None
    return result.finding("disk-key")


def test_under_heavy_io_no_instant_has_the_key_but_one_in_twenty_is_enough(tmp_path):
    shipped = sampled(tmp_path / "shipped", work="heavy")
    assert (shipped.leaked, shipped.instants_leaked) == (False, 0) and shipped.instants >= 100
    # With 100 instants this would fail once in 170 runs, as the verdict's own bound says.
    mutant = sampled(tmp_path / "mutant", mutant="flickering-key", instants=300)
    assert mutant.leaked and 0 < mutant.instants_leaked < mutant.instants / 3


@pytest.mark.long
@pytest.mark.parametrize("mutant", [None, "brief-spill"])
def test_a_spill_of_a_few_instructions_is_caught_by_a_trace(tmp_path, mutant):
    settings = {"mutant": mutant} if mutant else {}
    traced = coldbench.trace("tresor", "round-keys", settings=settings, out=tmp_path, **SMALL)
    assert (traced.leaks, traced.remaining) == (bool(mutant), [])
    assert traced.at_look.share < 0.03

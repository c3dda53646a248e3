"""What can be told of a run before anything boots."""

import pytest

import coldbench
from coldbench.errors import InputError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario

PAIRS = [(p["defence"], p["attack"], p["state"], {}) for p in coldbench.list_all()["pairs"]]
BREAKS = [
    ("tresor", "dma", "awake", {"implant": True}),
    ("hypercrypt", "dma", "awake", {"implant": True}),
    ("vbe", "dma", "awake", {"c-bit": True}),
]


@pytest.mark.parametrize(("defence", "attack", "state", "settings"), PAIRS + BREAKS)
def test_each_boot_of_a_run_is_a_scenario_that_a_worker_accepts(defence, attack, state, settings):
    plan = resolve(Scenario(defence=defence, attack=attack, state=state, settings=settings))
    for boot in plan.boots():
        assert resolve(boot.scenario).scenario.attack == attack


def test_mutants_of_one_defence_can_be_joined():
    def planned(mutant):
        named = Scenario(
            defence="hypnoguard+tresor", attack="cold-boot", settings={"mutant": mutant}
        )
        return resolve(named).scenario.settings["mutant"]

    assert planned("no-scrub+no-flush") == "no-scrub+no-flush"
    with pytest.raises(InputError, match="joins mutants of two defences"):
        planned("no-scrub+no-shield")
    with pytest.raises(InputError, match="no-flsuh"):
        planned("no-scrub+no-flsuh")

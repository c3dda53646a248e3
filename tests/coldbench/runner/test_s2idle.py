"""Suspend-to-idle as a state that runs attack."""

import pytest

from coldbench.runner.plan import Refused, resolve
from coldbench.scenario import Scenario
from coldbench.sweeps.sweep import Sweep, everything, expand
from coldbench.systems.steps import Sleep, SleepToIdle, Unlock, leading_to
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

guest, long = pytest.mark.guest, pytest.mark.long

SMALL = {"state": "s2idle", "memory": "256M", "cpus": 1}


def expected(defence, attack="cold-boot", **settings):
    plan = resolve(Scenario(defence=defence, attack=attack, state="s2idle", settings=settings))
    return {claim.name: claim.expected for claim in plan.claims}


@pytest.mark.parametrize(
    ("defence", "reason"),
    [
        ("hypnoguard", "its module refuses suspend-to-idle"),
        ("hypnoguard+tresor", "its module refuses suspend-to-idle"),
        ("vbe", "keeps its power and its key"),
        ("bear", "only awake"),
    ],
)
def test_a_defence_with_no_part_in_it_says_why(defence, reason):
    with pytest.raises(Refused, match=reason):
        expected(defence)


def test_a_defence_file_protects_there_only_what_it_claims_there(tmp_path):
    for state, verdict in (("asleep", "leaked"), ("s2idle", "protected")):
        file = tmp_path / f"{state}.toml"
        file.write_text(f'format = 1\n[[claims]]\nstate = "{state}"\nprotects = "password"\n')
        assert expected(str(file))["password"] == verdict


def test_a_sweep_has_it_only_if_asked_and_the_default_matrix_with_one_attack():
    assert {plan.scenario.state for plan in expand(Sweep()).plans} == {"asleep", "awake"}
    scenarios = [plan.scenario for plan in everything().plans]
    pairs = {(each.defence, each.attack) for each in scenarios if each.state == "s2idle"}
    assert {attack for _, attack in pairs} == {"cold-boot"}
    assert {defence for defence, _ in pairs} >= {"none", "tresor", "hypercrypt", "luks-suspend"}


def test_the_owner_wakes_the_machine_between_two_kinds_of_sleep():
    assert leading_to("s2idle", [Sleep()]) == [Sleep(), Unlock(), SleepToIdle()]


@guest
def test_tresor_keeps_its_secrets_and_the_owner_gets_back_in(coldbench_run):
    run = coldbench_run("tresor", "cold-boot", **SMALL)
    assert_claims_hold(run)
    assert_protected(run, "disk-key", "round-keys", "tresor-password")
    assert_leaked(run, "file-data")


@guest
@long
@pytest.mark.parametrize(
    ("defence", "attack", "settings", "protected"),
    [
        ("luks-suspend", "cold-boot", {}, "disk-key"),
        ("hypercrypt", "cold-boot", {}, "memory-key"),
        ("none", "dma", {"iommu": True}, "disk-key"),
    ],
)
def test_the_other_claims_hold(coldbench_run, defence, attack, settings, protected):
    run = coldbench_run(defence, attack, settings=settings, **SMALL | {"memory": "512M"})
    assert_claims_hold(run)
    assert_protected(run, protected)

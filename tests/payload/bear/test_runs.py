"""Bear under the harness's attacks, beside its controls."""

import pytest

import coldbench
from coldbench import InputError
from coldbench.attacks import tamper
from coldbench.defences.bear import keys
from coldbench.defences.bear.claims import KEYS, PART_SECRETS
from coldbench.defences.bear.layout import PARTS, SEALED_SLOT
from coldbench.runner.boot import perform
from coldbench.runner.plan import Boot, resolve
from coldbench.scenario import Scenario
from coldbench.testing import assert_claims_hold, assert_protected


def plan(attack, **settings):
    return resolve(Scenario(defence="bear", attack=attack, seed=1, memory="32M", settings=settings))


def findings(folder, attack, **settings):
    """Of one boot, without its controls."""
    boot = Boot(scenario=plan(attack, **settings).scenario, capture=True, recover=True)
    outcome = perform(boot, folder, keep_images=False)
    assert (outcome.error, list(outcome.checks.values())) == (None, [True])
    return outcome.findings


def leaks(folder, attack, **settings):
    return {finding.name for finding in findings(folder, attack, **settings) if finding.leaked}


@pytest.mark.guest
@pytest.mark.parametrize("attack", ["cold-boot", "bus-snoop"])
def test_no_key_and_no_part_of_a_program_reaches_dram(tmp_path, attack):
    run = coldbench.run("bear", attack, seed=1, out=tmp_path)
    assert_claims_hold(run)
    assert_protected(run, *PART_SECRETS.values(), *KEYS)


@pytest.mark.guest
def test_a_changed_moved_or_replayed_page_and_a_changed_program_are_caught(tmp_path):
    run = coldbench.run("bear", "tamper", seed=1, out=tmp_path)
    assert_claims_hold(run)
    assert [(check.held, check.control_held) for check in run.checks[:-1]] == [(True, False)] * 4


@pytest.mark.guest
@pytest.mark.parametrize("check", [tamper.PAGE_CHANGED, tamper.PAGE_MOVED, tamper.PAGE_REPLAYED])
def test_a_dynamic_process_is_stopped_by_its_tags_too(tmp_path, check):
    dynamic = plan("tamper", mode="dynamic")
    with dynamic.start(tmp_path) as victim:
        victim.finish()
        assert dynamic.attack.check(check, victim)
        assert "churn: stopped: a page was tampered with" in victim.machine.console.text


@pytest.mark.guest
@pytest.mark.parametrize("mode", ["dynamic", "static"])
def test_the_papers_two_modes_store_no_secret_either(tmp_path, mode):
    assert leaks(tmp_path, "bus-snoop", mode=mode) == set()


@pytest.mark.guest
@pytest.mark.parametrize("part", PARTS)
def test_each_part_can_be_protected_alone(tmp_path, part):
    others = {name for other, name in PART_SECRETS.items() if other != part}
    assert leaks(tmp_path, "bus-snoop", mode="dynamic", protect=part) == others
    claims = plan("bus-snoop", protect=part).claims
    assert {claim.name for claim in claims if claim.expected == "leaked"} == others


@pytest.mark.guest
def test_the_bus_shows_a_passing_copy_that_most_cold_boots_miss(tmp_path):
    cold = findings(tmp_path / "cold", "cold-boot", mutant="encrypts-in-dram")
    assert max(finding.instants_leaked / finding.instants for finding in cold) < 0.5
    assert leaks(tmp_path / "bus", "bus-snoop", mutant="encrypts-in-dram") == {
        *PART_SECRETS.values()
    }


@pytest.mark.guest
def test_the_secrets_are_in_dram_as_standard_aes_gcm(tmp_path):
    with plan("cold-boot").start(tmp_path) as victim:
        victim.finish()
        owner, home = victim.owner, victim.shell.processes()[victim.vault].home
        heap = owner.vault.first_page(owner.vault_settings, "heap")
        assert owner.planted["heap"] in keys.open_page(victim.machine, home + heap * SEALED_SLOT)


def test_bear_has_its_three_rows_in_the_default_matrix():
    pairs = [pair for pair in coldbench.list_all()["pairs"] if pair["defence"] == "bear"]
    assert [(pair["attack"], pair["state"]) for pair in pairs] == [
        (attack, "awake") for attack in ("cold-boot", "bus-snoop", "tamper")
    ]


@pytest.mark.parametrize(
    ("defence", "attack", "options", "message"),
    [
        ("bear", "dma", {}, "needs a PC"),
        ("bear", "cold-boot", {"state": "asleep"}, "only awake"),
        ("bear", "cold-boot", {"machine": "bochs"}, "cannot run on bochs"),
        ("bear", "cold-boot", {"memory": "16M"}, "needs 32M or more"),
        ("bear", "cold-boot", {"memory": "2G"}, "up to 1G"),
        ("bear", "tamper", {"settings": {"protect": "code"}}, "open to any change"),
        ("bear", "tamper", {"settings": {"mode": "static"}}, "no page in DRAM"),
        ("bear+tresor", "cold-boot", {}, "cannot share one guest"),
        ("hypnoguard", "tamper", {"state": "awake"}, "goes to sleep"),
        ("hypnoguard", "bus-snoop", {"state": "awake"}, "goes to sleep"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(defence, attack, options, message):
    with pytest.raises(InputError, match=message):
        resolve(Scenario(defence=defence, attack=attack, **options))

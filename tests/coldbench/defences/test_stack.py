"""Two defences in one guest."""

from itertools import combinations, product

import pytest

import coldbench
from coldbench.attacks import tamper
from coldbench.attacks.base import ATTACKS
from coldbench.defences.base import DEFENCES
from coldbench.runner.plan import Refused, resolve
from coldbench.scenario import Scenario

# It stands for a program that forgets a secret before sleep: the page cache is emptied, and the
# kernel is told to zero what it frees.
FORGETFUL = """
format = 1
kernel.arguments = "init_on_free=1"
commands.before-sleep = "sync; echo 3 > /proc/sys/vm/drop_caches"
claims = { state = "asleep", protects = "file-data" }
"""


@pytest.mark.guest
def test_each_part_protects_what_it_claims_and_the_rest_leaks(tmp_path):
    file = tmp_path / "forgetful.toml"
    file.write_text(FORGETFUL)
    run = coldbench.run(f"{file}+luks-suspend", "cold-boot", memory="256M", out=tmp_path / "out")
    assert run.status == "expected", run.reasons
    assert {s.name for s in run.secrets if s.verdict == "protected"} == {"disk-key", "file-data"}
    assert run.scenario.defence == "defence/forgetful.toml+luks-suspend"
    assert (tmp_path / "out/defence/forgetful.toml").read_text() == FORGETFUL


def planned(defence, attack, state):
    """All that decides a run's verdicts, but for the name; or why it is refused."""
    try:
        plan = resolve(Scenario(defence=defence, attack=attack, state=state, seed=1))
    except Refused as reason:
        return str(reason).replace(defence, "")
    controls = [trial.control and trial.control.boot.scenario for trial in plan.trials]
    return list(plan.new_stack().parts), plan.looks, plan.claims, controls


def test_every_stack_is_the_same_in_either_order_or_is_refused_with_a_reason(tmp_path):
    files = [tmp_path / name for name in ("b.toml", "a.toml")]
    for file in files:
        file.write_text(FORGETFUL)
    accepted = set()
    for one, other in combinations([*DEFENCES, *map(str, files)], 2):
        for attack, state in product(ATTACKS, ("asleep", "awake")):
            plan = planned(f"{one}+{other}", attack, state)
            assert plan == planned(f"{other}+{one}", attack, state)
            accepted |= set() if isinstance(plan, str) else {f"{one}+{other}"}
    assert {"hypnoguard+tresor", "hypnoguard+luks-suspend", f"{files[0]}+{files[1]}"} <= accepted
    assert "each takes the volume's key" in planned("luks-suspend+tresor", "dma", "asleep")


def test_a_parts_own_secret_has_that_parts_mutant_alone_as_its_control():
    plan = resolve(Scenario(defence="tresor+hypnoguard", attack="cold-boot"))
    controls = {trial.claim.name: trial.control.boot.scenario.defence for trial in plan.trials}
    assert [controls[name] for name in ("round-keys", "session-key", "disk-key")] == [
        "tresor",
        "hypnoguard",
        "none",
    ]


def test_every_control_of_an_implant_in_a_stack_can_run():
    implant = {"state": "awake", "settings": {"implant": True}}
    plan = resolve(Scenario(defence="hypnoguard+tresor", attack="dma", **implant))
    assert all(resolve(boot.scenario).trials for boot in plan.boots())


@pytest.mark.guest
def test_no_part_sleeps_before_all_are_armed_and_the_lowest_prompts_first(tmp_path):
    hooks = ("install", "arm", "before-sleep", "after-wake")
    commands = "".join(f'commands.{hook} = "echo {hook} >> /mnt/order"\n' for hook in hooks)
    file = tmp_path / "mine.toml"
    file.write_text(f'format = 1\n{commands}claims = {{ state = "asleep", protects = [] }}\n')
    stack = f"{file}+luks-suspend+hypnoguard"
    plan = resolve(Scenario(defence=stack, attack="tamper", memory="256M", cpus=1))
    with plan.start(tmp_path / "boot") as victim:
        assert victim.guest.run("cat /mnt/order").output.split() == list(hooks)
        victim.finish()
        assert plan.attack.check(tamper.FLIPPED, victim)


@pytest.mark.guest
@pytest.mark.long
@pytest.mark.parametrize("stack", ["luks-suspend+hypnoguard", "hypnoguard+luks-suspend"])
def test_every_check_of_tampering_holds_in_either_order(tmp_path, stack):
    run = coldbench.run(stack, "tamper", memory="256M", cpus=1, seed=1, out=tmp_path)
    assert (run.status, [check.held for check in run.checks]) == ("expected", [True] * 11)

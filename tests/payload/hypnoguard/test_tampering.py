"""Changed RAM never resumes: a whole run, with a mutant beside each check."""

import pytest

from coldbench.attacks import tamper

pytestmark = pytest.mark.guest

CHANGED, NOT_AUTHENTIC = "Memory was changed during sleep", "The sleep header is not authentic"
REASONS = {
    tamper.FLIPPED: CHANGED,
    tamper.FLIPPED_LEAVES_NOTHING: CHANGED,
    tamper.SWAPPED: CHANGED,
    tamper.changed(tamper.HEADER): NOT_AUTHENTIC,
    tamper.changed(tamper.WAKING_VECTOR): NOT_AUTHENTIC,
    tamper.changed(tamper.LOADER): "The TPM holds no key for this launch",
    tamper.changed(tamper.BODY): "The payload has been changed",
    tamper.changed(tamper.ACPI_CODE): "ACPI tables were changed",
    tamper.REPLAYED: "comes from an earlier sleep",
    tamper.FORGED: NOT_AUTHENTIC,
}


@pytest.mark.parametrize("cpus", [1, pytest.param(2, marks=pytest.mark.long)])
def test_every_kind_of_tampering_is_stopped_for_the_right_reason_and_its_mutant_is_not(rig, cpus):
    run = rig.run("tamper", cpus=cpus)
    assert run.status == "expected", run.reasons
    attacked = {c.name: (c.held, c.control_held) for c in run.checks if c.control}
    assert attacked == dict.fromkeys(REASONS, (True, False))
    for check, reason in REASONS.items():
        said = rig.last_wake(run, check)
        assert reason in said and "hypnoguard: unsealed" not in said


def test_two_cores_leave_no_plaintext_behind_either_and_the_screen_says_why(rig):
    with rig.boot("tamper") as victim:
        victim.sleep()
        assert rig.plan("tamper").attack.check(tamper.FLIPPED_LEAVES_NOTHING, victim)
        assert CHANGED in victim.machine.screen_text()


@pytest.mark.long
@pytest.mark.parametrize(
    ("cipher", "held"), [("aes-128-ctr", False), ("aes-256-cbc", False), ("aes-128-gcm", True)]
)
def test_only_a_mode_with_tags_notices_a_flipped_bit(rig, cipher, held):
    plan = rig.plan("tamper", cipher=cipher)
    assert next(claim for claim in plan.claims if claim.name == tamper.FLIPPED).expected == held
    with rig.boot("tamper", cipher=cipher) as victim:
        victim.sleep()
        assert plan.attack.check(tamper.FLIPPED, victim) == held

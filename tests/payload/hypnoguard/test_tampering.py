"""Changed RAM never resumes. The long tests are whole runs, with a mutant beside each check."""

import pytest

from coldbench.attacks import tamper

pytestmark = pytest.mark.guest


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (tamper.FLIPPED_LEAVES_NOTHING, "Memory was changed during sleep"),
        (tamper.changed(tamper.LOADER), "The TPM holds no key for this launch"),
        (tamper.changed(tamper.BODY), "The payload has been changed"),
        (tamper.changed(tamper.ACPI_CODE), "ACPI tables were changed"),
        (tamper.REPLAYED, "comes from an earlier sleep"),
    ],
)
def test_tampering_stops_the_wake_for_the_right_reason(rig, check, message):
    with rig.boot("tamper") as victim:
        victim.sleep()
        assert rig.plan("tamper").attack.check(check, victim)
        assert message in victim.machine.screen_text()
        assert "hypnoguard: unsealed" not in victim.machine.console.text.rpartition(" sealed ")[2]


def test_without_their_digest_changed_acpi_tables_resume(rig):
    with rig.boot("tamper", cpus=1, mutant="unchecked-acpi") as victim:
        victim.sleep()
        assert not rig.plan("tamper").attack.check(tamper.changed(tamper.ACPI_CODE), victim)
        assert "hypnoguard: unsealed" in victim.machine.console.text.rpartition(" sealed ")[2]


@pytest.mark.long
def test_every_kind_of_tampering_is_stopped_and_its_mutant_is_not(rig):
    run = rig.run("tamper")
    assert run.status == "expected", run.reasons
    attacked = [check for check in run.checks if check.control]
    assert len(attacked) == 10
    assert all(check.held and check.control_held is False for check in attacked)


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

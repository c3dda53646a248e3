"""Guessing, power cuts and deletion, in a real guest."""

import subprocess

import pytest

import coldbench
from coldbench.attacks import guess
from coldbench.attacks.snapshot import snapshot
from coldbench.defences.hypnoguard import build
from coldbench.defences.hypnoguard.deletion import wire
from coldbench.defences.hypnoguard.driver import NONCE_PROMPT, deletion_password

pytestmark = pytest.mark.guest

HMAC, NV_WRITE, FLUSH_CONTEXT, START_AUTH_SESSION = 0x155, 0x137, 0x165, 0x176
NONCE = "the verifier's nonce 42"


def test_the_owner_may_slip_up_to_the_threshold_and_then_the_key_is_gone(rig):
    with rig.boot("guess", threshold=3) as victim:
        victim.sleep()
        assert not victim.guess("one") and not victim.guess("two")
        assert victim.unlock() and victim.intact()
        assert rig.status(victim)["tries_left"] == 3
        victim.sleep()
        assert rig.plan("guess").attack.check(guess.LIMITED, victim)
        assert "The key has been deleted" in victim.machine.screen_text()


def test_after_a_wake_the_running_os_cannot_reach_the_key(rig):
    with rig.boot() as victim:
        launched = wire.extended(bytes(32), victim.machine.tpm_tap.launches[-1])
        now = victim.guest.run("cat /sys/class/tpm/tpm0/pcr-sha256/17").output
        assert bytes.fromhex(now) == wire.extended(launched, b"hypnoguard: exit")


def test_right_wrong_and_deletion_attempts_look_alike_on_the_bus(rig):
    def up_to_the_decision(victim, password):
        victim.wake()
        start = len(victim.machine.tpm_tap.exchanges)
        victim.guess(password)
        seen = victim.machine.tpm_tap.exchanges[start:]
        decided = [n for n, exchange in enumerate(seen) if exchange.code == NV_WRITE][1]
        return [(each.code, len(each.command), len(each.reply)) for each in seen[: decided + 1]]

    with rig.boot(deletion_passwords=1) as victim:
        victim.sleep()
        wrong = up_to_the_decision(victim, "x")
        assert up_to_the_decision(victim, victim.plant.password) == wrong
        victim.sleep()
        assert up_to_the_decision(victim, deletion_password(victim.scenario, 1)) == wrong
        assert "The key has been deleted" in victim.machine.screen_text()


@pytest.mark.parametrize("cpus", [1, pytest.param(2, marks=pytest.mark.long)])
def test_every_way_of_guessing_fails_and_works_on_its_mutant(rig, cpus):
    run = rig.run("guess", cpus=cpus, threshold=2)
    assert run.status == "expected", run.reasons
    assert [(c.held, c.control_held) for c in run.checks if c.control] == [(True, False)] * 3
    assert "The key has been deleted" in rig.last_wake(run, guess.NO_FREE_GUESS)
    assert "Hypnoguard has stopped" in rig.last_wake(run, guess.NO_ORACLE)


def test_a_deletion_password_ends_in_a_proof_that_a_verifier_accepts(rig, tmp_path):
    files = {name: tmp_path / f"{name}.json" for name in ("enrolment", "challenge")}
    with rig.boot(deletion_passwords=2) as victim:
        files["enrolment"].write_bytes(victim.guest.run("hypnoguard export").data)
        challenge = coldbench.challenge_enrolment(files["enrolment"], files["challenge"])
        answer = victim.guest.run(f"hypnoguard export --challenge {challenge.challenge.hex()}")
        files["enrolment"].write_bytes(answer.data)

        victim.sleep()
        assert not victim.guess(deletion_password(victim.scenario, 2))
        victim.guest.type(NONCE + "\n")
        victim.machine.expect(f"END HYPNOGUARD[\\s\\S]*{NONCE_PROMPT}", stage="the proof")
        (tmp_path / "screen.txt").write_text(victim.machine.screen_text())
        assert rig.leaks(victim) == set()

    for shown in (victim.machine.console.log, tmp_path / "screen.txt"):
        verdict = coldbench.verify_deletion(shown, NONCE, **files, payload=build.payload().image)
        assert verdict.proven, verdict.checks
        assert not coldbench.verify_deletion(shown, "an old nonce", **files).proven
    subprocess.run(verdict.save_for_checkquote(tmp_path / "quote"), check=True, capture_output=True)


def attempt_on_the_bus(victim):
    """The command codes of the owner's last attempt, up to the end of its session."""
    codes = [exchange.code for exchange in victim.machine.tpm_tap.exchanges]
    check = max(n for n, code in enumerate(codes) if code == HMAC)
    start = max(n for n in range(check) if codes[n] == START_AUTH_SESSION)
    return codes[start : codes.index(FLUSH_CONTEXT, check) + 1]


def assert_cuts_are_safe(rig, kind, choose_cuts):
    """Cuts attempt after attempt on one sleeping image, which the attacker puts back each time."""
    cuts = None
    while cuts is None or cuts:
        with rig.boot(threshold=200, deletion_passwords=1) as victim:
            codes = attempt_on_the_bus(victim)
            paid, decided = (n for n, code in enumerate(codes) if code == NV_WRITE)
            assert paid < codes.index(HMAC) < decided
            if kind == "wrong":  # It does not go on to read the key.
                codes[decided + 1 :] = [FLUSH_CONTEXT]
            cuts = choose_cuts(codes) if cuts is None else cuts
            deleting = deletion_password(victim.scenario, 1)
            password = {"right": victim.plant.password, "wrong": "no", "deletion": deleting}[kind]
            victim.sleep()
            with snapshot(victim) as image:
                tries, deleted = 200, False
                while cuts and not deleted:
                    when, command = cuts.pop(0)
                    done = command + (when == "after")
                    guess.type_and_cut(victim, password, when, command)
                    with guess.own_os(victim, image):
                        pass
                    tries -= done > paid
                    tries = 200 if kind == "right" and done > decided else tries
                    deleted = kind == "deletion" and done > decided
                    if not deleted:
                        tries -= 1
                        assert not victim.guess("count")
                        assert f"Tries left: {tries}\n" in victim.machine.screen_text() + "\n"
            assert victim.resumes() != deleted
            assert ("has been deleted" in victim.machine.screen_text()) == deleted


@pytest.mark.parametrize("kind", ["right", "wrong", "deletion"])
def test_a_power_cut_once_the_password_is_checked_costs_a_try_and_no_more(rig, kind):
    assert_cuts_are_safe(rig, kind, lambda codes: [("after", codes.index(HMAC))])


@pytest.mark.long
@pytest.mark.parametrize("kind", ["right", "wrong", "deletion"])
def test_no_power_cut_gives_a_free_guess_or_locks_the_owner_out(rig, kind):
    def every_cut(codes):
        return [(when, n) for n in range(len(codes)) for when in ("before", "after")]

    assert_cuts_are_safe(rig, kind, every_cut)

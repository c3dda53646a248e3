"""A power cut before and after every TPM command of a right, a wrong and a deletion attempt."""

from dataclasses import dataclass

import pytest

from coldbench.emu.swtpm import code_of

from .computer import DEADLY, RIGHT, WRONG
from .logic import HMAC, NV_WRITE, PowerCutError

ATTEMPTS = {"right": [RIGHT], "wrong": [WRONG], "deletion": [DEADLY[0], "a nonce", "exit"]}


@dataclass(frozen=True)
class Cut:
    """What an attacker saw until the power went, and what the TPM held afterwards."""

    evaluated: bool
    decided: bool
    """The write that follows the evaluation reached the TPM."""
    seen: tuple
    tries_left: int
    owner_unlocks: bool


def cut_once(computer, entries, target, after, mutant):
    sent = []

    def bus(command, number):
        if number == target and not after:
            raise PowerCutError
        sent.append(code_of(command))
        reply = computer.bus(command, number)
        if number == target:
            raise PowerCutError
        return reply

    woken = computer.wake(*entries, bus=bus, mutant=mutant)
    assert woken.result is None
    computer.power_cycle()
    evaluated = HMAC in sent
    return Cut(
        evaluated,
        decided=evaluated and NV_WRITE in sent[sent.index(HMAC) :],
        seen=(woken.screen, tuple(woken.shape), tuple(sent)),
        tries_left=computer.status()["tries_left"],
        owner_unlocks=computer.unlocks_with(RIGHT),
    )


def sweep(computer, start, entries, mutant=None):
    computer.restore(start)
    for target in range(len(computer.wake(*entries, mutant=mutant).traffic)):
        for after in (False, True):
            computer.restore(start)
            yield cut_once(computer, entries, target, after, mutant)


def is_free_guess(cut, tries):
    return cut.evaluated and not cut.decided and cut.tries_left >= tries


@pytest.mark.parametrize("tries", [3, pytest.param(1, marks=pytest.mark.long)])
def test_no_cut_gives_a_guess_locks_the_owner_out_or_shows_a_deletion_password(blank, tries):
    start = blank.enrol("--threshold", tries).snapshot()
    cuts = {kind: list(sweep(blank, start, entries)) for kind, entries in ATTEMPTS.items()}
    outcomes = {"right": tries, "wrong": tries - 1, "deletion": 0}
    for kind, sweeps in cuts.items():
        assert {cut.decided for cut in sweeps} == {False, True}
        for cut in sweeps:
            assert not is_free_guess(cut, tries)
            assert cut.tries_left in ({outcomes[kind]} if cut.decided else {tries, tries - 1})
            assert cut.owner_unlocks == (cut.tries_left > 0)

    undecided = [[cut for cut in sweeps if not cut.decided] for sweeps in cuts.values()]
    assert undecided[0] == undecided[1] == undecided[2]


@pytest.mark.parametrize("mutant", ["no-counter", "late-counter"])
def test_sweep_catches_a_counter_that_is_not_raised_first(computer, mutant):
    assert any(
        is_free_guess(cut, 3) for cut in sweep(computer, computer.snapshot(), [WRONG], mutant)
    )


def test_cuts_never_reach_the_tpms_own_lockout(computer):
    for _ in range(5):  # swtpm locks out after 3 failures.
        assert computer.unlocks_with(RIGHT)
    assert b"TPM2_PT_LOCKOUT_COUNTER: 0x0" in computer.tpm2("getcap", "properties-variable").stdout

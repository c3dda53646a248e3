"""What real TPMs do and swtpm does not: they lack a bank, move little NV at once, and are busy."""

import hmac
import struct
from itertools import pairwise

import pytest

from coldbench.emu.swtpm import code_of, error_reply
from coldbench.emu.tpm_tap import NV_RATE, NV_UNAVAILABLE, stalling

from .computer import DEADLY, RIGHT, WRONG, owners_key
from .logic import HMAC, NV_READ, NV_WRITE, PCR_EXTEND

RETRY, YIELDED, TESTING = 0x922, 0x908, 0x90A
ENTRIES = {"right": [RIGHT], "wrong": [WRONG], "deletion": [DEADLY[0], "a nonce", "exit"]}
TRIES_AFTER = {"right": 3, "wrong": 2, "deletion": 0}


def allocate(computer, banks):
    computer.tpm2("pcrallocate", banks)
    computer.power_cycle()


@pytest.mark.parametrize("sha256", ["none", "0,1,2,3,4,5,6,7"])
def test_tpm_without_a_sha256_bank_for_pcr_17_is_not_enrolled(blank, sha256):
    allocate(blank, f"sha1:all+sha256:{sha256}")
    result = blank.attempt("enrol", "--key", "key.der", stdin=RIGHT.encode())
    assert result.returncode == 3 and "no SHA-256 bank" in result.stderr
    assert blank.status()["key"] == "none"
    allocate(blank, "sha1:all+sha256:all")
    assert blank.enrol().wake(RIGHT).resumed


def test_tpm_that_loses_its_sha256_bank_is_neither_put_to_sleep_nor_armed(computer):
    allocate(computer, "sha1:all+sha256:none")
    assert "no SHA-256 bank" in (computer.try_sleep()[1] or "it slept")
    assert "no SHA-256 bank" in computer.attempt("arm").stderr
    computer.run("remove")


def test_no_command_moves_more_than_512_bytes_of_nv(computer):
    woken = computer.wake(WRONG, RIGHT)
    moved = [max(sizes) for code, *sizes in woken.shape if code in (NV_READ, NV_WRITE)]
    framing = 100  # The most that a header, handles and a session add.
    assert woken.resumed and 512 < max(moved) <= 512 + framing


def test_what_deletion_leaves_in_the_tpm_is_encrypted_under_the_prime_that_it_destroys(computer):
    numbers = owners_key().private_numbers()
    parts = numbers.q, numbers.dmp1, numbers.dmq1, numbers.iqmp
    rest = b"".join(part.to_bytes(128) for part in parts)
    key = numbers.p.to_bytes(128)[-32:]
    stream = b"".join(  # KDFa, of the TPM 2.0 Library's Part 1.
        hmac.digest(key, struct.pack(">I5sI", block, b"REST", 4096), "sha256")
        for block in range(1, 17)
    )
    computer.wake(DEADLY[0])
    kept = (computer.directory / "tpm/tpm2-00.permall").read_bytes()
    assert bytes(a ^ b for a, b in zip(rest, stream, strict=True)) in kept
    assert rest[:8] not in kept and key[:8] not in kept


def busy(computer, *codes):
    bus = stalling(computer.tpm.execute, codes)
    return lambda command, _number: bus(command)


@pytest.mark.parametrize("code", [NV_RATE, NV_UNAVAILABLE, RETRY, YIELDED, TESTING])
def test_tpm_that_is_busy_at_every_command_sleeps_and_wakes(computer, code):
    assert not computer.try_sleep(bus=busy(computer, code))[1]
    woken = computer.wake(RIGHT, bus=busy(computer, code, code))
    assert woken.resumed
    assert woken.pauses == [0.02, 0.04] * (len(woken.traffic) // 3)


def test_tool_enrols_on_a_tpm_that_is_busy_at_every_command(blank):
    assert blank.enrol(bus=stalling(blank.tpm.execute, [NV_RATE])).wake(RIGHT).resumed


def test_retries_change_no_outcome_and_tell_no_password_from_another(computer):
    start, seen = computer.snapshot(), []
    for kind, entries in ENTRIES.items():
        computer.restore(start)
        woken = computer.wake(*entries, bus=busy(computer, NV_RATE, NV_UNAVAILABLE))
        assert computer.status()["tries_left"] == TRIES_AFTER[kind]
        assert ("BEGIN HYPNOGUARD" in woken.screen) == (kind == "deletion")
        done = [None if error else code for code, _, error, _ in woken.shape]
        decided = done.index(NV_WRITE, done.index(HMAC)) + 1
        seen.append((woken.shape[:decided], woken.pauses[: done[:decided].count(None)]))
    assert seen[0] == seen[1] == seen[2]


def nv_stays_busy(computer, writes):
    """A bus on which so many writes succeed, and no more."""
    passed = []

    def bus(command, _number):
        if code_of(command) == NV_WRITE:
            if len(passed) == writes:
                return error_reply(NV_UNAVAILABLE)
            passed.append(command)
        return computer.tpm.execute(command)

    return bus


@pytest.mark.parametrize("writes", [0, 1])
def test_nv_that_stays_busy_for_two_minutes_shows_nothing_and_gives_no_free_guess(computer, writes):
    start, seen = computer.snapshot(), []
    for entries in ENTRIES.values():
        computer.restore(start)
        woken = computer.wake(*entries, bus=nv_stays_busy(computer, writes))
        codes = [code for code, *_ in woken.shape]
        assert codes.count(HMAC) == writes and PCR_EXTEND in codes and not woken.resumed
        assert computer.status()["tries_left"] == 3 - writes
        assert 120 <= sum(woken.pauses) < 122
        assert all(second == min(2 * first, 2) for first, second in pairwise(woken.pauses))
        seen.append((woken.screen, woken.shape, woken.pauses))
    assert seen[0] == seen[1] == seen[2]


def test_sleep_is_refused_if_the_tpm_stays_busy(computer):
    def bus(command, number):
        nv_increment = 0x134
        busy = code_of(command) == nv_increment
        return error_reply(NV_RATE) if busy else computer.bus(command, number)

    assert computer.try_sleep(bus=bus)[1] == "the TPM stays busy"


@pytest.mark.parametrize("kind", ENTRIES)
def test_command_that_ran_but_was_reported_busy_gives_no_guess_and_dodges_no_deletion(
    computer, kind
):
    start = computer.snapshot()
    for target in range(len(computer.wake(*ENTRIES[kind]).traffic)):
        ran = []

        def bus(command, number, target=target, ran=ran):
            reply = computer.bus(command, number)
            if not code_of(reply):
                ran.append(code_of(command))
            return error_reply(NV_RATE) if number == target else reply

        computer.restore(start)
        woken = computer.wake(*ENTRIES[kind], bus=bus)
        assert woken.pauses and woken.traffic[target + 1][0] == woken.traffic[target][0]
        checks, writes = ran.count(HMAC), ran.count(NV_WRITE)
        assert checks <= min(writes, 1) and writes <= 2
        if writes < 2:
            assert not any(word in woken.screen for word in ("accepted", "Wrong", "deleted"))
        computer.power_cycle()
        assert computer.status()["tries_left"] == [3, 2, TRIES_AFTER[kind]][writes]

"""The unlock logic keeps its rules, against a real TPM implementation."""

from collections import deque
from dataclasses import replace
from itertools import product

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from coldbench.defences.hypnoguard.deletion.verify import EXIT
from coldbench.defences.hypnoguard.deletion.wire import extended
from coldbench.emu.swtpm import code_of

from .computer import DEADLY, ENROLMENT, RIGHT, WRONG, measured, owners_key
from .layouts import press
from .logic import HMAC, NV_WRITE, PAINT, PCR_EXTEND, symbols, unlock_objects

DELETED = "The key has been deleted"


def secrets_of(computer, *passwords):
    numbers = owners_key().private_numbers()
    return {
        "sealing key": computer.sealing_key,
        "session key": computer.header.session_key,
        "prime": numbers.p.to_bytes(128),
        "other prime": numbers.q.to_bytes(128),
        **{password: password.encode() for password in passwords},
    }


def leaked(secrets, data):
    return {
        name
        for name, secret in secrets.items()
        if any(secret[start : start + 8] in data for start in range(len(secret) - 7))
    }


def test_right_password_gives_back_the_session_key(computer):
    woken = computer.wake(RIGHT)
    assert woken.resumed
    assert woken.unsealed_with == computer.header.session_key


def test_each_sleep_has_a_new_key_wrapped_with_standard_oaep(computer):
    first = computer.header
    computer.sleep()
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
    assert owners_key().decrypt(first.wrapped_key, oaep) == first.session_key
    assert computer.header.session_key != first.session_key
    assert computer.header.sleep_count == first.sleep_count + 1


def test_wrong_password_costs_a_try_and_the_right_one_returns_it(computer):
    assert "Tries left: 1" in computer.wake(WRONG, WRONG).screen
    assert computer.status()["tries_left"] == 1
    assert computer.wake(RIGHT).resumed
    assert computer.status()["tries_left"] == 3


@pytest.mark.parametrize("entries", [DEADLY[:1], DEADLY[1:], (WRONG,) * 3])
def test_deletion_password_or_threshold_destroys_the_key(computer, entries):
    assert DELETED in computer.wake(*entries).screen
    assert computer.status()["key"] == "deleted"
    again = computer.wake(RIGHT, "exit")
    assert "Password" not in again.screen
    assert again.result is not None and not again.resumed and again.unsealed_with is None


def test_without_the_counter_guessing_never_ends(computer):
    assert computer.wake(*[WRONG] * 5, RIGHT, mutant="no-counter").resumed


def test_threshold_of_one_allows_the_right_password_and_no_other(blank):
    blank.enrol("--threshold", 1)
    assert blank.wake(RIGHT).resumed
    blank.sleep()
    assert DELETED in blank.wake(WRONG).screen


def test_stray_keys_and_empty_lines_cost_no_try(computer):
    woken = computer.wake(press("ret", "ret"), keys=deque(press("spc", "x", "ret")))
    assert woken.screen == "Password: "
    assert computer.status()["tries_left"] == 3
    assert computer.wake(RIGHT, keys=deque(press("spc"))).resumed


def test_all_passwords_look_alike_up_to_one_write_of_one_size(computer):
    start, shapes = computer.snapshot(), []
    for password in (RIGHT, WRONG, *DEADLY, "x"):
        computer.restore(start)
        shape = computer.wake(password).shape
        codes = [code for code, *_ in shape]
        shapes.append(shape[: codes.index(NV_WRITE, codes.index(HMAC)) + 1])
    assert all(shape == shapes[0] for shape in shapes)


@pytest.mark.parametrize(("mutant", "leaks"), [(None, set()), ("plain-sessions", {RIGHT, WRONG})])
def test_no_secret_crosses_the_bus_in_the_clear(computer, mutant, leaks):
    traffic = computer.sleep(mutant).traffic + computer.wake(WRONG, RIGHT, mutant=mutant).traffic
    recording = b"".join(command + reply for command, reply in traffic)
    assert leaked(secrets_of(computer, RIGHT, WRONG), recording) == leaks


# After a deletion, later calls happen to overwrite what the mutant leaves.
@pytest.mark.parametrize(
    ("entries", "mutant"),
    [*product([(), (WRONG,)], [None, "no-prompt-wipe"]), ((DEADLY[0],), None)],
)
def test_stack_holds_no_secret_while_a_prompt_waits(computer, entries, mutant):
    woken = computer.wake(*entries, mutant=mutant)
    on_bus = b"".join(command for command, _ in woken.traffic)
    private = {f"salt or seed {n}": r for n, r in enumerate(woken.randoms) if r not in on_bus}
    found = leaked({**secrets_of(computer, *entries), **private}, woken.stack)
    assert bool(found) == bool(mutant), found


def test_logic_needs_at_most_16_kib_of_stack(computer):
    calls = computer.sleep(), computer.wake(WRONG, RIGHT), computer.sleep()
    for call in (*calls, computer.wake(DEADLY[0], "nonce", "exit")):
        assert len(call.stack.lstrip(bytes([PAINT]))) <= 16 * 1024


def test_logic_has_no_writable_data():
    kinds = {kind.lower() for path in unlock_objects() for kind, _ in symbols(path)}
    assert kinds <= set("tru")


@pytest.mark.parametrize("place", [0, 0x60, -1])
def test_payload_with_one_byte_changed_is_never_offered_the_vault(computer, place):
    image = bytearray(computer.image)
    image[place % len(measured(image))] ^= 1
    woken = computer.wake(RIGHT, image=bytes(image))
    assert woken.screen == "The TPM holds no key for this launch.\n"
    assert computer.status()["tries_left"] == 3


def test_nothing_opens_without_a_launch(computer):
    assert computer.wake(RIGHT, launch=False).screen == "The TPM holds no key for this launch.\n"


@pytest.mark.parametrize("trouble", ["none", "header", "memory"])
def test_every_exit_extends_pcr_17(computer, trouble):
    header = replace(computer.header, sealing_key=b"") if trouble == "header" else computer.header
    woken = computer.wake(RIGHT, header=header, ram_intact=trouble != "memory")
    assert woken.resumed == (trouble == "none")
    assert computer.pcr_17() == extended(bytes(32), measured(computer.image), EXIT)
    assert not computer.wake(RIGHT, launch=False).unsealed_with


def test_linux_is_not_resumed_on_a_forged_confirmation_of_the_exit(computer):
    start = computer.snapshot()
    genuine = next(r for c, r in computer.wake(RIGHT).traffic if code_of(c) == PCR_EXTEND)
    computer.restore(start)

    def bus(command, number):
        return genuine if code_of(command) == PCR_EXTEND else computer.bus(command, number)

    assert computer.wake(RIGHT, bus=bus).unsealed_with is None


def test_image_resumes_once_and_only_if_it_is_the_latest(computer):
    earlier = computer.header
    computer.sleep()
    assert "earlier sleep" in computer.wake(RIGHT, header=earlier).screen
    assert computer.wake(RIGHT).resumed
    assert "earlier sleep" in computer.wake(RIGHT).screen


def changed_replies(computer, mutant=None):
    """Flip a bit in a reply's nonce, then in its data or HMAC; yield the wakes that went on."""
    start = computer.snapshot()
    for target, (command, reply) in enumerate(computer.wake(RIGHT).traffic):
        authenticated = command.startswith(b"\x80\x02")
        for place in (14, len(reply) - 40, len(reply) - 1) if authenticated else ():

            def bus(command, number, target=target, place=place):
                reply = bytearray(computer.bus(command, number))
                if number == target:
                    reply[place] ^= 1
                return bytes(reply)

            computer.restore(start)
            if computer.wake(RIGHT, bus=bus, mutant=mutant).unsealed_with:
                yield target, place


def test_no_changed_reply_is_believed(computer):
    start = computer.snapshot()
    assert list(changed_replies(computer)) == []
    computer.restore(start)
    assert next(changed_replies(computer, "unchecked-replies"))


def test_sleep_is_refused_with_a_reason_and_the_tpm_can_still_resume(computer):
    image = bytearray(computer.image)
    image[0] ^= 1
    assert "not for this payload" in computer.try_sleep(bytes(image))[1]
    assert (
        "carries no enrolment" in computer.try_sleep((computer.directory / "image").read_bytes())[1]
    )
    image = bytearray(computer.image)
    image[ENROLMENT.start] = 1
    assert "another version" in computer.try_sleep(bytes(image))[1]
    assert "no random numbers" in computer.try_sleep(has_random=False)[1]
    assert computer.header.session_key == bytes(32)


def test_sleep_is_refused_whichever_reply_is_lost(computer):
    codes = [code for code, *_ in computer.sleep().shape]
    for lost, code in enumerate(codes):

        def bus(command, number, lost=lost):
            reply = computer.bus(command, number)
            return b"" if number == lost else reply

        flush = 0x165
        assert bool(computer.try_sleep(bus=bus)[1]) == (code != flush)

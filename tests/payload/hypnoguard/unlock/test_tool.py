"""The guest tool, on a mock guest and a real TPM implementation."""

import codecs
import os
import pty
import shutil
import signal
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from coldbench import ciphers

from .computer import DEADLY, RIGHT, VAULT, WRONG, Computer, der, owners_key

NEW = "a new password"
ALL_NEW = "\n".join([NEW, *DEADLY]).encode()


def handles(computer):
    kinds = "nv-index", "persistent", "transient", "loaded-session"
    return b"".join(computer.tpm2("getcap", f"handles-{kind}").stdout for kind in kinds).split()


def change_payload(computer):
    image = bytearray((computer.directory / "image").read_bytes())
    image[0x1100] ^= 1
    (computer.directory / "image").write_bytes(image)


def test_defaults_are_ten_tries_a_generated_key_and_all_of_memory(blank):
    assert blank.status() == {"format": 1, "key": "none", "sleep": "disarmed"}
    blank.run("enrol", stdin=RIGHT.encode())
    blank.run("arm")
    assert blank.status() == {
        "format": 1,
        "key": "alive",
        "tries_left": 10,
        "threshold": 10,
        "deletion_passwords": 0,
        "payload": "enrolled",
        "sleep": "armed",
        "cipher": "aegis-128x2",
        "scope": "memory",
    }
    assert blank.unlocks_with(RIGHT)


def test_enrolment_file_is_private_and_holds_no_password_or_private_key(computer):
    file = computer.directory / "volume/enrolment"
    assert file.stat().st_mode & 0o077 == 0
    prime = owners_key().private_numbers().p.to_bytes(128)
    assert not any(secret in file.read_bytes() for secret in (RIGHT.encode(), prime[:8]))


def test_files_as_editors_save_them_give_the_same_passwords(blank):
    (blank.directory / "key.der").write_bytes(der(owners_key(), PrivateFormat.PKCS8))
    file = blank.directory / "passwords"
    file.write_bytes(codecs.BOM_UTF8 + f"{RIGHT}\r\n\r\n{DEADLY[0]}\r\n\r\n".encode())
    with file.open() as stdin:
        command = blank.command("enrol", "--key=key.der")
        subprocess.run(command, cwd=blank.directory, stdin=stdin, check=True)
    blank.run("arm")
    assert blank.unlocks_with(RIGHT)
    blank.sleep()
    assert "has been deleted" in blank.wake(DEADLY[0]).screen


def test_bad_input_is_named_and_changes_nothing(blank):
    files = {
        "pem": owners_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        "small": der(rsa.generate_private_key(65537, 1024)),
        "curve": der(ec.generate_private_key(ec.SECP256R1())),
        "short": (blank.directory / "image").read_bytes()[:-1],
    }
    for name, data in files.items():
        (blank.directory / name).write_bytes(data)
    before = handles(blank)
    for words, stdin, message in [
        ((), b"", "the password is empty"),
        ((), b"x" * 129, "longer than 128 bytes"),
        ((), b"x" * 20000, "standard input is too long"),
        ((), b"a\nb\na", "deletion password 2 repeats an earlier password"),
        ((), "\n".join("abcdefghi").encode(), "at most 7 deletion passwords"),
        (("--deletion-passwords", 2), b"a\nb", "is 2, but standard input holds 1"),
        (("--threshold", 0), b"a", "from 1 to 255"),
        (("--threshold", "3x"), b"a", "from 1 to 255"),
        (("--threshold",), b"a", "--threshold needs a value"),
        (("--scope", "pages"), b"a", "enrol does not take '--scope'"),
        (("--key", "pem"), b"a", "not an unencrypted private key in DER"),
        (("--key", "small"), b"a", "two primes of 1024 bits"),
        (("--key", "curve"), b"a", "not an RSA key"),
        (("--key", "absent"), b"a", "cannot open the key absent"),
        (("--image", "short"), b"a", "not a whole Hypnoguard payload"),
        (("--tpm", "pem"), b"a", "neither a TPM device nor a socket"),
    ]:
        result = blank.attempt("enrol", *words, stdin=stdin)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert handles(blank) == before
    assert blank.status()["key"] == "none"


def test_machine_without_a_dynamic_launch_is_not_enrolled(blank):
    (blank.directory / "skinit").unlink()
    result = blank.attempt("enrol", stdin=b"a")
    assert result.returncode == 3 and "SKINIT" in result.stderr


def test_another_programs_index_is_left_alone(blank):
    blank.tpm2("nvdefine", VAULT, "-s", 8)
    before = handles(blank)
    assert "another program" in blank.attempt("enrol", "--key", "key.der", stdin=b"a").stderr
    assert handles(blank) == before


@contextmanager
def on_terminal(computer, *words):
    ours, theirs = pty.openpty()
    command = computer.command(*words)
    with subprocess.Popen(command, cwd=computer.directory, stdin=theirs, stderr=theirs) as process:

        def answer(line=None):
            shown = b""
            while not shown.endswith(b": "):
                shown += os.read(ours, 1)
            if line is not None:
                os.write(ours, f"{line}\n".encode())
            return shown.decode()

        yield process, answer
    assert termios.tcgetattr(theirs)[3] & termios.ECHO
    os.close(ours)
    os.close(theirs)


def test_terminal_asks_twice_for_every_password_without_echo(computer):
    with on_terminal(computer, "passwd", "--key", "key.der") as (process, answer):
        shown = "".join(answer(line) for line in (NEW, *DEADLY) for _ in range(2))
    assert process.returncode == 0
    assert "Repeat deletion password 2" in shown and NEW not in shown
    assert computer.unlocks_with(NEW)


def test_mistyped_or_interrupted_change_keeps_the_old_password(computer):
    with on_terminal(computer, "passwd") as (mistyped, answer):
        answer(NEW), answer(WRONG)
    with on_terminal(computer, "passwd") as (interrupted, answer):
        answer()
        interrupted.send_signal(signal.SIGINT)
    assert (mistyped.returncode, interrupted.returncode) == (2, 3)
    assert computer.unlocks_with(RIGHT)


def test_passwd_keeps_the_policy_and_arms_again_with_the_same_settings(computer):
    computer.run("arm", "--cipher", "aes-256-gcm", "--scope", "processes", "--process", "a", 'b"')
    before = computer.status()
    old_image, count = computer.image, len(handles(computer))
    computer.run("passwd", "--key", "key.der", stdin=ALL_NEW)
    assert computer.status() == before and before["processes"] == ["a", 'b"']
    assert len(handles(computer)) == count
    assert "holds no key" in computer.wake(RIGHT, image=old_image).screen
    assert not computer.unlocks_with(RIGHT)
    assert computer.unlocks_with(NEW)


@pytest.mark.parametrize("verb", ["passwd", "re-enrol"])
def test_deletion_passwords_are_never_dropped_silently(computer, verb):
    result = computer.attempt(verb, stdin=NEW.encode())
    assert result.returncode == 2 and "has 2 deletion passwords" in result.stderr
    computer.run(verb, "--key", "key.der", "--deletion-passwords", 0, stdin=NEW.encode())
    assert computer.status()["deletion_passwords"] == 0


def test_new_payload_needs_re_enrol(computer):
    change_payload(computer)
    assert computer.status()["payload"] == "changed"
    assert "re-enrol" in computer.attempt("passwd", stdin=ALL_NEW).stderr
    assert "already" in computer.attempt("enrol", stdin=ALL_NEW).stderr
    assert computer.enrol(verb="re-enrol").wake(RIGHT).resumed


def test_enrolment_made_by_the_first_release_moves_to_this_payload(blank):
    """The sample has a threshold of 3, two deletion passwords and one wrong try."""
    count = len(handles(blank.enrol()))
    shutil.copytree(
        Path(__file__).parent / "format-1/enrolled", blank.directory, dirs_exist_ok=True
    )
    blank.power_cycle()
    before = blank.status()
    assert (before["key"], before["tries_left"], before["payload"]) == ("alive", 2, "changed")
    assert "run hypnoguard re-enrol" in blank.attempt("arm").stderr

    assert blank.enrol(verb="re-enrol").wake(RIGHT).resumed
    assert blank.status() == before | {"tries_left": 3, "payload": "enrolled"}
    assert len(handles(blank)) == count and hex(VAULT).encode() not in handles(blank)
    blank.sleep()
    assert "has been deleted" in blank.wake(DEADLY[1]).screen


def test_re_enrol_replaces_a_deleted_key(computer):
    computer.wake(DEADLY[0])
    computer.power_cycle()
    assert computer.enrol(verb="re-enrol").wake(RIGHT).resumed


def change_until(computer, commands=None):
    """Re-enrol through a bus that fails after so many commands. Returns how many passed."""
    replies = []

    def bus(command):
        replies.append(computer.tpm.execute(command))
        return b"" if len(replies) == commands else replies[-1]

    with computer.relay(bus) as failing:
        computer.attempt("re-enrol", "--key", "key.der", "--threshold", 5, *failing, stdin=ALL_NEW)
    return len(replies)


@pytest.mark.parametrize("step", [4, pytest.param(1, marks=pytest.mark.long)])
def test_failure_midway_leaves_the_old_enrolment_or_the_new_one_whole(computer, step):
    start, count = computer.snapshot(), len(handles(computer))
    survivors = set()
    for commands in range(1, change_until(computer) + 1, step):
        computer.restore(start)
        change_until(computer, commands)
        computer.power_cycle()
        status = computer.status()
        password = {3: RIGHT, 5: NEW}[status["threshold"]]
        survivors.add(password)
        assert status["sleep"] == "blocked" or computer.unlocks_with(password)
        computer.run("arm")
        assert computer.unlocks_with(password)
        assert len(handles(computer)) == count
    assert survivors == {RIGHT, NEW}


def test_remove_empties_the_tpm_and_refuses_sleep_until_disarm(blank):
    before = handles(blank)
    blank.enrol().run("remove")
    assert handles(blank) == before
    assert (blank.status()["key"], blank.status()["sleep"]) == ("none", "blocked")
    blank.run("disarm")
    assert blank.status()["sleep"] == "disarmed"


def test_every_cipher_name_means_the_same_to_the_tool_and_the_harness(computer):
    for number, name in enumerate(ciphers.NAMES):
        computer.run("arm", "--cipher", name)
        assert (computer.directory / "module").read_bytes()[4] == number


TROUBLES = {
    "no enrolment": lambda c: (c.directory / "volume/enrolment").unlink(),
    "is damaged": lambda c: (c.directory / "volume/enrolment").write_bytes(bytes(8192)),
    "for another payload": change_payload,
    "cannot open the payload": lambda c: (c.directory / "image").unlink(),
    "no TPM": lambda c: c.tpm.power_off(),
    "SKINIT": lambda c: (c.directory / "skinit").unlink(),
    "has been deleted": lambda c: c.wake(DEADLY[1]),
    "does not hold this enrolment": lambda c: c.tpm2("clear"),
    "no IOMMU": lambda c: (c.directory / "refusal").write_text("there is no IOMMU"),
}


@pytest.mark.parametrize("reason", TROUBLES)
def test_arm_fails_closed(computer, reason):
    TROUBLES[reason](computer)
    result = computer.attempt("arm")
    module = (computer.directory / "module").read_bytes()
    assert result.returncode and reason in result.stderr
    assert module[0] == 2 and reason.encode() in module


def test_arm_fails_closed_on_a_mistyped_option_and_warns_without_the_module(computer):
    for words in ("--cipher", "rot13"), ("--scope", "processes"), ("--process", "nginx"):
        computer.run("disarm")
        assert computer.attempt("arm", *words).returncode == 2
        assert computer.status()["sleep"] == "blocked"
    (computer.directory / "module").unlink()
    result = computer.attempt("arm")
    assert result.returncode == 3 and "NOT protected" in result.stderr


def test_enrolment_is_lost_on_another_tpm(computer, tmp_path):
    with Computer(tmp_path / "other", serial=1) as other:
        assert other.status("--directory", computer.directory / "volume")["key"] == "lost"

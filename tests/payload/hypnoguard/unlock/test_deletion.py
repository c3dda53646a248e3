"""A proof of deletion convinces a verifier, and nothing else does."""

import json
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from coldbench import InputError, challenge_enrolment, verify_deletion
from coldbench.defences.hypnoguard.deletion.proof import BEGIN, END
from coldbench.defences.hypnoguard.deletion.verify import DELETED
from coldbench.emu.swtpm import EK_HANDLE, ca_certificates

from .computer import ATTESTATION_KEY, DEADLY, RIGHT, WRONG, Computer

NONCE = "Tuesday 4711"
FORMAT_1 = Path(__file__).parent / "format-1"


def register(computer, edit=lambda record: record):
    """The verifier's part at enrolment."""
    record, challenge = computer.directory / "enrolment.json", computer.directory / "challenge.json"
    record.write_text(json.dumps(edit(json.loads(computer.run("export")))))
    challenge.unlink(missing_ok=True)
    asked = challenge_enrolment(record, challenge).challenge.hex()
    answered = computer.attempt("export", "--challenge", asked)
    if not answered.returncode:
        record.write_text(json.dumps(edit(json.loads(answered.stdout))))
    return answered


@pytest.fixture
def registered(computer):
    assert register(computer).returncode == 0
    return computer


def faults(folder, log, nonce=NONCE, **more):
    (folder / "log").write_bytes(log if isinstance(log, bytes) else log.encode())
    files = {name: folder / f"{name}.json" for name in ("enrolment", "challenge")}
    verdict = verify_deletion(folder / "log", nonce, **files, **more)
    found = [check.fault for check in verdict.checks if not check.held]
    assert verdict.proven == (not found)
    return found


def quote_by_other_software(computer):
    nonce = sha256(NONCE.encode()).hexdigest()
    computer.tpm2("quote", "-c", ATTESTATION_KEY, "-l", "sha256:17", "-q", nonce, "-mq", "-ss")
    quote, signature = ((computer.directory / name).read_bytes().hex() for name in "qs")
    return f"{BEGIN}\nformat 1\nquote {quote}\nsignature {signature}\n{END}\n"


def extend_with_deletion(computer):
    computer.tpm.set_locality(2)
    head = "8002 00000041 00000182 00000011 00000009 40000009 0000 01 0000 00000001 000b"
    assert not any(computer.tpm.execute(bytes.fromhex(head) + sha256(DELETED).digest())[6:10])


def coldbench(folder, *words):
    command = [Path(sys.executable).with_name("coldbench"), *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_commands_prove_a_deletion_and_tpm2_checkquote_agrees(computer):
    folder = computer.directory
    (folder / "record.json").write_text(computer.run("export"))
    _, *export = coldbench(folder, "challenge-enrolment", "record.json").stdout.split()
    (folder / "enrolment.json").write_text(computer.run(*export))
    screen = computer.wake(DEADLY[0], NONCE).screen
    (folder / "serial.log").write_text(screen)
    assert len(screen.splitlines()) < 25 and max(map(len, screen.splitlines())) < 80

    for nonce, status in (NONCE, 0), ("an old nonce", 1):
        words = "serial.log", "--nonce", nonce, "--payload", "image", "--save", "saved", "--json"
        result = coldbench(folder, "verify-deletion", *words)
        answer = json.loads(result.stdout)
        assert (result.returncode, answer["proven"]) == (status, not status)
        second = subprocess.run(answer["checkquote"], cwd=folder, capture_output=True)
        assert bool(second.returncode) == bool(status), second.stderr
    shown = coldbench(folder, "verify-deletion", "serial.log", "--nonce", "other").stdout
    assert "answers another nonce" in shown and "NOT proven" in shown
    assert coldbench(folder, "challenge-enrolment", "record.json").returncode == 2


def test_later_launch_proves_it_again_for_each_nonce_from_keyboard_or_serial_port(registered):
    registered.wake(WRONG, WRONG, WRONG)
    registered.power_cycle()
    log = registered.wake("first", b"secx\x7fond\r\n", "third").screen
    for nonce in "first", "second", "third":
        assert faults(registered.directory, log, nonce) == []
    assert faults(registered.directory, log) == ["the quote answers another nonce"]


def test_quote_of_an_undeleted_machine_is_rejected(registered):
    registered.wake(RIGHT)
    (fault,) = faults(registered.directory, quote_by_other_software(registered))
    assert "without a deletion" in fault


def test_event_extended_after_exit_is_rejected(registered):
    registered.wake(RIGHT)
    extend_with_deletion(registered)
    (fault,) = faults(registered.directory, quote_by_other_software(registered))
    assert "after Hypnoguard had ended" in fault


def test_deletion_event_from_another_binary_is_rejected(registered):
    registered.tpm.launch(b"a program that only claims to delete")
    extend_with_deletion(registered)
    (fault,) = faults(registered.directory, quote_by_other_software(registered))
    assert "another binary" in fault


def test_enrolment_of_another_binary_is_rejected_given_the_genuine_one(registered):
    image = bytearray((registered.directory / "image").read_bytes())
    image[0x1100] ^= 1
    (registered.directory / "genuine").write_bytes(image)
    log = registered.wake(DEADLY[0], NONCE).screen
    (fault,) = faults(registered.directory, log, payload=registered.directory / "genuine")
    assert "another binary" in fault


def test_only_a_chain_to_the_given_root_endorses_the_tpm(registered):
    log = registered.wake(DEADLY[0], NONCE).screen
    root, issuer = ca_certificates()
    for authorities in ca_certificates(1), [issuer], [root], [ca_certificates(1)[0], issuer]:
        (fault,) = faults(registered.directory, log, authorities=authorities)
        assert "no endorsement certificate with a chain" in fault


def test_key_in_another_tpm_cannot_borrow_a_certificate(computer, tmp_path):
    genuine = json.loads(computer.run("export"))["endorsement_certificate"]
    with Computer(tmp_path / "other", serial=1) as other:
        answered = register(other.enrol(), lambda r: {**r, "endorsement_certificate": genuine})
        assert answered.returncode == 2 and "another TPM" in answered.stderr
        (fault,) = faults(other.directory, other.wake(DEADLY[0], NONCE).screen)
    assert "no answer" in fault


def test_missing_endorsement_key_is_made_again_to_fit_its_certificate(blank):
    blank.tpm2("evictcontrol", "-c", EK_HANDLE)
    assert register(blank.enrol()).returncode == 0


@pytest.fixture
def stored(tmp_path):
    """A proof in format 1, with all that verifies it."""
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    proof = (tmp_path / "proof.txt").read_text()
    return proof, lambda log: faults(tmp_path, log, authorities=[tmp_path / "maker.pem"])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", " \r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\x1b[0m\n[2027-01-01 12:00:00] "),
        lambda text: b"\xff\x00 boot noise\n" + text[:200].encode() + b"\n" + text.encode(),
    ],
)
def test_stored_proof_holds_however_it_was_saved(stored, save):
    proof, check = stored
    assert check(save(proof)) == []


def test_no_digit_of_a_proof_can_be_changed(stored):
    proof, check = stored
    for line in proof.splitlines()[2:-1]:
        changed = line[:-1] + ("0" if line[-1] != "0" else "1")
        assert "miscopied" in check(proof.replace(line, changed))[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (END, "", "holds no proof"),
        ("format 1", "format 2", "format '2'"),
        ("signature", "", "no signature"),
        ("quote ff", "quote f", "hex digit"),
    ],
)
def test_unreadable_proof_is_an_error_and_no_verdict(stored, old, new, message):
    proof, check = stored
    with pytest.raises(InputError, match=message):
        check(proof.replace(old, new))


def test_record_cannot_change_after_its_challenge(stored, tmp_path):
    proof, check = stored
    file = tmp_path / "enrolment.json"
    record = json.loads(file.read_text())
    for field in "answer", "launch_value", "enrolment":
        file.write_text(json.dumps({**record, field: "00" * 32}))
        assert "not the one that was challenged" in check(proof)[0]
    unrestricted = record["attestation_key"].replace("00050472", "00040472")
    file.write_text(json.dumps({**record, "attestation_key": unrestricted}))
    with pytest.raises(InputError, match="not a restricted"):
        check(proof)

"""`watch --follow`, on programs that hide a key and on programs that use one rightly."""

import json
import re
import subprocess
import threading
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import coldbench
from coldbench.cli.watch import main
from coldbench.forensics.watch.text import describe

KEY = bytes.fromhex("8f3a61c59be2d4177c05a9f8e64b32d1c8795e1aa3f60d4b92e7b16c58fd2387")
WAYS = re.findall(r"^    WAY\((\w+)\)", Path(__file__).with_name("hiders.c").read_text(), re.M)


@pytest.fixture(scope="session")
def hiders(compiled):
    return compiled("hiders", "-march=haswell", "-maes", "-pthread")


@pytest.fixture(scope="session")
def libraries(compiled):
    return compiled("libraries", "-lsodium", "-lcrypto")


def follow(*command, **options):
    result = coldbench.watch(command, [KEY], stdin=True, follow=True, timeout=600, **options)
    assert (result.exit_code, result.problems) == (0, ()), describe(result)
    return result


def exempt(result):
    return {each.routine for each in result.secrets[0].followed.exemptions}


def test_there_are_twenty_ways():
    assert len(set(WAYS)) >= 20


@pytest.mark.parametrize("way", WAYS)
def test_a_hidden_key_is_suspect_until_it_is_wiped(hiders, way):
    hidden, wiped = follow(hiders, way), follow(hiders, way, "wipe")
    assert (hidden.status, hidden.secrets[0].copies) == ("suspect", ()), describe(hidden)
    assert (wiped.status, wiped.secrets[0].basis) == ("wiped", "following"), describe(wiped)
    assert not exempt(hidden) and not exempt(wiped)


@pytest.mark.parametrize(
    ("library", "routines"),
    [
        ("sodium", {"crypto_secretbox_open_easy", "crypto_auth", "crypto_sign_detached"}),
        ("openssl", {"EVP_EncryptUpdate", "HMAC", "EVP_DigestSign"}),
    ],
)
def test_a_program_that_encrypts_macs_signs_and_wipes_keeps_only_public_results(
    libraries, library, routines
):
    tidy = follow(libraries, library, "tidy")
    assert tidy.status == "wiped" and routines <= exempt(tidy), describe(tidy)
    assert all(f"public: the output of {name} " in describe(tidy) for name in routines)


def test_what_a_library_leaves_on_the_stack_is_not_exempt(libraries):
    result = follow(libraries, "sodium")
    pieces = result.secrets[0].followed.residue
    assert result.status in ("suspect", "left")
    assert any("stack" in each.holder and "libsodium" in each.writer[0] for each in pieces)


def test_a_secret_that_is_encrypted_under_a_known_key_is_not_public(libraries):
    result = follow(libraries, "shield", "tidy")
    assert (result.status, exempt(result)) == ("suspect", set())


def test_a_functions_output_can_be_declared_a_secret(libraries):
    result = follow(libraries, "session", "tidy", derived="session=derive(out[32])")
    assert [(each.name, each.verdict) for each in result.secrets] == [
        ("#1", "wiped"),
        ("session", "suspect"),
    ]
    assert result.secrets[1].followed.residue_bits == 256


def test_a_users_routine_is_exempt_and_listed(hiders):
    result = follow(hiders, "own_mac", public="mac(out[n], n)")
    assert (result.status, exempt(result)) == ("wiped", {"mac"})


def test_residue_has_its_size_holder_writer_and_path(hiders, capsys):
    words = ["--follow", "--json", "--timeout=600", "--", str(hiders), "on_a_threads_stack"]
    assert main(words) == 1
    (secret,) = json.loads(capsys.readouterr().out)["secrets"]
    (piece,) = secret["followed"]["residue"]
    assert (secret["verdict"], secret["basis"], piece["size"]) == ("suspect", "following", 32)
    assert "hiders (process 1), at exit" in piece["holder"]
    assert piece["writer"][0].startswith("mask_on_the_stack")
    assert piece["path"] == ["input", "read", "mask_on_the_stack"]


def test_a_plain_copy_is_left_and_its_writer_is_known_without_another_run(hiders):
    (secret,) = follow(hiders, "xor_pad", "wipe", at="return:xor_pad").secrets
    assert (secret.verdict, secret.followed.copies_unmarked) == ("left", 0)
    assert "main" in [each.function for each in secret.copies[0].writer]
    assert follow(hiders, "xor_pad", "wipe", at="return:tidy").status == "wiped"


def test_a_script_that_reads_a_byte_at_a_time_is_followed(tmp_path):
    script = tmp_path / "shift"
    script.write_text('#!/bin/bash\nread -r word\nprintf %s "$word" | tr a-zA-Z b-zaB-ZA\n')
    script.chmod(0o755)
    result = coldbench.watch([script], draw="password", follow=True, timeout=600)
    holders = [each.holder for each in result.secrets[0].followed.residue]
    assert any(" in tr (process" in each for each in holders), describe(result)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"public": "absent(out[8])"}, "no function is named absent"),
        ({"derived": "session=mac(out[32])"}, "secret session was never made"),
    ],
)
def test_a_routine_that_never_acts_proves_nothing(hiders, options, problem):
    command = [hiders, "xor_pad", "wipe"]
    result = coldbench.watch(command, follow=True, timeout=600, **options)
    assert result.status == "invalid" and problem in result.problems[0]


def test_ssh_agents_shielded_key_is_seen_while_it_is_loaded(tmp_path):
    key = Ed25519PrivateKey.from_private_bytes(KEY)
    file, socket = tmp_path / "key", tmp_path / "s"
    file.touch(0o600)
    file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    ended = threading.Event()

    def add_and_list():
        """Not under the watch: only the agent is judged."""
        for command in (["ssh-add", file], ["ssh-add", "-l"]):
            options = {"env": {"SSH_AUTH_SOCK": str(socket)}, "capture_output": True}
            while subprocess.run(command, **options).returncode and not ended.wait(0.1):
                pass

    client = threading.Thread(target=add_and_list)
    client.start()
    try:
        agent, listing = ["ssh-agent", "-d", "-a", socket], "output:type 11"
        result = coldbench.watch(agent, [file], at=listing, once=True, follow=True, timeout=600)
    finally:
        ended.set()
        client.join()
    (secret,) = result.secrets
    shields = [each for each in secret.followed.residue if "a live heap block" in each.holder]
    assert secret.verdict == "suspect", describe(result)
    assert any("EVP_Cipher" in " ".join(each.writer) for each in shields), describe(result)

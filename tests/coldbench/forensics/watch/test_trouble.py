"""Programs and hosts that make a search hard: each gets a right result or a clear message."""

import ctypes
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import coldbench

SECRET = random.Random(2).randbytes(32)
MEMFD_SECRET = 447
PR_SET_DUMPABLE = 4

# Root gives up its rights at the last moment, since `nobody` may be unable to read this Python.
AS_NOBODY = f"""
import ctypes, os, coldbench.cli.watch, coldbench.forensics.watch.writers

def as_nobody(*arguments, **options):
    coldbench.watch(["true"])
    if os.geteuid() == 0:
        os.setgroups([]); os.setgid(65534); os.setuid(65534)
        ctypes.CDLL(None).prctl({PR_SET_DUMPABLE}, 1, 0, 0, 0)
    return coldbench.watch(*arguments, **options)

coldbench.cli.watch.watch = as_nobody
"""


@pytest.mark.parametrize("mode", ["unreadable", "undumpable", "secretmem"])
def test_an_ordinary_user_searches_what_the_program_hides(command, subject, mode):
    left = command("--", subject, mode, before=AS_NOBODY, cwd="/")
    assert left.returncode == 1 and "#0 copy " in left.stdout, left.stdout + left.stderr
    assert "PROBLEM" not in left.stdout and "exited with 0" in left.stdout
    assert command("--", subject, mode, "wipe", before=AS_NOBODY, cwd="/").returncode == 0


def test_an_ordinary_user_cannot_search_a_program_that_may_only_be_run(command, subject):
    closed = shutil.copy(subject, subject.with_name("closed"))
    closed.chmod(0o111)
    done = command("--", closed, "none", before=AS_NOBODY, cwd="/")
    assert done.returncode == 3 and "may run its file but not read it" in done.stderr


def test_a_program_that_never_reads_the_secret_is_no_pass(command, subject):
    done = command("--", subject, "deaf")
    assert done.returncode == 3 and "the program never read secret drawn" in done.stdout


def test_a_page_that_cannot_be_read_is_no_pass(command, subject):
    """Secret memory that the program inherits stays closed to everyone else."""
    with os.fdopen(ctypes.CDLL(None).syscall(MEMFD_SECRET, 0)) as file:
        os.ftruncate(file.fileno(), 4096)
        done = command("--", subject, "closed-page", str(file.fileno()), pass_fds=[file.fileno()])
    assert done.returncode == 3
    assert "4 KiB of subject (process 1) could not be read, first in /secretmem" in done.stdout


def test_a_crash_is_searched_and_is_never_a_pass(subject):
    assert coldbench.watch([subject, "crash"], writers=False).status == "left"
    result = coldbench.watch([subject, "crash", "wipe"])
    assert result.status == "invalid"
    assert result.problems == ("subject was killed by SIGSEGV, so it did not run to its end",)


def test_a_wrapper_and_its_exec_are_followed(subject):
    result = coldbench.watch(["sh", "-c", f"true | cat; exec {subject} live"], writers=False)
    assert [copy.program for copy in result.secrets[0].copies] == ["subject"]
    assert coldbench.watch(["sh", "-c", f"{subject} live wipe; true"]).status == "wiped"


def test_32_bit_calls_are_refused(subject):
    with pytest.raises(coldbench.BrokenError, match="32-bit code"):
        coldbench.watch([subject, "int80"])


def test_where_ptrace_is_forbidden_the_program_is_not_started(command, subject, tmp_path):
    done = command("--", "touch", tmp_path / "ran", through=[subject, "forbid-ptrace"])
    assert done.returncode == 3 and "ptrace is forbidden here" in done.stderr
    assert not (tmp_path / "ran").exists()


def test_a_hang_is_reported_and_leaves_no_process_and_takes_none_of_ours(subject, tmp_path):
    before = set(psutil.Process().children())
    with subprocess.Popen(["sh", "-c", "exit 7"]) as ours:
        result = coldbench.watch([subject, "hang"], cwd=tmp_path, timeout=1)
    assert ours.returncode == 7
    assert result.status == "invalid" and "still running after 1 s" in result.problems[0]
    assert set(psutil.Process().children()) <= before
    assert not any(map(is_alive, pids(tmp_path)))


def pids(folder):
    file = folder / "pids"
    return list(map(int, file.read_text().split())) if file.exists() else []


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_coldbench_that_is_killed(subject, tmp_path, number):
    line = [
        sys.executable,
        "-c",
        "from coldbench.cli import main; main()",
        "watch",
        "--timeout=999",
    ]
    with subprocess.Popen([*line, "--", subject, "hang"], cwd=tmp_path) as ours:
        try:
            wait_until(lambda: len(pids(tmp_path)) == 2 or ours.poll() is not None)
            family = [child.pid for child in psutil.Process(ours.pid).children(recursive=True)]
            ours.send_signal(number)
            assert ours.wait(60) not in (0, 1)
        finally:
            ours.kill()
    assert set(pids(tmp_path)) < set(family)
    wait_until(lambda: not any(map(is_alive, family)))


@pytest.mark.parametrize("options", [["--json"], []])
def test_a_supplied_secret_is_in_no_output_even_if_the_program_prints_it(command, subject, options):
    words = [subject, "print", SECRET.hex()]
    done = command("--secret", SECRET.hex(), "--stdin", *options, "--", *words)
    assert done.returncode == 1
    printed = ",".join(str(byte - 256 * (byte > 127)) for byte in SECRET[:6])
    for spelling in (SECRET.hex()[:12], SECRET[:12].decode(errors="replace"), printed):
        assert spelling not in done.stdout + done.stderr
    assert not options or json.loads(done.stdout)["output"] is None
    asked = command("--secret", SECRET.hex(), "--stdin", "--show-output", "--", *words)
    assert printed in asked.stderr


def test_a_secret_file_counts_as_it_is_saved_and_each_run_reads_our_input(
    command, subject, tmp_path
):
    text = "kF8wQ2nZx7RbT4mYc9LdH3vJs6PgA1eU"
    (tmp_path / "key.txt").write_bytes(f"{text}\r\n".encode("utf-16"))
    (tmp_path / "input").write_text(text)
    with (tmp_path / "input").open() as source:
        words = "--secret-file", tmp_path / "key.txt", "--repeat=2", "--", subject, "live"
        done = command(*words, stdin=source)
    assert "secret key.txt (32 bytes) is in 1 place, in 2 of 2 runs" in done.stdout
    assert "#0 copy " in done.stdout and text not in done.stdout


def test_a_key_file_is_handed_over_as_it_is_and_searched_for_as_a_key(tmp_path):
    key = Ed25519PrivateKey.from_private_bytes(SECRET)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "id.pem").write_bytes(pem)
    # sed keeps the text in its buffers; the file's third line ends the key.
    command = ["sed", "-n", "3q7", "{secret}"]
    result = coldbench.watch(command, [tmp_path / "id.pem"], writers=False)
    assert (result.exit_code, result.secrets[0].size) == (7, 32)
    assert any("base64" in copy.form for copy in result.secrets[0].copies)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "true"}, "list of words"),
        ({"command": ["./no-such"]}, "cannot run ./no-such"),
        ({"command": ["true", "a\0b"]}, "NUL"),
        ({"cwd": "/no/such"}, "no folder"),
        ({"secrets": SECRET}, "as a list"),
        ({"secrets": [b"short"]}, "at least 8"),
        ({"draw": "rsa"}, "cannot draw"),
        ({"draw": "bytes:4"}, "cannot draw"),
        ({"at": "soon"}, "is no moment"),
        ({"at": "signal:KILL"}, "is no signal"),
        ({"at": "time:-1"}, "is no time"),
        ({"at": f"output:{SECRET.hex()}", "secrets": [SECRET]}, "spells out a secret"),
        ({"seen_at": "exit"}, "earlier moment"),
        ({"repeat": 0}, "repeat must be"),
        ({"timeout": float("nan")}, "timeout must be"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(coldbench.InputError, match=message) as error:
        coldbench.watch(**{"command": ["true"]} | options)
    assert SECRET.hex()[:12] not in str(error.value)


def test_a_file_that_is_no_program_is_refused(tmp_path):
    (tmp_path / "text").write_text("no interpreter is named\n")
    (tmp_path / "text").chmod(0o755)
    with pytest.raises(coldbench.InputError, match="Exec format error"):
        coldbench.watch(["./text"], cwd=tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["true"], "put the command after --"),
        (["--secret", SECRET.hex()[32:], SECRET.hex()[:32], "--", "true"], "quote any option"),
        ([f"--secrt={SECRET.hex()}", "--", "true"], "there is no option --secrt"),
    ],
)
def test_bad_usage_is_refused_without_repeating_a_value(command, words, message):
    done = command(*words)
    assert done.returncode == 2 and message in done.stderr
    assert SECRET.hex()[:12] not in done.stderr


def test_a_pass_imports_nothing_heavy(command, subject):
    before = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    done = command("--", subject, "none", before=before)
    loaded = set(done.stdout.split())
    assert done.returncode == 0 and "coldbench.forensics.watch.session" in loaded
    assert not {"numpy", "pydantic", "typer", "elftools", "cryptography", "coldbench.emu"} & loaded

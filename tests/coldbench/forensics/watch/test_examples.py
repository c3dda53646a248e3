"""Each worked example fails before its fix and passes after it; and the same under pytest."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

import coldbench

EXAMPLES = Path(__file__).parents[4] / "examples/wipes"
SECRET = random.Random(1).randbytes(32)


def line_of(name, text):
    lines = (EXAMPLES / name).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, start=1) if text in line)
    return f"{EXAMPLES / name}:{number}"


@pytest.mark.parametrize(
    ("name", "kind", "words", "function", "statement"),
    [
        ("memset", "stack", "of thread 1, in a dead frame", "sign", "= read("),
        ("realloc", "heap", "a freed heap block of 40 bytes", "main", "read("),
        ("register", "register", "xmm9 of thread 1", "mask", '"movdqu (%1)'),
    ],
)
def test_a_c_example_is_explained_and_its_fix_passes(
    build, command, name, kind, words, function, statement
):
    broken = command("--json", "--", build(EXAMPLES / f"{name}.c", name))
    assert broken.returncode == 1, broken.stderr
    (secret,) = json.loads(broken.stdout)["secrets"]
    (copy,) = (each for each in secret["copies"] if each["place"]["kind"] == kind)
    assert words in copy["place"]["text"]
    callers = [(each["function"], each["source"]) for each in copy["writer"]]
    assert (function, line_of(f"{name}.c", statement)) in callers
    assert callers[-1][0] == "main"

    fixed = command("--", build(EXAMPLES / f"{name}.c", f"{name}-fixed", "-DFIXED"))
    assert (fixed.returncode, fixed.stdout[:6]) == (0, "WIPED:")


def test_a_python_bytes_is_left_and_a_bytearray_is_wiped():
    script = [sys.executable, "-S", EXAMPLES / "immutable.py"]
    broken = coldbench.watch(script, at="output:done", writers=False)
    assert broken.status == "left"
    assert any(copy.place.kind in ("heap", "mapping") for copy in broken.secrets[0].copies)
    assert coldbench.watch([*script, "--fixed"], at="output:done").status == "wiped"


FAILING = """
import os, pytest

@pytest.fixture
def key():
    return open("key", "rb").read()

def test_watch(coldbench_watch, key):
    coldbench_watch([os.environ["LEAKY"]], [key], stdin=True)

def test_printed(coldbench_watch, key):
    coldbench_watch([os.environ["SUBJECT"], "print"], [key], stdin=True)

def test_bad_input(coldbench_watch, key):
    coldbench_watch(["./no-such", key.hex()], [key])

def test_bad_call(coldbench_watch, key):
    coldbench_watch(["true"], [key], no_such=key)

def test_scan(coldbench_scan, key):
    coldbench_scan("before.raw", [key], control="before.raw")

def test_scan_without_proof(coldbench_scan, key):
    coldbench_scan("after.raw", [key], control="after.raw")

def test_scan_passes(coldbench_scan, key):
    coldbench_scan("after.raw", [key], control="before.raw")
"""


def test_a_pytest_failure_is_a_report_and_never_shows_the_secret(build, subject, tmp_path):
    (tmp_path / "key").write_bytes(SECRET)
    (tmp_path / "before.raw").write_bytes(bytes(4096) + SECRET + bytes(4096))
    (tmp_path / "after.raw").write_bytes(bytes(8192))
    (tmp_path / "test_mine.py").write_text(FAILING)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-vv", "--showlocals", "--junitxml=report.xml"],
        cwd=tmp_path,
        env={"LEAKY": build(EXAMPLES / "memset.c", "leaky"), "SUBJECT": subject},
        capture_output=True,
        text=True,
    )
    assert "6 failed, 1 passed" in done.stdout
    for expected in (
        "LEFT: secret #1 (32 bytes) is in 1 place; it was seen when leaky read it",
        f"sign {line_of('memset.c', '= read(')}",
        "cannot run ./no-such",
        "32 bytes at 0x1000 (bytes)",
        "UNPROVEN: secret #1 is not in the control either",
    ):
        assert expected in done.stdout
    everything = done.stdout + done.stderr + (tmp_path / "report.xml").read_text()
    printed = ",".join(str(byte - 256 * (byte > 127)) for byte in SECRET[:6])
    for spelling in (SECRET.hex()[:12], repr(SECRET)[2:16], printed):
        assert spelling not in everything


def test_the_examples_own_tests_pass(tmp_path):
    line = [
        sys.executable,
        "-m",
        "pytest",
        "-pno:cacheprovider",
        f"--basetemp={tmp_path}",
        EXAMPLES,
    ]
    assert "4 passed" in subprocess.run(line, capture_output=True, text=True).stdout

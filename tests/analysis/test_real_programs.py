"""Cores of programs that hold our keys only in real libraries' contexts."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from coldbench import Secret, scan
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.scan import Searcher

HOLDERS = Path(__file__).with_name("holders")
WITH_SSSE3 = {"OPENSSL_ia32cap": "~0x200000000000000"}
WITH_TABLES = {"OPENSSL_ia32cap": "~0x200020000000000"}
OPENSSL = [16, 16, 24, 24, 32, 32, 32, 32, 64, 64, 32, 32]
GCRYPT = [16, 24, 32, 32]

# The source, its library, its environment, its keys' sizes, and a form that shows the code path.
PROGRAMS = {
    "openssl": ("openssl", "crypto", {}, OPENSSL, "round key"),
    "openssl-ssse3": ("openssl", "crypto", WITH_SSSE3, OPENSSL, "round key, vector-permute"),
    "openssl-tables": ("openssl", "crypto", WITH_TABLES, OPENSSL, "hmac state"),
    "gcrypt": ("gcrypt", "gcrypt", {}, GCRYPT, "round key"),
    "gcrypt-ssse3": (
        "gcrypt",
        "gcrypt",
        {"WITHOUT": "intel-aesni"},
        GCRYPT,
        "round key, vector-permute",
    ),
    "gcrypt-tables": ("gcrypt", "gcrypt", {"WITHOUT": "all"}, GCRYPT, "round key"),
    "nettle": ("nettle", "nettle", {}, [16, 32, 32, 32], "hmac state"),
    "mbedtls": ("mbedtls", "mbedcrypto", {}, [16, 32, 32], "hmac inner pad"),
    "sodium": ("sodium", "sodium", {}, [32, 32, 32], "hmac state"),
    "bearssl": ("bearssl", "bearssl", {}, [16, 24, 32, 32], "round key, bit-sliced"),
}


@pytest.fixture
def build(tmp_path):
    def built(*arguments):
        command = ["gcc", "-O1", "-Wall", "-Werror", "-Wl,-z,now", "holder.c", *arguments]
        subprocess.run([*command, "-o", tmp_path / "holder"], cwd=HOLDERS, check=True)
        return tmp_path / "holder"

    return built


@contextmanager
def cores(command, environment, keys, folder):
    """Gives a function that lets the program go on to its next rest, and scans its core there."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as program:
        inputs = iter([b"".join(keys), b"\n"])

        def next_core():
            program.stdin.write(next(inputs))
            assert program.stdout.readline()
            gdb = ["gdb", "-nx", "-batch", "-readnever", "-iex", "set auto-solib-add off"]
            dump = ["-p", str(program.pid), "-ex", f"gcore {folder / 'core'}"]
            subprocess.run([*gdb, *dump], check=True, capture_output=True)
            return scan(folder / "core", [Secret(key) for key in keys])

        yield next_core


def forms_in(result):
    return {copy.form for found in result.secrets for copy in found.copies}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_librarys_keys_are_found_until_it_wipes_them(build, rng, tmp_path, name):
    source, library, environment, sizes, form = PROGRAMS[name]
    keys = [rng.randbytes(size) for size in sizes]
    with cores([build(f"{source}.c", f"-l{library}")], environment, keys, tmp_path) as next_core:
        held, wiped = next_core(), next_core()
    assert [found.leaked for found in held.secrets] == [True] * len(keys)
    assert form in forms_in(held)
    assert [found.form for found in wiped.secrets if found.leaked] == []
    assert [key for key in wiped.keys if key.value in keys] == []
    if name == "nettle":
        assert keys[-1] in [key.value for key in held.keys if key.kind == "chacha20"]


def test_pythons_keys_are_found_until_it_drops_them(build, rng, tmp_path):
    command = [sys.executable, HOLDERS / "holder.py", build("-shared", "-fPIC", "-DNO_MAIN")]
    keys = [rng.randbytes(32), rng.randbytes(32)]
    with cores(command, {}, keys, tmp_path) as next_core:
        assert [found.leaked for found in next_core().secrets] == [True, True]
        assert [found.form for found in next_core().secrets if found.leaked] == []


def test_openssls_bit_sliced_key_is_found_during_a_call(build, rng, tmp_path):
    key = rng.randbytes(16)
    with cores([build("openssl_stopped.c", "-lcrypto")], WITH_SSSE3, [key], tmp_path) as next_core:
        found = next_core().keys
    assert (key, "bit-sliced-128") in [(each.value, each.layout) for each in found]


def test_each_round_key_counts_alone_as_openssl_and_bearssl_store_it(build, rng):
    program = build("round_keys.c", "-l:libcrypto.a", "-lbearssl")
    keys = [rng.randbytes(size) for size in (16, 24, 32)]
    printed = subprocess.run(program, input=b"".join(keys), capture_output=True, check=True).stdout
    searcher = Searcher([Secret(key) for key in keys])
    halves = [Piece.of(0, printed[at : at + 8]) for at in range(0, len(printed) - 1, 8)]
    found = [[each.leaked for each in searcher.search([half])].index(True) for half in halves]
    assert found == [0] * 8 * 11 + [1] * 8 * 13 + [2] * 8 * 15

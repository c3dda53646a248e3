"""The cipher's objects, run in this process against OpenSSL."""

import ctypes
import itertools
import random
import subprocess
from pathlib import Path

import pytest

from coldbench import Secret
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.scan import Searcher
from coldbench.defences.tresor import host, keys
from coldbench.errors import InputError

CASES = list(itertools.product(host.variants(), host.MODES, host.KEY_BITS))
LENGTHS = (*range(1, 70), 255, 256, 257)


@pytest.mark.parametrize(("variant", "mode", "bits"), CASES)
def test_every_length_agrees_with_ordinary_aes(ordinary_aes, variant, mode, bits):
    rng = random.Random(bits)
    size = bits // 8 * (2 if mode == "xts" else 1)
    encrypt, decrypt = (host.address(variant, mode, bits, decrypt=d) for d in (False, True))
    for blocks, wrapping in itertools.product(LENGTHS, (True, False)[: 1 + (size <= 32)]):
        register_key, iv, plain = rng.randbytes(32), rng.randbytes(16), rng.randbytes(16 * blocks)
        wrapped = rng.randbytes(64) if wrapping else b""
        key = (keys.unwrap(register_key, wrapped) if wrapping else register_key)[:size]
        host.set_key(register_key)
        cipher = ordinary_aes(mode, key, iv, plain)
        next_iv = cipher[-16:] if mode == "cbc" else iv
        assert host.run(encrypt, plain, iv=iv, wrapped=wrapped) == (cipher, next_iv)
        assert host.run(decrypt, cipher, iv=iv, wrapped=wrapped) == (plain, next_iv)


@pytest.mark.parametrize("variant", host.variants())
def test_xts_can_start_anywhere_in_a_sector(ordinary_aes, variant):
    rng = random.Random(1)
    key, iv, plain = rng.randbytes(32), rng.randbytes(16), rng.randbytes(8192)
    host.set_key(key)
    whole, encrypt = (
        ordinary_aes("xts", key, iv, plain),
        host.address(variant, "xts", 128, decrypt=0),
    )
    for first in (1, 31, 32, 33, 256, 511, 512):
        assert host.run(encrypt, plain[16 * first :], iv=iv, first=first)[0] == whole[16 * first :]


@pytest.fixture(scope="module")
def leftovers(tmp_path_factory):
    """Calls a function, and returns the registers and the dead stack that it left."""
    library = tmp_path_factory.mktemp("probe") / "probe.so"
    source = Path(__file__).with_name("leftovers.S")
    subprocess.run(["gcc", "-shared", "-Wa,--noexecstack", source, "-o", library], check=True)
    probe = ctypes.CDLL(str(library)).leftovers

    def call(function, wrapped):
        text, saved = ctypes.create_string_buffer(4096), ctypes.create_string_buffer(1 << 15)
        probe(wrapped, ctypes.create_string_buffer(16), text, ctypes.c_void_p(function), saved)
        return saved.raw

    return call


def pieces_left(leftovers, variant, mode, bits, decrypt, mutant=None):
    rng = random.Random(2)
    register_key, wrapped, size = rng.randbytes(32), rng.randbytes(64), bits // 8
    pair = keys.unwrap(register_key, wrapped)
    used = (register_key, keys.wrapping_key(register_key), pair[:size], pair[size : 2 * size])
    host.set_key(register_key, mutant)
    left = leftovers(host.address(variant, mode, bits, decrypt=decrypt, mutant=mutant), wrapped)
    found = Searcher([Secret(key) for key in used]).search([Piece.of(0, left)], threads=1)
    return sum(len(each.copies) for each in found)


@pytest.mark.parametrize(("variant", "mode", "bits"), CASES)
def test_no_key_stays_in_a_register_or_on_the_stack(leftovers, variant, mode, bits):
    assert not pieces_left(leftovers, variant, mode, bits, False)
    assert not pieces_left(leftovers, variant, mode, bits, True)


@pytest.mark.parametrize("mutant", ["spilled-round-key", "uncleared-registers"])
def test_a_mutant_does_leave_some(leftovers, mutant):
    assert pieces_left(leftovers, host.variants()[-1], "xts", 128, False, mutant)


def test_wrapping_is_undone_by_unwrapping_and_takes_whole_blocks_only():
    register_key, key = bytes(range(32)), bytes(range(64, 128))
    assert keys.unwrap(register_key, keys.wrap(register_key, key)) == key
    with pytest.raises(InputError, match="not 24"):
        keys.wrap(register_key, key[:24])

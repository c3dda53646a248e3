import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from coldbench import descramble
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.recovery.descramble import Known, find_keystream
from coldbench.analysis.recovery.dram import Decay, apply_keystream, cut_power, scrambler_keystream
from coldbench.analysis.recovery.search import search
from coldbench.errors import BrokenError, InputError

KEYSTREAM = (scrambler_keystream(0, 0) ^ scrambler_keystream(0, 1)).tobytes()


@pytest.fixture
def memory(rng):
    """Mostly random, with more text than zeros, and some pages of ones."""
    text = bytes(rng.choices(b"etaoin shrdlu", k=1 << 20))
    return rng.randbytes(2 << 20) + text + bytes(512 << 10) + b"\xff" * (32 << 10)


@pytest.fixture
def scrambled(make_image):
    def make(data, decay=None, parts=None):
        before = make_image(data, parts)
        after = before.with_suffix(".scrambled")
        cut_power(before, after, decay or Decay(0, 0), scrambled=True)
        return after

    return make


def test_the_command_restores_an_undecayed_image_exactly(memory, scrambled, tmp_path):
    program = Path(sys.executable).with_name("coldbench")
    printed = subprocess.check_output(
        [program, "descramble", scrambled(memory), tmp_path / "out", "--json"]
    )
    assert json.loads(printed)["keystream"] == KEYSTREAM.hex()
    assert (tmp_path / "out").read_bytes() == memory


@pytest.mark.parametrize("decay", [Decay(0.3), Decay(0.25, ground="ones")], ids=str)
def test_a_key_is_rebuilt_through_scrambling_and_decay(rng, memory, scrambled, tmp_path, decay):
    key = rng.randbytes(32)
    keystream = descramble(scrambled(memory, decay, {5000: schedule(key)}), tmp_path / "out")
    assert keystream.pattern == KEYSTREAM
    assert keystream.noise == pytest.approx(decay.fraction / 2, abs=0.02)
    found = search(tmp_path / "out", keystream.noise, reverse=keystream.noise)
    assert [each.value for each in found.keys] == [key]


@pytest.mark.parametrize("period", [64, 128, 65536])
def test_the_shortest_period_is_found(rng, memory, make_image, period):
    pattern, data = rng.randbytes(period), np.frombuffer(bytearray(memory), np.uint8)
    apply_keystream(data, 0, np.frombuffer(pattern, np.uint8))
    assert find_keystream(make_image(data.tobytes()), period=max(period, 4096)).pattern == pattern


def test_known_plaintext_does_where_there_are_no_zeros(rng, scrambled):
    data = rng.randbytes(1 << 16)
    image = scrambled(data)
    with pytest.raises(BrokenError, match="no run of zeros"):
        find_keystream(image)
    assert find_keystream(image, known=Known(777, data[777:5000])).pattern == KEYSTREAM


def test_an_unscrambled_image_is_left_as_it_is(memory, make_image, tmp_path):
    descramble(make_image(memory), tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == memory


def test_a_keystream_that_decay_hides_is_not_guessed(memory, scrambled, tmp_path):
    with pytest.raises(BrokenError, match="do not settle"):
        descramble(scrambled(memory, Decay(0.5, ground="zeros")), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_no_file_is_overwritten(memory, scrambled):
    image = scrambled(memory)
    before = image.read_bytes()
    with pytest.raises(InputError, match="exists"):
        descramble(image, image)
    assert image.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"period": 1000}, "power of two"),
        ({"known": Known(0, bytes(100))}, "less than a period"),
        ({"known": Known(6000, bytes(4096))}, "does not hold"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make_image, options, complaint):
    with pytest.raises(InputError, match=complaint):
        find_keystream(make_image(b"x" * 8192), **options)

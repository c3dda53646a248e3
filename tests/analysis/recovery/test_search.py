"""The blind search behind `scan --decay`."""

import gzip
import struct

import numpy as np
import pytest

from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.recovery import search as search_module
from coldbench.analysis.recovery.dram import STRIPE, Decay, cut_power
from coldbench.analysis.recovery.search import search


@pytest.fixture
def decayed_image(make_image):
    def make(decay, base, parts):
        before = make_image(base, parts)
        cut_power(before, after := before.with_suffix(".decayed"), decay)
        return after

    return make


@pytest.mark.parametrize("decay", [Decay(0.02), Decay(0.3), Decay(0.45, ground="zeros")], ids=str)
def test_each_schedule_is_found_once_wherever_it_lies(rng, decayed_image, decay):
    size = CHUNK_SIZE + 4 * STRIPE
    places = {
        0: (16, "bytes"),
        1001: (32, "bytes"),
        4096: (32, "bytes"),
        4096 + 240: (32, "bytes"),
        8192: (24, "word-swapped"),
        STRIPE - 64: (32, "word-swapped"),
        2 * STRIPE - 128: (16, "bytes"),
        CHUNK_SIZE - 100: (24, "bytes"),
        size - 240: (32, "bytes"),
    }
    keys = {at: (rng.randbytes(length), layout) for at, (length, layout) in places.items()}
    image = decayed_image(decay, rng.randbytes(size), {at: schedule(*k) for at, k in keys.items()})
    found = search(image, decay.fraction)
    assert [(key.address, (key.value, key.layout)) for key in found.keys] == list(keys.items())
    assert found.incomplete is None
    assert found.coverage > 0.99


@pytest.mark.parametrize("stated", [0.3, 0.55])
def test_the_decay_need_not_be_known_exactly(rng, decayed_image, stated):
    keys = [rng.randbytes(32) for _ in range(4)]
    parts = {STRIPE // 2 * n: schedule(key) for n, key in enumerate(keys)}
    image = decayed_image(Decay(0.42), rng.randbytes(2 * STRIPE), parts)
    assert [key.value for key in search(image, stated, time_limit=600).keys] == keys


def test_a_file_that_is_only_a_schedule_is_rebuilt_at_70_percent(rng, decayed_image):
    key = rng.randbytes(16)
    (found,) = search(decayed_image(Decay(0.7), schedule(key), {}), 0.7, time_limit=600).keys
    assert (found.kind, found.value, found.certain) == ("aes-128", key, True)


@pytest.mark.parametrize("fraction", [0.02, 0.3])
def test_a_partly_overwritten_schedule_gives_no_wrong_certain_key(rng, decayed_image, fraction):
    """What is left of one fits another key's schedule a round earlier or later, almost."""
    keys, parts = set(), {}
    for number, cut in enumerate([16, 32, 48, -16, -32, -48] * 2):
        keys.add(key := rng.randbytes(16 if number < 6 else 32))
        parts[1024 * number + 512] = schedule(key)[cut:] if cut > 0 else schedule(key)[:cut]
    image = decayed_image(Decay(fraction), rng.randbytes(13 * 1024), parts)
    assert {key.value for key in search(image, fraction).keys if key.certain} <= keys


@pytest.mark.parametrize("kind", ["zeros", "random", "text", "pointers", "counters", "records"])
@pytest.mark.parametrize("decay", [Decay(0.3), Decay(0.5, ground="zeros")], ids=["30%", "50%"])
def test_memory_without_schedules_gives_no_key(rng, decayed_image, kind, decay):
    count = 1 << 16
    data = {
        "zeros": bytes(8 * count),
        "random": rng.randbytes(8 * count),
        "text": bytes(rng.choices(b"etaoin shrdlu", k=8 * count)),
        "pointers": (np.arange(count, dtype=np.uint64) * 64 + 0xFFFF888004E72100).tobytes(),
        "counters": np.arange(2 * count, dtype=np.uint32).tobytes(),
        "records": b"".join(
            struct.pack("<QQQ", 0, n % 256, 0xFFFFFFFF82508510 + 11 * n) for n in range(count // 3)
        ),
    }[kind]
    found = search(decayed_image(decay, data, {}), decay.fraction, time_limit=600)
    assert (found.keys, found.incomplete) == ((), None)


def test_scan_finds_a_decayed_key_only_when_asked(rng, decayed_image, scan_command):
    key = rng.randbytes(32)
    image = decayed_image(Decay(0.3), rng.randbytes(STRIPE), {4000: schedule(key)})
    image.write_bytes(gzip.compress(image.read_bytes()))
    assert scan_command(image, "--json").json["keys"] == []
    done = scan_command(image, "--decay", 0.3, "--json")
    (found,) = done.json["keys"]
    assert (found["hex"], found["address"], found["certain"]) == (key.hex(), 4000, True)
    assert done.returncode == 0


def test_a_scan_that_runs_out_of_time_is_incomplete(rng, decayed_image, scan_command):
    image = decayed_image(Decay(0.85), rng.randbytes(4096), {})
    done = scan_command(image, "--decay", 0.85, "--time-limit", 0.2)
    assert done.returncode == 3
    assert "ran out of time" in done.stderr


def test_a_search_with_too_many_places_is_incomplete(rng, decayed_image, monkeypatch):
    monkeypatch.setattr(search_module, "MAX_PLACES", 2)
    parts = {1024 * n: schedule(rng.randbytes(16)) for n in range(4)}
    found = search(decayed_image(Decay(0.1), rng.randbytes(4096), parts), 0.1)
    assert "likeliest 2 places" in found.incomplete

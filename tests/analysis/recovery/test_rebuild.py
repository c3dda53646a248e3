"""Rebuilding a key at a known place. Time limits here are far above need."""

import numpy as np
import pytest

from coldbench import bench, rebuild
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.recovery import library
from coldbench.analysis.recovery.channel import Channel
from coldbench.analysis.recovery.dram import STRIPE, Decay
from coldbench.bench.recovery import tally
from coldbench.errors import InputError


def decayed(key, decay, address=0, seed=0):
    window = np.frombuffer(bytearray(schedule(key)), np.uint8)
    decay.apply(window, address, seed)
    return window.tobytes()


@pytest.mark.parametrize("key_bytes", [16, 24, 32])
@pytest.mark.parametrize("ground", ["zeros", "ones"])
@pytest.mark.parametrize("reverse", [0, 0.001, 0.01])
def test_a_key_comes_back_certain_from_either_ground_state(rng, key_bytes, ground, reverse):
    key = rng.randbytes(key_bytes)
    window = decayed(key, Decay(0.35, reverse, ground))
    outcome = rebuild(window, 0.35, reverse=reverse)
    best = outcome.rebuilt
    assert (best.key, best.certain, outcome.timed_out) == (key, True, False)
    assert best.bit_errors == (int.from_bytes(window) ^ int.from_bytes(schedule(key))).bit_count()


@pytest.mark.parametrize("edge", [1, 4, 64, 117, 236, 239])
@pytest.mark.parametrize("stripe", [1, 2])
def test_a_stripe_edge_may_cross_the_schedule_anywhere(rng, edge, stripe):
    key = rng.randbytes(32)
    assert rebuild(decayed(key, Decay(0.5), stripe * STRIPE - edge), 0.5).rebuilt.key == key


@pytest.mark.parametrize("decay", [0, 0.3])
def test_the_all_zero_key_comes_back(decay):
    assert rebuild(decayed(bytes(16), Decay(decay)), decay).rebuilt.key == bytes(16)


@pytest.mark.parametrize("stated", [0.25, 0.6])
def test_the_decay_need_not_be_known_exactly(rng, stated):
    key = rng.randbytes(32)
    assert rebuild(decayed(key, Decay(0.4)), stated).rebuilt.key == key


@pytest.mark.parametrize("isa", [isa for isa in library.Isa if isa <= library.BEST_ISA])
@pytest.mark.parametrize("key_bytes", [16, 24, 32])
def test_every_kernel_spells_true_schedules_under_every_plan(rng, isa, key_bytes):
    key, channel = rng.randbytes(key_bytes), Channel(0.15, 0.001)
    window = decayed(key, Decay(0.15))
    tailored = library.plan(key_bytes, window, channel, beam=4, bias=1)[1]
    for plan in (*library.general_plans(key_bytes), tailored):
        found = library.decode(plan, window, channel, width=200, depth=150, room=70, isa=isa)
        assert found[0] == schedule(key)
        assert all(each == schedule(each[:key_bytes]) for each in found)


def test_exactly_one_shard_holds_the_key(rng):
    key = rng.randbytes(16)
    window, plan = decayed(key, Decay(0.2)), library.general_plans(16)[0]
    found = [
        library.decode(plan, window, Channel(0.2, 0.001), width=64, depth=20, shard_bits=6, shard=n)
        for n in range(64)
    ]
    assert found.count([schedule(key)]) == 1


def test_aes_128_comes_back_from_70_percent():
    got = tally(128, 0.7, 0, keys=30, time_limit=600)
    assert (got.certain, got.wrong_but_certain) == (30, 0)


def test_aes_256_comes_back_from_65_percent():
    got = tally(256, 0.65, 0, keys=20, time_limit=600)
    assert (got.listed, got.wrong_but_certain) == (20, 0)


def test_twin_keys_that_both_explain_a_window_are_candidates(rng):
    key = rng.randbytes(32)
    own = schedule(key)
    twins = library.decode(
        library.general_plans(32)[1], own, Channel(0.3, 0.3), width=4096, depth=99, near=own, room=2
    )
    twin = twins[1][:32]
    shared = (int.from_bytes(own) & int.from_bytes(schedule(twin))).to_bytes(240)
    window = np.frombuffer(bytearray(shared), np.uint8)
    Decay(0.4, 0, "zeros").apply(window)
    best = rebuild(window.tobytes(), 0.4, reverse=0).rebuilt
    assert {key, twin} <= {best.key, *best.alternatives}
    assert not best.certain


def test_a_search_that_runs_out_of_time_says_so(rng):
    outcome = rebuild(decayed(rng.randbytes(16), Decay(0.93)), 0.93, time_limit=0.2)
    assert outcome.timed_out
    assert not (outcome.rebuilt and outcome.rebuilt.certain)


@pytest.mark.parametrize("fill", [b"\0", b"\xff", b"\x11\x40", None])
def test_what_is_no_schedule_gives_no_certain_key(rng, fill):
    window = (fill * 176)[:176] if fill else rng.randbytes(176)
    best = rebuild(window, 0.6, time_limit=0.2).rebuilt
    assert not (best and best.certain)


@pytest.mark.parametrize(
    ("size", "options", "complaint"),
    [
        (175, {}, "176, 208 or 240"),
        (176, {"decay": 30}, "0.3 for 30%"),
        (176, {"decay": float("nan")}, "decay"),
        (176, {"reverse": 0.8}, "reverse"),
        (176, {"time_limit": 0}, "time limit"),
        (176, {"threads": 0}, "thread"),
    ],
)
def test_bad_input_is_refused_with_its_cause(size, options, complaint):
    with pytest.raises(InputError, match=complaint):
        rebuild(bytes(size), **{"decay": 0.3} | options)


def test_the_benchmark_gives_rows_to_plot(monkeypatch):
    monkeypatch.setattr("coldbench.bench.recovery._CURVE_SECONDS", 600)
    rows = bench.run(
        "recovery", bench.Options(repeats=1, only="reverse=0.001 decay=50 listed")
    ).rows
    assert {row.name: row.ours for row in rows} == {
        f"curve aes-{bits} reverse=0.001 decay=50 listed": 100 for bits in (128, 192, 256)
    }
    blind = bench.run("recovery", bench.Options(size=1 << 20, only="decay=30 listed")).rows
    assert [row.ours for row in blind] == [100]


@pytest.mark.long
@pytest.mark.parametrize(
    ("bits", "decay", "reverse", "keys", "least"),
    [
        (128, 0.7, 0, 100, 90),
        (256, 0.65, 0, 100, 99),
        (256, 0.6, 0.005, 50, 48),
    ],
)
def test_most_keys_come_back_and_no_wrong_one_is_certain(bits, decay, reverse, keys, least):
    got = tally(bits, decay, reverse, keys, time_limit=600)
    assert got.listed >= least
    assert got.wrong_but_certain == 0

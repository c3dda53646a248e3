"""Routines as users write them."""

import pytest

import coldbench
from coldbench.emu.follow.routines import Value
from coldbench.following.routines import Buffer, Finder, given, shipped
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.sweeps.sweep import Sweep, expand


@pytest.mark.parametrize(
    "text", ["seal(out[n+16],in[n],n)", " seal ( out[ n + 16 ], in[n], n );\n"]
)
def test_a_routine_gives_the_place_and_size_of_each_buffer(text):
    (routine,) = given([text], [])
    assert routine.outputs == (Buffer(Value(0), Value(2, width=4, plus=16)),)
    assert routine.inputs == (Buffer(Value(1), Value(2, width=4)),)


def test_a_size_can_be_a_product_or_behind_a_pointer_and_a_buffer_can_start_late():
    (routine,) = given(["f(out[16*n], n, out[*size], size, out[32:64])"], [])
    assert routine.outputs == (
        Buffer(Value(0), Value(1, width=4, times=16)),
        Buffer(Value(2), Value(3, at=0, width=4)),
        Buffer(Value(4, plus=32), Value(plus=32)),
    )


@pytest.mark.parametrize(
    ("public", "derived", "cause"),
    [
        (["encrypt"], [], "is no routine"),
        (["*(out[8])"], [], "is no routine"),
        (["f(out)"], [], "neither a name nor a buffer"),
        (["f(uint8_t out[8])"], [], "neither a name nor a buffer"),
        (["f(out[n])"], [], "exactly one argument must be named n"),
        (["f(out[n/2], n)"], [], "is no size"),
        (["f(in[8], in[8])"], [], "has one"),
        (["f(" + "a," * 12 + "a)"], [], "up to 12 arguments"),
        (["f" * 1000], [], "up to 300 characters"),
        (["f()"] * 65, [], "up to 64 routines"),
        ([], ["kdf(out[32])"], "names no secret"),
        ([], ["session=kdf(key)"], "to hold the secret"),
    ],
)
def test_a_mistake_is_named(public, derived, cause):
    with pytest.raises(coldbench.InputError, match=cause):
        given(public, derived)


def test_a_users_routine_comes_before_ours_and_a_secret_before_both():
    own = given(["crypto_auth()", "HMAC(out[1])"], ["session=HMAC(out[32])"])
    finder = Finder([*own, *shipped()])
    assert [each.outputs for each in finder.named("crypto_auth")] == [()]
    assert [each.secret for each in finder.named("HMAC")] == ["session"]
    assert finder.named("tresor_xts_encrypt_128_aesni") and not finder.named("tresor_set_key")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"public": "f(out[8])"}, "no effect without --follow"),
        ({"follow": True, "derived": "disk=f(out[8])"}, "disk-key"),
        ({"follow": True, "machine": "bochs"}, "small Linux system"),
        ({"follow": True, "defence": "hypercrypt"}, "before Linux boots"),
    ],
)
def test_a_run_that_cannot_be_followed_is_refused(fields, cause):
    with pytest.raises(coldbench.InputError, match=cause):
        resolve(Scenario(**{"defence": "tresor", "attack": "cold-boot"} | fields))


def test_a_sweep_follows_only_the_defended_boot_and_shares_the_controls():
    axes = {"defences": "tresor", "attacks": "cold-boot", "states": "awake"}
    plans = expand(Sweep(follow=[False, True], public="f(out[8])", **axes)).plans
    plain, followed = ({b.key: name for b, name in plan.boots().items()} for plan in plans)
    assert [name for key, name in followed.items() if key not in plain] == ["defended"]
    assert plans[1].scenario.public == ["f(out[8])"]

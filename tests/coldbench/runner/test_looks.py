"""Many looks in one boot, on a toy program that loads a token and later wipes it."""

from dataclasses import replace
from pathlib import Path

import pytest

import coldbench
from coldbench.attacks.base import ATTACKS, Capture
from coldbench.attacks.cold_boot import ColdBoot
from coldbench.records.text import describe
from coldbench.secrets import Secret
from coldbench.testing import assert_leaked, assert_protected

pytestmark = pytest.mark.usefixtures("toys")


class Smash(ColdBoot):
    disturbs = True

    def capture(self, target):
        capture = super().capture(target)
        target.ram[:] = bytes(len(target.ram))
        return capture


class Twice(ColdBoot):
    """Its two images have one file name, and only the first holds anything."""

    def capture(self, target):
        (target.directory / "blank").mkdir(exist_ok=True)
        ram = super().capture(target).images[0]
        blank = replace(ram, name="blank", path=target.directory / "blank" / ram.path.name)
        blank.path.write_bytes(bytes(len(target.ram)))
        return Capture((ram, blank))


def run(attack="cold-boot", **options):
    return coldbench.run("agent", attack, seed=1, **options)


def verdicts(result):
    return [(secret.look, secret.verdict) for secret in result.secrets]


def test_an_earlier_look_is_the_control_and_one_boot_is_enough(toys):
    result = run()
    assert (result.status, len(toys)) == ("expected", 1)
    assert verdicts(result) == [("loaded", "leaked"), ("locked", "protected")]
    token = result.secret("token")
    assert (token.control, token.control_look, token.control_longest_match) == (
        "defended",
        "loaded",
        32,
    )
    assert [look.look for look in result.boot("defended").looks] == ["loaded", "locked"]
    assert "token at locked" in describe(result)
    assert_protected(result, "token")
    assert_leaked(result, "token", look="loaded")
    with pytest.raises(AssertionError, match="token leaked at the look 'loaded'"):
        assert_protected(result, look="loaded")


def test_a_secret_that_outlives_its_lock_is_a_leak_at_that_look():
    result = run(settings={"keeps": True})
    assert result.reasons == ["token at locked is leaked, and was expected to be protected"]
    with pytest.raises(AssertionError, match="token leaked at the look 'locked'"):
        assert_protected(result)


def test_a_secret_that_was_never_seen_is_never_protected():
    result = run(settings={"loads": False})
    assert (result.status, verdicts(result)) == ("invalid", [("loaded", None), ("locked", None)])


def test_an_attack_that_ruins_the_machine_gets_a_boot_for_each_look(register):
    register(ATTACKS, "smash", f"{__name__}:Smash")
    result = run("smash", settings={"keeps": True})
    assert verdicts(result) == [("loaded", "leaked"), ("locked", "leaked")]
    assert [boot.name for boot in result.boots] == ["look-1-defended", "defended", "undisturbed"]


def test_each_look_keeps_images_of_its_own():
    result = run(out="kept", keep_images=True)
    token = bytes.fromhex(result.secret("token").hex)
    holders = [name for name in result.images if token in Path("kept", name).read_bytes()]
    assert (result.images[0], holders) == ("defended/ram.raw", ["defended/look-1/ram.raw"])
    run(out="bare")
    assert not list(Path("bare").rglob("*.raw"))


def test_a_replay_compares_each_look():
    run(out="first")
    file = Path("first/run.json")
    file.write_text(file.read_text().replace('"verdict": "leaked"', '"verdict": "protected"'))
    assert coldbench.replay("first").reasons == [
        "token at loaded: recorded as protected, now leaked"
    ]


def test_no_image_of_an_earlier_look_replaces_another_with_its_file_name(register):
    register(ATTACKS, "twice", f"{__name__}:Twice")
    assert verdicts(run("twice")) == [("loaded", "leaked"), ("locked", "protected")]


def test_a_value_seen_at_an_earlier_look_is_sought_though_the_driver_now_gives_another(
    monkeypatch, toy_classes
):
    def secrets(victim):
        purpose = "token" if victim.script else "the next token"
        return [Secret(victim.scenario.random_bytes(purpose, 32), "token")]

    monkeypatch.setattr(toy_classes["victim"], "secrets", secrets)
    assert verdicts(run(settings={"keeps": True})) == [("loaded", "leaked"), ("locked", "leaked")]

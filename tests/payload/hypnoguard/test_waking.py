"""The owner gets everything back, on any machine that the payload accepts."""

import re

import pytest

from coldbench import ciphers
from coldbench.emu.swtpm import code_of
from coldbench.emu.tpm_tap import NV_RATE, NV_UNAVAILABLE

pytestmark = pytest.mark.guest


def cores_used(victim, verb):
    found = re.findall(rf"hypnoguard: {verb} .* on (\d+) core", victim.machine.console.text)
    return [int(count) for count in found]


def cycle(victim):
    victim.sleep()
    assert victim.unlock()


def test_twenty_sleeps_on_four_cores_lose_no_byte(rig):
    with rig.boot(cpus=4) as victim:
        assert victim.guest.fill() > 100 << 20
        for _ in range(20):
            cycle(victim)
        assert victim.guest.losses() == []
        assert max(cores_used(victim, "sealed")) == max(cores_used(victim, "unsealed")) == 4
        # Each sleep had a key of its own, which the header gave only to the private key.
        keys = [secret.value for secret in victim.secrets() if secret.name == "session-key"]
        assert len(set(keys)) == 21


def test_a_crb_tpm_that_is_busy_at_every_command_wakes_the_machine(rig):
    with rig.boot(cpus=1, tpm="crb") as victim:
        assert "tpm_crb" in victim.guest.run("readlink /sys/class/tpm/tpm0/device/driver").output
        victim.sleep()
        victim.wake()
        tap = victim.machine.tpm_tap
        start = len(tap.exchanges)
        tap.stall(NV_RATE, NV_UNAVAILABLE)
        assert not victim.guess("wrong")
        assert victim.unlock() and victim.intact()
        tap.stall()
        replies = [code_of(each.reply) for each in tap.exchanges[start:]]
        assert replies[:60] == [NV_RATE, NV_UNAVAILABLE, 0] * 20
        assert rig.status(victim)["tries_left"] == 10


@pytest.mark.long
def test_two_hundred_sleeps_under_load_lose_no_byte(rig):
    with rig.boot() as victim:
        victim.guest.fill(percent=50)
        for _ in range(200):
            victim.guest.churn()
            cycle(victim)
            assert victim.guest.losses() == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("cpus", "mutant", "working"), [(1, {}, 1), (16, {}, 16), (4, {"mutant": "failing-cores"}, 2)]
)
def test_any_number_of_working_cores_seals_everything(rig, cpus, mutant, working):
    with rig.boot(cpus=cpus, **mutant) as victim:
        victim.sleep()
        assert [region.name for region in victim.wiped()] == ["scratch"]
        assert rig.leaks(victim) == set()
        assert victim.unlock() and victim.intact()
        assert max(cores_used(victim, "sealed")) == working


@pytest.mark.long
def test_each_of_the_papers_modes_seals_and_unseals(rig):
    with rig.boot() as victim:
        for cipher in ciphers.NAMES[1:]:
            victim.guest.run(f"hypnoguard arm --cipher {cipher}")
            victim.sleep()
            assert f"KiB with {cipher} " in victim.machine.console.text
            assert rig.leaks(victim) == set()
            assert victim.unlock() and victim.intact()


@pytest.mark.parametrize(
    ("keyboard", "layout", "password"),
    [
        ("usb-hub", "de", "Grüße, yz @ café"),
        pytest.param("ps2", "fr", "aqzw: où êtes-vous à 12£", marks=pytest.mark.long),
    ],
)
def test_a_password_with_accents_unlocks_on_the_same_keys(rig, keyboard, layout, password):
    with rig.boot(keyboard=keyboard, layout=layout) as victim:
        victim.guest.console("hypnoguard passwd", [("Type", password), ("Repeat", password)])
        victim.guest.sleep()
        victim.machine.wake()
        for typed, answer in ((victim.plant.password, "Wrong"), (password, "unsealed")):
            victim.machine.expect("Password: ", stage="prompt")
            victim.guest.type(typed + "\n")
            assert victim.machine.expect("Wrong|unsealed", stage="answer")[0] == answer
        victim.guest.resumed()
        assert victim.intact()
        assert "back" in victim.guest.console("read -p Say: x; echo $x", [("Say", "back")]).output

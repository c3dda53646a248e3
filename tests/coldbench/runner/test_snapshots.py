"""Snapshots save time, and change nothing else about a run."""

import time

import pytest

import coldbench
from coldbench.defences.none import NoDefence
from coldbench.emu.guest import Guest, GuestSpec, prepare
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.emu.qemu.snapshot import SWITCH
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario

pytestmark = pytest.mark.guest


def outcome(run):
    return run.status, [(each.name, each.look, each.verdict) for each in run.secrets], run.checks


def from_snapshots(run):
    return {any("snapshot" in line for line in boot.emulated) for boot in run.boots}


def test_verdicts_are_the_same_without_snapshots(hypnoguard_run, tmp_path, monkeypatch):
    monkeypatch.setenv(SWITCH, "off")
    cold = coldbench.run("hypnoguard", "cold-boot", seed=1, memory="256M", out=tmp_path)
    assert (from_snapshots(cold), from_snapshots(hypnoguard_run.record)) == ({False}, {True})
    assert cold.status == "expected" and outcome(cold) == outcome(hypnoguard_run.record)


@pytest.mark.long
@pytest.mark.parametrize(
    ("defence", "attack", "settings"),
    [("none", "dma", {"iommu": True}), ("luks-suspend", "warm-reboot", {}), ("tresor", "dma", {})],
)
def test_so_are_those_of_other_attacks(defence, attack, settings, tmp_path, monkeypatch):
    runs = {}
    for switch in ("on", "off"):
        monkeypatch.setenv(SWITCH, switch)
        runs[switch] = coldbench.run(
            defence, attack, seed=1, memory="256M", settings=settings, out=tmp_path / switch
        )
    assert (from_snapshots(runs["off"]), from_snapshots(runs["on"])) == ({False}, {True})
    assert runs["on"].status == "expected" and outcome(runs["on"]) == outcome(runs["off"])


def test_two_boots_from_one_snapshot_and_seed_share_no_key(hypnoguard_run):
    defended, mutant = (
        {each.name: each.hex for each in hypnoguard_run.record.boot(name).findings}
        for name in ("defended", "mutant-no-wipe")
    )
    assert defended["disk-key"] == mutant["disk-key"]  # The seed gives this one.
    for drawn in ("session-key", "sealing-key"):
        assert defended[drawn] != mutant[drawn]


def test_linux_gets_new_random_numbers_and_the_time_before_its_first_command(tmp_path):
    drawn = set()
    for name in "ab":
        image = prepare(GuestSpec(), None, tmp_path / name, memory=256 << 20, cpus=1)
        with QemuMachine(image.config) as machine:
            guest, before = Guest(machine, image), time.time()
            guest.boot()
            assert machine.restored
            drawn.add(guest.run("head -c 32 /dev/urandom").data)
            assert int(guest.run("date +%s").output) >= before - 1
    assert len(drawn) == 2


def test_a_defence_that_acts_before_the_first_command_boots_cold(tmp_path, monkeypatch):
    class Enough(Exception):
        pass

    def before_boot(self, victim):
        raise Enough(victim.machine.restored)

    monkeypatch.setattr(NoDefence, "before_boot", before_boot)
    plan = resolve(Scenario(defence="none", attack="cold-boot"))
    with pytest.raises(Enough, match="False"), plan.start(tmp_path):
        pass

"""The state `off`, and the pattern that measures what is left in it."""

from pathlib import Path

import pytest

import coldbench
from coldbench.emu.memory import MemoryImage
from coldbench.errors import InputError
from coldbench.forensics.relocation import Layout
from coldbench.records.text import describe
from coldbench.runner.coverage import SAMPLE_SIZE, coverage
from coldbench.runner.plan import Refused, resolve
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD, pattern
from coldbench.sizes import MIB
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

guest, long = pytest.mark.guest, pytest.mark.long

EXAMPLE = Path(__file__).parents[3] / "examples/audits/init-on-free.toml"
SMALL = {"memory": "256M", "cpus": 1}
DEBIAN = {"system": "debian-13", "firmware": "uefi", "cpus": 1}


def plan(defence="none", attack="cold-boot", state="off", how=None):
    settings = {"switch-off": how} if how else {}
    return resolve(Scenario(defence=str(defence), attack=attack, state=state, settings=settings))


@pytest.mark.parametrize("how", [None, "reboot", "hibernate", "power-cut"])
def test_the_control_is_a_power_cut_and_only_that_must_leak(how):
    trials = plan(how=how).trials
    assert {t.control.boot.scenario.settings["switch-off"] for t in trials} == {"power-cut"}
    assert {t.claim.expected for t in trials} == {"leaked" if how == "power-cut" else "no promise"}
    recovering = [boot.recover for boot in plan(how=how).boots()]
    assert recovering == ([True] if how == "power-cut" else [True, False])


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"attack": "dma"}, "only asleep or awake or s2idle"),
        ({"defence": EXAMPLE, "attack": "dma"}, "needs a machine that has power"),
        ({"state": "asleep", "how": "reboot"}, "that needs --state off"),
        ({"defence": EXAMPLE, "how": "reboot"}, "its steps say how"),
    ],
)
def test_what_makes_no_sense_is_refused(given, reason):
    with pytest.raises(Refused, match=reason):
        plan(**given)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('look = "off"', 'run = "true"\n[[steps]]\nlook = "off"', "only a look can follow"),
        ('kind = "pattern"', 'kind = "password"', 'give it kind = "pattern"'),
        ('kind = "pattern"', 'kind = "pattern"\nfile = "key"', "has no file"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, old, new, reason):
    (file := tmp_path / "mine.toml").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(InputError, match=reason):
        plan(file)


def test_every_whole_copy_of_a_pattern_is_counted_once(tmp_path):
    word = pattern(Scenario(defence="none", attack="cold-boot", seed=1), "marker")
    data = bytes(7) + word.line * 50_000 + word.value[:-1] + bytes(MIB) + word.value
    images = [MemoryImage.save("ram", data, tmp_path), MemoryImage.save("video", b"x", tmp_path)]
    (found,) = coverage(images, word)
    assert (found.image, found.size) == ("ram", 50_001 * 16)
    assert found.share == found.size / len(data)
    assert len(set(found.sample)) == SAMPLE_SIZE and found.sample[-1] > 49_000 * 16
    assert all(data.startswith(word.value, address) for address in found.sample)


@guest
def test_a_shutdown_leaves_the_pattern_unless_linux_wipes_what_is_freed(coldbench_run):
    run = coldbench_run(EXAMPLE, "cold-boot", **SMALL)
    assert_claims_hold(run)
    assert_protected(run, "marker")
    assert run.secret("marker").coverage == []
    (left,) = run.boot("mutant-control").finding("marker").coverage
    assert left.image == "ram" and left.size > 32 * MIB
    assert left.holders["free page"] > 0.9
    said = " ".join(describe(run).split())
    assert "The pattern marker fills nothing. In its control it fills" in said
    assert "volume" in {image.name for image in run.boot("defended").images}


@guest
@long
@pytest.mark.parametrize("system", [{}, DEBIAN], ids=["small", "debian-13"])
def test_hibernation_writes_every_secret_to_disk_and_the_session_comes_back(coldbench_run, system):
    settings = {"switch-off": "hibernate"}
    run = coldbench_run("none", "cold-boot", state="off", settings=settings, **system)
    assert_claims_hold(run)
    assert_leaked(run, *STANDARD)
    assert all("hibernation" in {place.image for place in each.places} for each in run.secrets)


@guest
@long
@pytest.mark.parametrize("how", ["reboot", "power-cut"])
def test_the_attackers_own_boot_finds_what_is_left(coldbench_run, how):
    run = coldbench_run("none", "warm-reboot", state="off", settings={"switch-off": how}, **SMALL)
    assert_claims_hold(run)
    assert all(each.control_leaked for each in run.secrets)


def test_an_address_moves_with_its_module():
    then = Layout({"_text": 0x1000, "xts": 0x8000, "gone": 0x9000})
    now = Layout({"_text": 0x3000, "xts": 0xA000})
    moved = [then.moved(address, now) for address in (0x10, 0x1234, 0x8010, 0x9010)]
    assert moved == [None, 0x3234, 0xA010, None]


@guest
@long
def test_a_trace_names_the_kernels_code_after_a_shutdown(tmp_path):
    trace = coldbench.trace("none", "disk-key", state="off", out=tmp_path, **SMALL)
    chains = [store.chain for copy in trace.copies for store in copy.stores]
    assert "crypt_setkey" in {frame.function for chain in chains for frame in chain}


@guest
@long
def test_debians_own_shutdown_leaves_the_pattern_in_free_pages(coldbench_run, tmp_path):
    (file := tmp_path / "mine.toml").write_text(
        """format = 1
        secrets.marker.kind = "pattern"
        steps = [{ fill = "marker" }, { do = "shutdown" }, { look = "off", leaks = "marker" }]"""
    )
    run = coldbench_run(file, "cold-boot", **DEBIAN)
    assert_claims_hold(run)
    (left,) = run.secret("marker").coverage
    assert left.size > 32 * MIB and left.holders["free page"] > 0.9

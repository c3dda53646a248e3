"""Users' images, booted."""

import json

import pytest

import coldbench
from coldbench.emu.cache import sha256
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

pytestmark = pytest.mark.guest
long = pytest.mark.long

SMALL = {"memory": "128M", "cpus": 1, "settings": {"instants": 3}}


@pytest.mark.parametrize(
    ("image", "attack"),
    [
        ("bios.qcow2", "cold-boot"),
        ("uefi.iso", "cold-boot"),
        pytest.param("bios.raw", "cold-boot", marks=long),
        pytest.param("uefi.raw", "cold-boot", marks=long),
    ],
)
def test_what_is_kept_leaks_and_what_is_wiped_is_protected(described, images, image, attack):
    file, firmware = described(image), image.partition(".")[0]
    out = file.parent / "run"
    run = coldbench.run(file, attack, firmware=firmware, out=out, keep_images=True, **SMALL)
    assert_claims_hold(run)
    assert all(copy.stat().st_blocks * 512 < 4 << 20 for copy in out.rglob("disk.raw"))
    assert_leaked(run, "kept", look="off")
    assert_protected(run, "wiped")
    places = {place.image for place in run.secret("kept").places}
    assert places == ({"ram", "disk"} if firmware == "bios" else {"ram"})
    assert run.scenario.image.sha256 == sha256(file.with_name("disk")) == sha256(images / image)
    assert not run.checks


def test_a_record_names_its_image_and_a_replay_takes_it_again(described, tmp_path):
    run = coldbench.run(described(), "cold-boot", out=tmp_path / "run", **SMALL)
    moved = (tmp_path / "disk").rename(tmp_path / "moved, and renamed")
    assert run.scenario.image.sha256 not in map(sha256, filter(_is_file, tmp_path.glob("run/**/*")))
    recorded = json.loads((tmp_path / "run/run.json").read_text())["scenario"]["image"]
    assert (recorded["name"], recorded["path"]) == ("disk", None)
    again = coldbench.replay(tmp_path / "run", images=[moved], out=tmp_path / "again")
    assert again.status == "expected" and again.same_verdicts and len(again.secrets) == 4


def _is_file(path):
    return path.is_file()


def test_a_prompt_that_never_comes_ends_with_the_step_the_log_and_a_screenshot(described, tmp_path):
    file = described("bios.raw", 'wait = "open>"', 'wait = "login:"\ntimeout = 0.5')
    run = coldbench.run(file, "cold-boot", out=tmp_path / "run", **SMALL)
    assert run.status == "invalid" and not any(each.verdict for each in run.secrets)
    (reason,), (boot,) = run.reasons, run.boots
    assert "mine.toml: steps[4]: timed out after 0.5 s waiting for 'login:'" in reason
    folder = tmp_path / "run" / boot.directory
    assert f"see {folder / 'serial.log'} and {folder / boot.screenshot}" in reason
    assert "Second passphrase" in (folder / "serial.log").read_text()
    assert (folder / boot.screenshot).read_bytes().startswith(b"\x89PNG")


def test_a_machine_that_goes_off_unasked_gets_no_verdict(described, tmp_path):
    file = described("bios.raw", 'do = "shutdown"', '[[steps]]\nwait = "bye"')
    run = coldbench.run(file, "cold-boot", out=tmp_path / "run", **SMALL)
    assert run.status == "invalid" and "steps[8]: the machine went off" in run.reasons[0]


def test_a_trace_names_the_code_that_stored_a_secret(described, images, tmp_path):
    file = described("bios.raw", "\nsecrets", '\nsystem.symbols = "bios.elf"\nsecrets')
    (tmp_path / "bios.elf").symlink_to(images / "bios.elf")
    trace = coldbench.trace(file, "wiped", out=tmp_path / "trace", **SMALL)
    (copy,) = trace.copies
    assert (copy.address, copy.remains, trace.leaks) == (0x9000, False, False)
    assert copy.stores[0].chain[0].function == "ask"


@pytest.mark.parametrize("attack", ["dma", "warm-reboot"])
@pytest.mark.parametrize("image", ["bios.raw", pytest.param("uefi.iso", marks=long)])
def test_the_other_attacks_agree(described, image, attack):
    locked = 'type = "poweroff"\ndo = "shutdown"', "", 'look = "off"', 'look = "shut"'
    file, firmware = described(image, *locked), image.partition(".")[0]
    run = coldbench.run(file, attack, firmware=firmware, out=file.parent / "run", **SMALL)
    assert_claims_hold(run)
    assert_protected(run, "wiped")

"""The system debian-13. All that builds or boots it is long."""

import subprocess
from pathlib import Path

import pytest

from coldbench.errors import InputError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.sweeps.sweep import Sweep, expand
from coldbench.testing import assert_claims_hold, assert_leaked

CLAIM = 'claims = { state = "asleep", protects = "file-data" }'


def plan(defence, **fields):
    return resolve(Scenario.given(defence=str(defence), attack="cold-boot", **fields))


def file(folder, text):
    (folder / "mine.toml").write_text(f"format = 1\n{CLAIM}\n{text}")
    return folder / "mine.toml"


@pytest.mark.parametrize(
    ("text", "asked", "wanted"),
    [
        ("", {}, ("small", "bios")),
        ("", {"system": "debian-13", "firmware": "uefi"}, ("debian-13", "uefi")),
        ('setup = "true"', {}, ("debian-13", "bios")),
        ('system = { name = "debian-13", firmware = "uefi" }', {}, ("debian-13", "uefi")),
    ],
)
def test_a_run_and_its_control_boot_the_system_that_is_wanted(tmp_path, text, asked, wanted):
    boots = plan(file(tmp_path, text), **asked).boots()
    assert len(boots) == 2
    assert {(boot.scenario.system, boot.scenario.firmware) for boot in boots} == {wanted}


@pytest.mark.parametrize(
    ("defence", "fields", "cause"),
    [
        ("none", {"system": "debian13"}, "debian-13"),
        ("none", {"firmware": "uefi"}, "boots only from bios"),
        ("none", {"system": "debian-13", "memory": "256M"}, "needs 512M"),
        ("none", {"system": "debian-13", "machine": "bochs"}, "no other system"),
        ("luks-suspend", {"system": "debian-13"}, "runs only on small"),
    ],
)
def test_what_cannot_boot_is_refused_before_anything_is_built(defence, fields, cause):
    with pytest.raises(InputError, match=cause):
        plan(defence, **fields)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('setup = "true"\nsystem.name = "small"', "setup needs debian-13"),
        ('setup = "true"\ncontrol.kernel.package = "linux"', "kernel.package needs small"),
        ('secrets.key = { volume = "/dev/vdc", size = 16 }', "has no size"),
        ('secrets.key.volume = "/dev/vdc"\nsteps = { run = "cat", stdin = "key" }', "by the guest"),
    ],
)
def test_a_file_that_contradicts_itself_says_how(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        plan(file(tmp_path, text))


def test_a_sweep_leaves_out_the_pairs_that_cannot_boot():
    axes = {"systems": ["small", "debian-13"], "firmwares": ["bios", "uefi"]}
    found = expand(Sweep(defences=["none"], attacks=["dma"], states=["asleep"], **axes))
    assert [(each.scenario.system, each.scenario.firmware) for each in found.plans] == [
        ("small", "bios"),
        ("debian-13", "bios"),
        ("debian-13", "uefi"),
    ]


@pytest.mark.long
@pytest.mark.guest
@pytest.mark.parametrize(
    ("firmware", "state"),
    [("uefi", "asleep"), ("bios", "asleep"), ("uefi", "awake"), ("uefi", "s2idle")],
)
def test_with_no_defence_every_secret_leaks(coldbench_run, firmware, state):
    run = coldbench_run("none", "cold-boot", system="debian-13", firmware=firmware, state=state)
    assert_leaked(run)
    assert_claims_hold(run)


@pytest.mark.long
@pytest.mark.guest
def test_a_package_is_installed_by_a_script_that_cannot_reach_the_host(coldbench_victim, tmp_path):
    (control := tmp_path / "package/DEBIAN").mkdir(parents=True)
    (control / "control").write_text(
        "Package: mine\nVersion: 1\nArchitecture: all\nDepends: hello\n"
        "Maintainer: none\nDescription: a test\n"
    )
    (control / "postinst").write_text(
        f"#!/bin/sh\nhello > /greeting\nchown daemon /greeting\nls {Path(__file__)} >> /greeting\n"
        "tail -n +3 /proc/net/dev | cut -d: -f1 >> /greeting\n"
    )
    (control / "postinst").chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", control.parent, tmp_path / "mine.deb"], check=True)
    guest = coldbench_victim(file(tmp_path, 'debs = "mine.deb"'), cpus=1).guest

    def said(command):
        return guest.run(command).output.split()

    assert said("cat /greeting; stat -c %U /greeting") == ["Hello,", "world!", "lo", "daemon"]
    assert said("systemctl is-system-running --wait; findmnt -no SOURCE /") == [
        "running",
        "/dev/mapper/vault",
    ]
    assert said("grep -w _text /proc/kallsyms")[0] != "ffffffff81000000"  # KASLR moved it.
    assert not [word for word in said("cat /proc/cmdline") if word.startswith("mitigations")]

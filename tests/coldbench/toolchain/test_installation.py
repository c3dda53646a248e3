import json
import subprocess
import sys
from importlib.metadata import metadata
from pathlib import Path

import pytest

from coldbench.emu.cache import cached
from coldbench.errors import BrokenError
from coldbench.toolchain import installation


def doctor():
    command = [Path(sys.executable).with_name("coldbench"), "doctor", "--json"]
    done = subprocess.run(command, capture_output=True, check=False)
    needs = json.loads(done.stdout)["needs"]
    return done.returncode, [
        need["remedy"] for need in needs if not (need["met"] or need["optional"])
    ]


def test_after_setup_nothing_is_missing():
    installation.setup()
    assert doctor() == (0, [])


def test_with_an_empty_cache_doctor_says_to_run_setup_and_builds_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path / "cache"))
    assert doctor() == (3, ["run `coldbench setup`"])
    assert not any(tmp_path.iterdir())


def test_setup_names_the_missing_package(tmp_path, monkeypatch):
    (tmp_path / "list").write_text("# a comment\ndpkg\nno-such-package\n")
    monkeypatch.setattr(installation, "_PACKAGE_LIST", tmp_path / "list")
    with pytest.raises(BrokenError, match=r"apt-get install no-such-package$"):
        installation.setup()


def unmet():
    return {need.name: need for need in installation.doctor() if not need.met}


def test_doctor_names_a_damaged_file_and_setup_mends_the_cache(tmp_path, monkeypatch):
    def build():
        return cached("thing", [], lambda build: (build.out / "file").write_text("full")) / "file"

    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(installation.qemu, "build_all", build)
    monkeypatch.setattr(installation, "build_guest", lambda: None)
    monkeypatch.setattr(installation.DEFENCES["hypnoguard"], "build", lambda: None)
    other = cached("other", [], lambda build: (build.out / "file").write_text("full")) / "file"
    other.unlink()
    build().write_text("")
    remedy = unmet()["whole files in the cache"].remedy
    assert "file is missing" in remedy and "file has 0 bytes, not 4" in remedy
    installation.setup()
    assert "whole files in the cache" not in unmet()


def test_doctor_refuses_a_cache_path_with_a_space(tmp_path, monkeypatch):
    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path / "my cache"))
    assert "has ' ' in it" in doctor()[1][0]


def test_doctor_says_which_commands_need_an_absent_extra(monkeypatch):
    assert set(installation.EXTRAS) == set(metadata("coldbench").get_all("Provides-Extra"))
    monkeypatch.setattr(installation, "distributions", lambda name: [name != "angr"])
    (need,) = [need for name, need in unmet().items() if "extra" in name]
    assert need == installation.Need(
        "the extra `prove`, for `prove`", False, "pip install 'coldbench[prove]'", optional=True
    )


def test_doctor_says_when_the_emulator_is_not_the_tested_one(tmp_path, monkeypatch):
    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path))
    cached("qemu", installation.qemu.INPUTS, lambda b: (b.out / "version").write_text("99.1"))
    (need,) = [need for name, need in unmet().items() if name.startswith("the tested qemu")]
    assert need.optional and "the cache has 99.1" in need.remedy

import json
import subprocess
import sys
from pathlib import Path

import pytest

from coldbench.errors import BrokenError
from coldbench.toolchain import installation


def doctor():
    command = [Path(sys.executable).with_name("coldbench"), "doctor", "--json"]
    done = subprocess.run(command, capture_output=True, check=False)
    needs = json.loads(done.stdout)["needs"]
    return done.returncode, [need["remedy"] for need in needs if not need["met"]]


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

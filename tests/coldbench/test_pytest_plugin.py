"""The plugin as a user meets it: in a pytest of their own, here over the worked example."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coldbench.records.run import load_run
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

EXAMPLE = Path(__file__).parents[2] / "examples/evict"
HOPEFUL = """
from coldbench.testing import assert_protected

def test_too_hopeful(coldbench_run):
    assert_protected(coldbench_run("evict.toml", "cold-boot"), "app-data")
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
    (folder / "test_hopeful.py").write_text(HOPEFUL)
    command = [sys.executable, "-m", "pytest", "-n2", "--coldbench-seed=5", "--basetemp=tmp"]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return folder, output


@pytest.fixture(scope="module")
def run(project):
    (record,) = project[0].glob("tmp/**/run.json")  # one, though two workers asked for it
    return load_run(record)


def test_loading_the_plugin_imports_nothing_else_of_coldbench():
    code = "import sys, coldbench.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name for name in loaded if name.startswith(("coldbench", "numpy", "pydantic"))}
    assert ours == {"coldbench", "coldbench.pytest_plugin"}


@pytest.mark.guest
def test_the_example_passes_under_xdist(project, run):
    assert re.findall(r"FAILED (\S+)", project[1]) == ["test_hopeful.py::test_too_hopeful"]
    assert "1 failed, 3 passed" in project[1]
    assert run.scenario.seed == 5
    assert_claims_hold(run)


@pytest.mark.guest
def test_a_failure_prints_the_place_of_the_leak(project, run):
    address = run.secret("app-data").places[0].address
    assert re.search(rf"app-data leaked.*:\s+E\s+ram at {address:#x}: 64 bytes", project[1])


@pytest.mark.guest
def test_each_assertion_can_fail(run):
    invalid = run.model_copy(update={"status": "invalid", "reasons": ["QEMU was killed"]})
    checks = [check.model_copy(update={"held": False}) for check in run.checks]
    locked_out = run.model_copy(update={"checks": checks})
    for assertion, arguments, message in [
        (assert_protected, [run], "disk-key leaked"),
        (assert_protected, [run, "file_data"], "did you mean 'file-data'"),
        (assert_protected, [invalid, "file-data"], "QEMU was killed"),
        (assert_protected, [locked_out, "file-data"], "the owner gets the data back"),
        (assert_leaked, [run, "file-data"], "file-data is protected"),
        (assert_claims_hold, [invalid], "QEMU was killed"),
    ]:
        with pytest.raises(AssertionError, match=message):
            assertion(*arguments)


@pytest.mark.guest
@pytest.mark.long
def test_the_example_is_caught_without_its_kernel_argument(coldbench_run, tmp_path):
    shutil.copy(EXAMPLE / "evict.c", tmp_path)
    text = re.sub(r"(?m)^(arguments|install) = .*", "", (EXAMPLE / "evict.toml").read_text())
    (tmp_path / "evict.toml").write_text(text)
    assert_leaked(coldbench_run(tmp_path / "evict.toml", "cold-boot"), "file-data")

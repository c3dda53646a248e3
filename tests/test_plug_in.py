"""The package in examples/plug-in, installed and used as docs/guide/plug-ins.md says."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import coldbench
from coldbench.testing import assert_leaked, assert_protected

EXAMPLE = Path(__file__).parents[1] / "examples/plug-in"
BIN = Path(sys.executable).parent
VERSION = "plug-in coldbench-example"
SWEEP = """
defences = "logout"
attacks = "stakeout"
memory = "256M"
cpus = 1
settings.wipe = true
"""
MINE = """
format = 1
kernel.arguments = "init_on_free=1"
commands.arm = "sync; echo 3 > /proc/sys/vm/drop_caches"
claims = { state = "awake", attacks = "stakeout", protects = "file-data" }
"""


@dataclass(frozen=True)
class User:
    """Works in `home`, and has the packages in `site` beside coldbench."""

    home: Path
    site: Path

    def run(self, command, status=0):
        done = subprocess.run(
            [BIN / "coldbench", *command.split()],
            cwd=self.home,
            env=os.environ | {"PYTHONPATH": str(self.site)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, command, status=0):
        return json.loads(self.run(f"{command} --json", status).stdout)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    home = tmp_path_factory.mktemp("plug-in")
    source = shutil.copytree(EXAMPLE, home / "source")  # A build writes beside its sources.
    options = ["--quiet", "--no-deps", "--python", sys.executable, "--target", home / "site"]
    subprocess.run([BIN / "uv", "pip", "install", *options, source], check=True)
    (home / "sweep.toml").write_text(SWEEP)
    return User(home, home / "site")


@pytest.fixture(scope="module")
def swept(user):
    """The folder of the one run of a matrix in `results`."""
    (cell,) = user.json("matrix sweep.toml --out results")["runs"]
    return f"results/{cell['directory']}"


def test_the_example_uses_only_the_public_modules():
    trees = [ast.parse(file.read_text()) for file in EXAMPLE.glob("coldbench_example/*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    used = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    used |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    ours = {name for name in used if name.startswith("coldbench")}
    assert ours == {"coldbench.plugins", "coldbench.reports"}


def test_both_are_listed_with_their_settings_and_pair_with_ours(user):
    listed = user.json("list")
    owners = listed["defences"] + listed["attacks"]
    settings = {owner["name"]: [each["name"] for each in owner["settings"]] for owner in owners}
    assert (settings["logout"], settings["stakeout"]) == (["wipe"], ["passes"])
    pairs = {(pair["defence"], pair["attack"]) for pair in listed["pairs"]}
    assert {("logout", "stakeout"), ("logout", "cold-boot"), ("hypnoguard", "stakeout")} <= pairs
    assert ("logout", "guess") not in pairs


@pytest.mark.guest
def test_a_sweep_finds_the_token_only_before_logout_and_names_the_plug_in(user, swept):
    run = coldbench.load_run(user.home / swept)
    assert_leaked(run, "token", look="logged-in")
    assert_protected(run, "token", look="logged-out")
    assert (run.secret("token").control_look, len(run.boots)) == ("logged-in", 1)
    assert re.fullmatch(r"1\.0, sha256:[0-9a-f]{64}", run.versions[VERSION])


@pytest.mark.guest
def test_without_the_wipe_every_pass_finds_the_token_after_logout(user):
    settings = "--set wipe=false --set work=idle"  # Work would soon reuse the freed page.
    user.run(f"run logout stakeout --memory 256M --cpus 1 {settings} --out broken", 1)
    run = coldbench.load_run(user.home / "broken")
    assert run.reasons == ["token at logged-out is leaked, and was expected to be protected"]
    assert {place.image for place in run.secret("token").places} == {"pass 1", "pass 2"}


@pytest.mark.guest
def test_a_defence_file_can_make_a_claim_about_the_attack(user):
    (user.home / "mine.toml").write_text(MINE)
    user.run("run mine.toml stakeout --memory 256M --cpus 1 --set passes=1 --out mine")
    assert_protected(coldbench.load_run(user.home / "mine"), "file-data")


@pytest.mark.guest
def test_a_report_judges_the_plug_ins_paper_and_needs_no_plug_in_to_show_the_run(user, swept):
    user.run("report results --out with")
    page = (user.home / "with/report.html").read_text()
    assert "Protected: token at logged-out. Leaked: token at logged-in." in page
    User(user.home, user.home / "nothing").run("report results --out without")
    page = (user.home / "without/report.html").read_text()
    assert "stakeout" in page and "a PCI device cannot find the token" not in page


@pytest.mark.guest
def test_a_replay_agrees_and_without_the_plug_in_says_what_to_install(user, swept):
    replayed = user.json(f"replay {swept} --out again")
    assert replayed["same_verdicts"]
    assert VERSION not in [each["name"] for each in replayed["versions_differ"]]
    refused = User(user.home, user.home / "nothing").run(f"replay {swept}", 2)
    assert "install the package 'coldbench-example', version 1.0" in refused.stderr


@pytest.mark.guest
def test_a_resumed_matrix_reuses_a_run_only_until_the_plug_in_is_edited(user, swept, tmp_path):
    other = User(tmp_path, shutil.copytree(user.site, tmp_path / "site"))
    shutil.copytree(user.home / "results", tmp_path / "results")
    resume = f"matrix {user.home}/sweep.toml --out results"
    assert "of which 1 are already done" in other.run(resume).stderr
    driver = other.site / "coldbench_example/logout.py"
    driver.write_text(driver.read_text().replace("rm /run/session/token", "true"))
    (cell,) = other.json(resume, 1)["runs"]
    before, after = (
        coldbench.load_run(tmp_path / folder) for folder in (swept, f"results/{cell['directory']}")
    )
    assert_leaked(after, "token", look="logged-out")
    assert after.versions[VERSION] != before.versions[VERSION]

"""A defence file's own secrets, steps and looks, in real guests."""

import subprocess
import sys
from pathlib import Path

import pytest

import coldbench
from coldbench.defences.files import secrets
from coldbench.defences.files.tables import SecretTable
from coldbench.records.boot import BootResult
from coldbench.runner.boot import perform
from coldbench.runner.plan import resolve
from coldbench.runner.supplied import WITHHELD, Censor
from coldbench.scenario import Scenario
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

GPG_AGENT = Path(__file__).parents[3] / "examples/gpg-agent/gpg-agent.toml"
QUICK = {"memory": "256M", "cpus": 1, "seed": 1, "settings": {"work": "idle", "instants": 2}}
REAL = "my real Passphrase, v7Kq-z93x!"

# Each secret goes in by another way, into a program that holds it in a page of its own.
THREE_WAYS = (
    """
format = 1
swap = "16M"
secrets = { typed.kind = "password", filed = {}, piped.kind = "ed25519", swapped = {} }

[[steps]]
look = "before"
no-promise = ["typed", "filed", "piped"]

[[steps]]
run = "hold first"
typed = { prompt = "Password to remember", secret = "typed" }

[[steps]]
run = "hold second /mnt/vault/secrets/filed"

[[steps]]
run = "dd bs=4k of=/tmp/key"
stdin = "piped"

[[steps]]
run = """
    + '''"""
mkdir -p /mnt/groups && mount -t cgroup2 none /mnt/groups && cd /mnt/groups
echo +memory > cgroup.subtree_control && mkdir mine
sh -c 'echo $$ > mine/cgroup.procs && exec hold third /mnt/vault/secrets/swapped'
echo 64M > mine/memory.reclaim || grep -v '^0' mine/memory.swap.current
"""'''
    + """

[[steps]]
look = "after"
leaks = ["typed", "filed", "piped", "swapped"]
"""
)


def write(folder, text):
    (folder / "mine.toml").write_text(text)
    return folder / "mine.toml"


@pytest.mark.parametrize(
    "table",
    [{"kind": kind} for kind in ("bytes", "password", "rsa", "ec", "ed25519")]
    + [{"kind": "ed25519", "format": "openssh"}],
)
def test_the_seed_fixes_a_secret_of_each_kind(table):
    def drawn(seed):
        scenario = Scenario(defence="none", attack="dma", seed=seed)
        return secrets.values(scenario, "mine", SecretTable(**table))

    assert drawn(1) == drawn(1) != drawn(2)
    assert [(each.name, each.kind) for each in drawn(1)] == [("mine", table["kind"])]


@pytest.mark.guest
def test_a_secret_gets_in_by_typing_a_file_or_a_pipe_with_no_stray_copy(tmp_path):
    file = write(tmp_path, THREE_WAYS.replace("format = 1", "format = 1\ncontrol = {}"))
    plan = resolve(Scenario(defence=str(file), attack="cold-boot", **QUICK))
    result = perform(plan.trials[0].subject.boot, tmp_path / "boot", keep_images=False)
    assert result.error is None
    before, after = ({each.name: each.places for each in look.findings} for look in result.looks)
    assert [before[name] for name in ("typed", "filed", "piped", "swapped")] == [[]] * 4
    assert [len(after[name]) for name in ("typed", "filed")] == [1, 1]
    assert after["piped"] and "swap" in {place.image for place in after["swapped"]}


@pytest.mark.guest
def test_gpg_agents_passphrase_outlives_it_until_the_kernel_wipes_what_it_frees(tmp_path):
    def run(name, **settings):
        """In some boots the freed memory is used again before the look, and nothing leaks."""
        for seed in range(4):
            options = QUICK | {"seed": seed, "settings": QUICK["settings"] | settings}
            out = tmp_path / f"{name}-{seed}"
            result = coldbench.run(GPG_AGENT, "cold-boot", **options, out=out, keep_images=True)
            secret = result.secret("passphrase")
            if secret.verdict == "leaked" or (secret.control_leaked and not settings):
                break
        return result, out

    before, folder = run("stock", mutant="control")
    assert before.exit_status == 1
    assert_leaked(before, "passphrase", look="exited")
    found = coldbench.owners_in_run(folder, look="exited")
    holders = {each.owner.kind for each in found if each.finding == "passphrase"}
    assert holders and holders <= {"kernel", "free page"}
    after, _ = run("fixed")
    assert_claims_hold(after)
    assert_protected(after, "passphrase")


ANOTHER_BUILD = """
format = 1
secrets.mine.file = "../private/passphrase"
files = { path = "/bin/agent", text = "#!/bin/sh\\nexit 0" }
control.files = { path = "/bin/agent", text = "#!/bin/sh\\ntee /dev/ttyS0 > /tmp/kept" }
steps = [{ run = "agent", stdin = "mine" }, { look = "done", protects = "mine" }]
"""


@pytest.fixture
def supplying(tmp_path):
    for name in ("private", "project"):
        (tmp_path / name).mkdir()
    (tmp_path / "private/passphrase").write_text(REAL + "\n")
    return write(tmp_path / "project", ANOTHER_BUILD)


@pytest.mark.guest
def test_a_supplied_secret_is_judged_beside_another_build_and_is_stored_nowhere(
    supplying, tmp_path
):
    out = tmp_path / "out"
    run = coldbench.run(supplying, "cold-boot", **QUICK, out=out)
    assert_protected(run, "mine")
    assert (run.secret("mine").control, run.secret("mine").hex) == ("mutant-control", None)
    assert WITHHELD in (out / "mutant-control/serial.log").read_text()
    coldbench.report(out)
    files = [file for file in out.rglob("*") if file.is_file()]
    stored = b"".join(file.read_bytes() for file in files)
    (tmp_path / "all").write_bytes(stored)
    assert (
        not coldbench.scan(tmp_path / "all", [coldbench.Secret(REAL.encode())], raw=True)
        .secrets[0]
        .leaked
    )
    assert not {file.suffix for file in files} & {".png", ".img", ".raw"}

    command = [Path(sys.executable).with_name("coldbench"), "replay", out, "--out", tmp_path / "b"]
    asked = subprocess.run(command, capture_output=True, text=True)
    assert asked.returncode == 2 and "--secret-file mine=FILE" in asked.stderr
    again = subprocess.run([*command, "--secret-file", f"mine={tmp_path}/private/passphrase"])
    assert again.returncode == 0


def test_a_supplied_secret_is_in_no_kept_image_no_error_and_on_no_other_computer(
    supplying, tmp_path
):
    with pytest.raises(coldbench.InputError, match="images would hold the secret"):
        coldbench.run(supplying, "cold-boot", keep_images=True, out=tmp_path / "out")
    (sweep := tmp_path / "sweep.toml").write_text(f'defences = "{supplying}"')
    with pytest.raises(coldbench.InputError, match="never sent to another computer"):
        coldbench.matrix(sweep, scheduler="tcp://127.0.0.1:1")
    scenario = resolve(Scenario(defence=str(supplying), attack="dma")).scenario
    error = Censor(scenario).result(BootResult(error=f"it said\n{REAL.encode().hex()}")).error
    assert error == f"it said\n[{WITHHELD}]"
    assert REAL not in repr(scenario) + scenario.model_dump_json()

"""The matrix on a real Dask scheduler and two workers, on loopback."""

import json
import os
import shutil

import distributed
import pytest

import coldbench

DEFENCE = """
format = 1
files = [{ path = "/etc/note", source = "../parts/note" }]
commands.install = "grep travelled /etc/note"
claims = { state = "awake", protects = [] }
"""
SWEEP = """
defences = "mine/defence.toml"
attacks = "cold-boot"
states = "awake"
memory = "256M"
seeds = [1, 2]
"""
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard")


@pytest.fixture
def cluster(launch, tmp_path):
    """The scheduler's address, and two workers that each have a folder of their own."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 0}
    with distributed.LocalCluster(**options) as scheduler:
        workers = []
        for name in ("one", "two"):
            home = tmp_path / name
            home.mkdir()
            words = ("worker", scheduler.scheduler_address, *LOOPBACK, "--nthreads=1", "--no-nanny")
            workers.append(launch("dask", *words, cwd=home, env=os.environ | {"TMPDIR": str(home)}))
        scheduler.wait_for_workers(2, timeout=120)
        yield scheduler.scheduler_address, workers


@pytest.mark.guest
def test_files_travel_both_ways_and_a_killed_worker_costs_one_run(
    cluster, launch, emulator_below, tmp_path
):
    address, workers = cluster
    client = tmp_path / "client"
    files = {"sweep.toml": SWEEP, "mine/defence.toml": DEFENCE, "parts/note": "travelled"}
    for name, text in files.items():
        (client / name).parent.mkdir(parents=True, exist_ok=True)
        (client / name).write_text(text)

    words = ("matrix", "sweep.toml", "--scheduler", address, "--out", "out", "--json")
    matrix = launch("coldbench", *words, cwd=client)
    for worker in workers:
        assert str(client) not in " ".join(emulator_below(worker).cmdline())
    workers[0].kill()
    broken, whole = json.loads(matrix.communicate()[0])["runs"]
    assert (matrix.returncode, broken["status"], whole["status"]) == (3, "invalid", "expected")
    assert "died or was cut off" in broken["reasons"][0]

    folder = client / "out" / whole["directory"]
    boot = coldbench.load_run(folder).boot("defended")
    assert (folder / boot.directory / boot.screenshot).is_file()
    assert not list((tmp_path / "two").rglob("*.raw"))
    shutil.rmtree(client / "parts")
    assert coldbench.replay(folder, out=tmp_path / "again").same_verdicts

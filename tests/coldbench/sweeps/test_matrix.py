"""The matrix on toy machines: sharing, resuming, the pool's limits and the summaries."""

import csv
import fcntl
import itertools
import json
import stat
import threading
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import coldbench
from coldbench.emu.cache import files_under
from coldbench.records.boot import BootResult
from coldbench.runner import inputs, pool, versions, worker
from coldbench.runner.plan import Boot
from coldbench.runner.worker import Job
from coldbench.scenario import Scenario
from coldbench.sweeps import matrix as matrices
from coldbench.sweeps.summary import Cell, Matrix, write_summary
from coldbench.sweeps.sweep import everything

SWEEP = """
defences = ["none", "toy"]
attacks = "cold-boot"
states = "asleep"
seeds = [1, 2]
[settings]
"""


def sweep(settings="", jobs=1):
    Path("sweep.toml").write_text(SWEEP + settings)
    return coldbench.matrix("sweep.toml", out="out", jobs=jobs)


def test_runs_share_their_controls(toys):
    result = sweep("toy.tags = [true, false]", jobs=4)
    assert [run.status for run in result.runs] == ["expected"] * 6
    assert [boot.scenario.defence for boot in toys].count("none") == 2
    assert len(toys) == len(set(toys)) == 2 + 4 * 2
    assert coldbench.replay(Path("out", result.runs[-1].directory)).same_verdicts


def test_a_runs_seconds_are_those_of_its_own_boots(toys, monkeypatch):
    ticks = itertools.count(1_000_000)
    monkeypatch.setattr(worker, "time", SimpleNamespace(time=lambda: next(ticks)))
    runs = [coldbench.load_run(Path("out", run.directory)) for run in sweep().runs]
    assert [run.seconds for run in runs] == [len(run.boots) for run in runs] == [1, 3, 1, 3]


def test_a_sweep_gives_each_secrets_rate_across_its_seeds(toys):
    rates = {(r.run, r.secret): r for r in sweep('fault = ["none", "fragment"]').rates}
    safe, leaky = (rates[f"toy cold-boot asleep fault={f}", "data"] for f in ("none", "fragment"))
    assert (safe.seeds, safe.seeds_leaked, leaky.rate) == (2, 0, 1)
    with Path("out/rates.csv").open(newline="") as file:
        row = next(row for row in csv.DictReader(file) if row["run"] == safe.run)
    assert float(row["rate_high"]) == pytest.approx(1 - 0.05**0.5, abs=1e-5)
    assert (
        "0.776393"
        in Path(coldbench.report("out").html)
        .with_name("report")
        .joinpath("rates-seeds.csv")
        .read_text()
    )


def test_seeds_that_are_given_replace_the_sweeps_own(toys):
    Path("sweep.toml").write_text(SWEEP)
    result = coldbench.matrix("sweep.toml", seeds=[7], out="out")
    assert [run.scenario.seed for run in result.runs] == [7, 7]
    with pytest.raises(coldbench.InputError, match="seeds"):
        coldbench.matrix(seeds=[-1])


def test_each_seed_gets_the_whole_default_matrix():
    usual = [plan.scenario for plan in everything().plans]
    seeded = [plan.scenario for plan in everything([5, 6]).plans]
    for seed in (5, 6):
        assert [s.model_copy(update={"seed": 1}) for s in seeded if s.seed == seed] == usual


def test_a_replay_takes_a_whole_matrix_and_shares_its_controls(toys):
    first = sweep()
    toys.clear()
    again = coldbench.replay("out", out="again")
    assert (again.status, again.same_verdicts, len(again.runs), len(toys)) == (
        "expected",
        True,
        4,
        6,
    )
    file = Path("out", first.runs[-1].directory, "run.json")
    file.write_text(file.read_text().replace('"verdict": "protected"', '"verdict": "leaked"', 1))
    changed = coldbench.replay("out/matrix.json")
    assert (changed.exit_status, [run.reasons for run in changed.runs if run.reasons]) == (
        1,
        [["data: recorded as leaked, now protected"]],
    )


def test_an_interrupted_matrix_keeps_what_it_finished_and_resumes(toys, monkeypatch):
    conclude = matrices.conclude

    def interrupt_at_the_second_seed(plan, *rest):
        if plan.scenario.seed == 2:
            raise KeyboardInterrupt
        return conclude(plan, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(matrices, "conclude", interrupt_at_the_second_seed)
        sweep()
    stored = json.loads(Path("out/matrix.json").read_text())
    assert [run["status"] for run in stored["runs"]] == ["expected"] * 2 + ["invalid"] * 2
    assert sweep().status == "expected"
    assert len(toys) == len(set(toys)) == 6


def test_a_broken_run_costs_no_other_and_only_it_is_tried_again(toys):
    result = sweep('fault = ["none", "empty-image", "loses-data"]')
    assert [run.status for run in result.runs[:4]] == ["expected"] * 2 + ["invalid", "unexpected"]
    assert result.exit_status == 3
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["8", "2", "2"]
    assert len({(case.get("classname"), case.get("name")) for case in suite}) == 8
    assert "the ram image is empty" in suite.find("testcase/error").get("message")

    toys.clear()
    sweep('fault = ["none", "empty-image", "loses-data"]')
    assert {boot.scenario.settings.get("fault") for boot in toys} == {"empty-image"}


def test_records_that_a_crash_cut_short_are_made_again(toys):
    first = sweep().runs[0]
    Path("out", first.directory, "run.json").write_text("")
    for outcome in Path("out/boots").glob("*/result.json"):
        outcome.write_text("{")
    toys.clear()
    assert sweep().status == "expected"
    assert [boot.scenario for boot in toys] == [first.scenario]


def test_the_copy_of_a_read_only_defence_can_be_made_again(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('format = 1\nclaims = { state = "asleep", protects = "file-data" }\n')
    file.chmod(0o444)
    inputs.copied(Scenario(defence=str(file), attack="dma"), tmp_path)
    assert (tmp_path / "defence/mine.toml").stat().st_mode & stat.S_IWUSR


def test_results_of_other_code_are_not_reused(toys, monkeypatch):
    sweep()
    monkeypatch.setattr(versions, "_sources", lambda: "changed")
    sweep()
    assert len(toys) == 12


def test_every_file_that_a_run_is_built_from_counts_as_its_code():
    root = Path(__file__).resolve().parents[3]
    folders = ("analysis", "attacks", "emu", "firmware", "payload")
    files = {file for folder in folders for file in files_under(root / folder)}
    left_out = files - {file.resolve() for file in versions.source_files()}
    assert {file.suffix for file in left_out} <= {".md", ".txt", ".so"}
    assert len(files) > len(left_out)


def test_a_change_to_either_of_two_defences_of_one_name_is_seen(tmp_path):
    text = 'format = 1\nclaims = { state = "asleep", protects = "file-data" }\n'
    files = [tmp_path / folder / "defence.toml" for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        file.write_text(text)
    stack = Scenario(defence="+".join(map(str, files)), attack="dma")
    for file in files:
        before = versions.input_versions(stack)
        file.write_text(text.replace("file-data", "app-data"))
        assert versions.input_versions(stack) != before


def test_a_matrix_takes_no_folder_that_is_in_use_or_not_a_matrixs(toys):
    sweep()
    with Path("out/.matrix").open() as lock, pytest.raises(coldbench.InputError, match="running"):
        fcntl.flock(lock, fcntl.LOCK_EX)
        sweep()
    with pytest.raises(coldbench.InputError, match="is not empty"):
        coldbench.matrix("sweep.toml", out=".")


def test_the_csv_has_a_row_for_each_claim(toys):
    sweep()
    with Path("out/matrix.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["name"] == "data"]
    found = [(r["defence"], r["seed"], r["result"], r["control_longest_match"]) for r in rows]
    assert found[:2] == [("none", "1", "leaked", "32"), ("toy", "1", "protected", "32")]
    assert len(found) == 4


def test_users_text_stays_text_in_csv_and_xml(tmp_path):
    scenario = Scenario(defence='=A1,"<b>&', attack="dma", settings={"temperature": -50.0})
    cell = Cell.unfinished(scenario, "here").model_copy(update={"reasons": ["@x\x1b[2J\n]]>"]})
    write_summary(Matrix.of([cell], []), tmp_path)
    with (tmp_path / "matrix.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["defence"], row["set:temperature"]) == ("'=A1,\"<b>&", "-50.0")
    assert row["reasons"] == "'@x\\x1b[2J\n]]>"
    case = ElementTree.parse(tmp_path / "junit.xml").find("testsuite/testcase")
    assert (case.get("classname"), case[0].get("message")) == ('=A1,"<b>&', "@x\\x1b[2J\n]]>")


@pytest.mark.parametrize(("slots", "room_for", "at_once"), [(3, 9, 3), (9, 2, 2), (9, 0, 1)])
def test_as_many_boots_run_at_once_as_cores_and_memory_allow(slots, room_for, at_once):
    together, busy = threading.Barrier(at_once, timeout=60), []

    def run(job, report, cancelled):
        together.wait()
        busy.append(host.busy)
        together.wait()
        return BootResult()

    job = Job(boot=Boot(scenario=Scenario(defence="none", attack="dma")), directory=Path())
    host = pool.Host(run, slots, room_for * (job.boot.scenario.memory + pool.OVERHEAD))
    assert len(list(pool.run_jobs(dict.fromkeys("abcdef", job), [host]))) == 6
    assert max(busy) == at_once

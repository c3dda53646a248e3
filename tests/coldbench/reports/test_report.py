"""Reports on a recorded run and on toy matrices: contents, gaps, changes and hostile text."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer

import coldbench
from coldbench import bench, reports
from coldbench.cli import main
from coldbench.reports import claims, sections
from coldbench.reports.entries import Entry
from coldbench.runner import run as running
from coldbench.runner.plan import resolve
from coldbench.sweeps import matrix as matrices

RECORD = Path(__file__).parents[1] / "format-1/run.json"
SWEEP = 'defences = ["none", "toy"]\nattacks = ["cold-boot", "flip"]\nstates = "asleep"\n'
HOSTILE = "=1+1<img src=x onerror=alert(1)><b id=injected>$\\x{{7*7}}$\x1b[2J'\"&"


def recorded(folder, change=lambda record: None):
    record = json.loads(RECORD.read_text())
    change(record)
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(record))
    return folder


def matrix(out, more=""):
    Path("sweep.toml").write_text(SWEEP + more)
    return coldbench.matrix("sweep.toml", out=out, jobs=1)


def benchmark(file, speed, spread=0.0, name="aes-128-ctr seal on 1 core", size=1 << 30, limit=30):
    ours = bench.Figure(speed, spread)
    row = bench.compare("seal", name, "GB/s", ours, ours, name, limit=limit, size=size, cores=1)
    bench.Result((row,)).save(file)
    return file


def command(monkeypatch, line):
    monkeypatch.setattr("sys.argv", shlex.split(line))
    monkeypatch.setattr("coldbench.progress.show", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


def table(file):
    with Path(file).open(newline="") as text:
        return list(csv.DictReader(text))


def test_a_report_has_the_records_figures_and_versions_and_no_secret(tmp_path):
    folder = recorded(tmp_path / "run")
    written, run = coldbench.report(folder), coldbench.load_run(folder)
    assert (written.html, written.status, written.missing) == (
        folder / "report.html",
        "expected",
        [],
    )
    lengths = {
        row["secret"]: int(row["longest_match"]) for row in table(folder / "report/matches.csv")
    }
    assert lengths == {secret.name: secret.longest_match for secret in run.secrets}
    (drawn,) = (table(file) for file in folder.glob("report/map-*.csv"))
    copies = {
        int(row["start"]) for row in drawn if (row["boot"], row["kind"]) == ("control", "copy")
    }
    assert copies == {p.address for found in run.boot("control").findings for p in found.places}

    text = "".join(file.read_text() for file in (written.html, *written.files))
    assert all(version in text for version in run.versions.values())
    assert not [secret.name for secret in run.secrets if secret.hex[:16] in text]
    assert str(tmp_path) not in text
    first = written.html.read_bytes()
    assert coldbench.report(folder).html.read_bytes() == first


def test_each_cells_commands_repeat_it(toys, monkeypatch, capsys):
    matrix("out", "seeds = 7\ncpus = 1\n[settings]\ntags = false")
    coldbench.report("out")
    monkeypatch.chdir("out")
    rows = table("report/runs.csv")
    assert len(rows) == 3
    for row in rows:
        scenario = coldbench.load_run(shlex.split(row["replay"])[-1]).scenario
        for line in (row["run"], row["replay"]):
            assert command(monkeypatch, f"{line} --json") == 0
            assert json.loads(capsys.readouterr().out)["scenario"] == scenario.model_dump()


def test_an_included_run_is_replayed_from_the_first_folder(tmp_path):
    results = reports.load(recorded(tmp_path / "first"), recorded(tmp_path / "other"))
    assert [entry.replay for entry in results.entries] == [
        "coldbench replay .",
        "coldbench replay ../other",
    ]


def test_the_commands_of_a_run_of_an_image_name_it(tmp_path):
    image = {"name": "mine.qcow2", "size": 1, "sha256": "0"}
    folder = recorded(tmp_path / "run", lambda r: r["scenario"].update(system="image", image=image))
    (entry,) = reports.load(folder).entries
    for line in (entry.command, entry.replay, entry.tracing(entry.run.secrets[1])):
        assert "--image mine.qcow2" in line and "--system" not in line


def test_the_replay_command_asks_for_a_secret_that_was_supplied(tmp_path):
    folder = recorded(tmp_path / "run", lambda record: record["secrets"][1].update(hex=None))
    assert reports.load(folder).entries[0].replay.endswith(" . --secret-file password=FILE")


def test_a_followed_runs_command_follows_with_the_same_routines(tmp_path, monkeypatch):
    asked = {"follow": True, "public": ["mac(out[32])"], "derived": ["disk-key=kdf(out[32])"]}
    folder = recorded(tmp_path / "run", lambda record: record["scenario"].update(asked))
    (entry,), made = reports.load(folder).entries, []

    def note(scenario, **_):
        made.append(scenario.model_dump(include=set(asked)))
        raise typer.Exit

    monkeypatch.setattr(running, "run_scenario", note)
    assert (command(monkeypatch, entry.command), made) == (0, [asked])
    assert entry.title.endswith("follow=true")


def test_the_command_that_traces_a_leak_has_only_the_defences_settings(tmp_path):
    (entry,) = reports.load(recorded(tmp_path / "run")).entries
    assert "decay" in entry.chosen
    words = shlex.split(entry.tracing(entry.run.secret("password")))
    assert words[:5] == ["coldbench", "trace", "luks-suspend", "--secret", "password"]
    assert "--set" not in words and "--machine" not in words


def test_the_grid_marks_a_broken_claim_and_gives_an_invalid_run_no_verdict(toys):
    matrix("out", '[settings]\nfault = ["fragment", "harmless-mutants"]')
    (grid,) = reports.grid(reports.load("out"))
    kept = {(row[3], row[5]): row[6] for row in grid.data.rows if row[1] == "cold-boot"}
    assert (kept["fault=fragment", "data"], kept["fault=fragment", "key"]) == (False, True)
    assert kept["fault=harmless-mutants", "data"] is None
    assert "1 of 2 leaked" in grid.svg and "proves nothing" in grid.svg


def test_a_partial_set_says_what_is_missing(toys):
    lost, damaged, _ = (Path("out", run.directory) for run in matrix("out").runs)
    shutil.rmtree(lost)
    (damaged / "run.json").write_text("{")
    Path("out/bench.json").write_text('{"rows": [{}]}')
    Path("out/cut-short").mkdir()
    Path("out/cut-short/.coldbench").touch()
    written = coldbench.report("out")
    assert (written.runs, written.status) == (3, "invalid")
    causes = ["none against cold-boot", "not a run record", "bench.json", "cut-short"]
    for cause, line in zip(causes, written.missing, strict=True):
        assert cause in line and cause in written.html.read_text()


def test_a_matrix_that_is_still_running_has_a_report(toys, monkeypatch):
    seen, judge = [], matrices.conclude

    def conclude(*arguments):
        seen.append(len(reports.load("out").missing))
        return judge(*arguments)

    monkeypatch.setattr(matrices, "conclude", conclude)
    matrix("out")
    assert seen == [3, 2, 1]
    Path("out/matrix.json").write_text("")
    results = reports.load("out")
    assert len(results.entries) == 3 and "matrix.json" in results.missing[0]


def test_a_comparison_pairs_runs_across_seeds_and_lists_what_changed(
    toys, toy_classes, monkeypatch
):
    matrix("old")
    assert reports.compare(reports.load("old"), reports.load("old")) == []
    monkeypatch.setattr(toy_classes["toy"], "version", "2")
    monkeypatch.setattr(toy_classes["victim"], "intact", lambda victim: False)
    matrix("new", "seeds = [2, 3]")
    written = coldbench.report("new", against="old")
    assert {(c.kind, c.name, c.before, c.now) for c in written.changes} == {
        ("verdict", "status", "expected", "unexpected"),
        ("verdict", "the owner gets the data back", "held", "failed"),
        ("scenario", "seed", "1", "2"),
        ("version", "toy", "1", "2"),
        ("run", "seed 3", None, "unexpected"),
    }
    assert len(table("new/report/changed-verdicts.csv")) == 2 * 3


@pytest.mark.parametrize(
    ("speed", "spread", "changed"), [(10.3, 0, False), (12, 0.5, False), (12, 0.1, True)]
)
def test_a_benchmark_has_changed_only_beyond_its_noise(tmp_path, speed, spread, changed):
    old = reports.load(benchmark(tmp_path / "old.json", 10))
    new = reports.load(benchmark(tmp_path / "new.json", speed, spread))
    assert bool(reports.compare(old, new)) == changed


@pytest.mark.parametrize(
    ("speed", "size", "standing"),
    [(4, 1 << 30, "reproduced"), (3, 1 << 30, "differs"), (40, 1 << 20, "not run")],
)
def test_a_papers_speed_is_judged_by_a_buffer_beyond_the_cache(tmp_path, speed, size, standing):
    results = reports.load(benchmark(tmp_path / "seal.json", speed, size=size))
    rows = [row for paper in reports.paper_tables(results) for row in paper.rows]
    assert [row[2] for row in rows if row[1].startswith("CTR on one core")] == [standing]


@pytest.mark.parametrize(
    ("limit", "standing"), [(10, "reproduced"), (30, "differs"), (None, "not run")]
)
def test_the_memorys_speed_is_reached_only_if_it_was_measured(tmp_path, limit, standing):
    results = reports.load(benchmark(tmp_path / "seal.json", 9, limit=limit))
    rows = [row for paper in reports.paper_tables(results) for row in paper.rows]
    assert [row[2] for row in rows if row[1].endswith("the memory's speed.")] == [standing]


@pytest.mark.parametrize(("size", "beyond_caches"), [(1 << 20, False), (1 << 30, True)])
def test_only_a_large_buffer_shows_the_memorys_limit(tmp_path, size, beyond_caches):
    (chart,) = reports.ciphers(reports.load(benchmark(tmp_path / "seal.json", 9, size=size)))
    assert ("The memory" in chart.svg) == beyond_caches


def test_an_invalid_run_does_not_stand_for_its_defence_in_the_maps(tmp_path):
    assert reports.memory_maps(reports.load(recorded(tmp_path / "valid")))
    invalid = recorded(tmp_path / "invalid", lambda record: record.update(status="invalid"))
    assert reports.memory_maps(reports.load(invalid)) == []


def test_the_delay_is_the_size_over_the_speed(tmp_path):
    (chart,) = reports.delay(reports.load(benchmark(tmp_path / "seal.json", 2**30 / 1e9)))
    assert [row[-1] for row in chart.data.rows] == pytest.approx([8, 16, 32, 64])
    assert "projected" in chart.svg


@pytest.mark.parametrize(
    ("fault", "standing"),
    [("none", "reproduced"), ("fragment", "differs"), ("harmless-mutants", "not run")],
)
def test_a_claim_follows_the_verdicts_of_valid_runs_with_its_settings(toys, fault, standing):
    coldbench.run("toy", "cold-boot", settings={"fault": fault}, out="out")
    results, scenario = reports.load("out"), ("toy", "cold-boot", "asleep")
    judge = claims.verdicts(*scenario, settings={"fault": fault}, protected=["data"])
    assert judge(results).standing == standing
    by_default = claims.verdicts(*scenario, protected=["data"])(results).standing
    assert by_default == ("reproduced" if fault == "none" else "not run")


def test_every_command_that_a_paper_names_exists(monkeypatch):
    asked = []

    def plan_only(scenario, **_):
        asked.append(resolve(scenario))
        raise typer.Exit

    monkeypatch.setattr(running, "run_scenario", plan_only)
    rows = [row for paper in reports.paper_tables(reports.Results()) for row in paper.rows]
    tests = "".join(file.read_text() for file in Path(__file__).parents[2].rglob("test_*.py"))
    for line in {row[3] for row in rows if row[2] in ("not run", "left to a test")}:
        _, verb, name, *_ = shlex.split(line)
        if verb == "run":
            assert command(monkeypatch, line) == 0, line
        else:
            assert name in (bench.topics() if verb == "bench" else tests), line
    assert len(asked) > 10


def test_the_papers_command_plans_all_that_any_claim_needs(monkeypatch, capsys):
    planned = coldbench.papers(dry_run=True).needs
    assert set(planned.topics) == {"seal", "tresor", "hypercrypt", "bear", "vbe"}
    # A stand-in record for each planned run must be the one that some claim asks for.
    record = coldbench.load_run(RECORD)
    entries = [Entry(s, record, Path(), Path(), ".") for s in planned.scenarios]
    asked, runs = [], reports.Results.runs
    monkeypatch.setattr(reports.Results, "runs", lambda *a: asked.append(runs(*a)) or [])
    reports.paper_tables(reports.Results(entries))
    assert len(asked) >= len(entries) > 20 and all(asked)
    assert command(monkeypatch, "coldbench papers none") == 2
    assert "hypnoguard" in capsys.readouterr().err


def test_the_papers_command_runs_what_is_lacking_once_and_leaves_no_claim_not_run(
    toys, monkeypatch, capsys
):
    def claim(**settings):
        judge = claims.verdicts("toy", "cold-boot", settings=settings, protected=["data"])
        return claims.Claim("Section 1", "The data is safe.", judge)

    fast = claims.Claim("Table 1", "Fast.", claims.measured("seal", ".*", lambda r: r.ours > 1, ""))
    paper = claims.Paper("Toy", "", [claim(), claim(tags=False), claim(fault="fragment"), fast])
    monkeypatch.setattr(sections, "papers", lambda: {"toy": paper})
    row = bench.compare("seal", "a row", "GB/s", bench.Figure(2, 0), None, None)
    topics = []
    monkeypatch.setattr(bench, "run", lambda topic: topics.append(topic) or bench.Result((row,)))
    matrix("out")
    for _ in range(2):
        toys.clear()
        assert command(monkeypatch, "coldbench papers --out out") == 1
        assert "Toy: reproduced 3, differs 1." in capsys.readouterr().out
        assert (topics, len(reports.load("out").entries)) == (["seal"], 3 + 2)
    assert toys == []
    assert [row["Standing"] for row in table("out/report/paper-toy.csv")].count("differs") == 1


def test_hostile_text_stays_text_in_the_page_the_charts_and_the_csv(tmp_path, in_browser):
    def poison(record):
        record["scenario"] |= {"defence": HOSTILE, "settings": {HOSTILE: HOSTILE}}
        record |= {key: [HOSTILE] for key in ("notes", "reasons", "emulated")}
        record |= {"status": "unexpected", "versions": {HOSTILE: HOSTILE}, "started": HOSTILE}
        record |= dict.fromkeys(("defence_summary", "attack_summary", "reach"), HOSTILE)
        record["boots"][0] |= {"flaw": f"`{HOSTILE}`", "unencrypted": [[HOSTILE, 0, 4096]]}
        place = {"address": 0, "length": 8, "bits": 64, "writer": [HOSTILE]}
        record["secrets"][0]["places"] = [place | dict.fromkeys(("form", "holder"), HOSTILE)]
        for named in (record["secrets"], record["checks"], record["boots"][0]["findings"]):
            named[0]["name"] = HOSTILE

    folder = recorded(tmp_path / "set" / HOSTILE, poison).parent
    benchmark(folder / "seal.json", 1, name=HOSTILE)
    written = coldbench.report(folder, against=recorded(tmp_path / "plain"))
    with in_browser(written.html) as page:
        assert page.locator("script, #injected, [onerror]").count() == 0
        assert HOSTILE.replace("\x1b", "\\x1b") in page.inner_text("main")
    assert all(file.parent == folder / "report" for file in written.files)
    drawings = [ElementTree.parse(file) for file in written.files if file.suffix == ".svg"]
    assert any("=1+1<img" in "".join(svg.getroot().itertext()) for svg in drawings)
    assert not any(svg.findall(".//{*}b") for svg in drawings)
    sheets = [table(file) for file in written.files if file.suffix == ".csv"]
    cells = [cell for sheet in sheets for row in sheet for cell in row.values()]
    assert any(c.startswith("'=1+1") for c in cells) and not any(c.startswith("=") for c in cells)
    assert not re.search(r"(?<!\\)[<\[`$]", (folder / "report/summary.md").read_text())
    assert HOSTILE in shlex.split(reports.load(folder).entries[0].command)


@pytest.mark.parametrize(("place", "shown"), [("inside.png", True), ("../outside.png", False)])
def test_a_record_cannot_pull_a_picture_from_outside_its_folder(tmp_path, place, shown):
    def point(record):
        record["boots"][0] |= {"directory": ".", "screenshot": place, "images": [], "decay": None}
        record |= {"boots": record["boots"][:1], "secrets": []}

    folder = recorded(tmp_path / "run", point)
    (folder / place).write_bytes(b"\x89PNG\r\n\x1a\n")
    assert ("data:image/png" in coldbench.report(folder).html.read_text()) == shown


def test_a_second_report_replaces_the_first_and_nobody_elses_files(tmp_path):
    benchmark(tmp_path / "seal.json", 1, name="some row")
    (tmp_path / "report").mkdir()
    (own := tmp_path / "report/own.svg").touch()
    with pytest.raises(coldbench.InputError, match="no report wrote"):
        coldbench.report(tmp_path)
    own.unlink()
    coldbench.report(tmp_path)
    (stale := tmp_path / "report/grid.svg").touch()
    coldbench.report(tmp_path)
    assert not stale.exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nowhere", "no such file"),
        ("empty", "no run, matrix"),
        ("later", "has format 2"),
        ("run/run.json", "is a file"),
        ("run --against empty", "no run, matrix"),
        ("run --out run/run.json", "cannot write"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    recorded(Path("run"))
    recorded(Path("later"), lambda record: record.update(format=2))
    assert command(monkeypatch, f"coldbench report {words}") == 2
    assert cause in capsys.readouterr().err


@pytest.mark.long
def test_a_report_of_two_hundred_runs_is_under_10_mb(tmp_path):
    for number in range(200):
        recorded(tmp_path / str(number), lambda r, n=number: r["scenario"].update(defence=f"d{n}"))
    assert coldbench.report(tmp_path).html.stat().st_size < 10e6

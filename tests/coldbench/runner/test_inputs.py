"""A user's defence files are copied once; a received folder can neither read nor write outside."""

import json
import shutil
from pathlib import Path

import pytest

import coldbench
from coldbench.defences.lookup import find_defences
from coldbench.emu.guest import build_module
from coldbench.errors import InputError
from coldbench.records.boot import BootResult
from coldbench.runner import worker
from coldbench.runner.plan import Boot
from coldbench.runner.worker import Job
from coldbench.scenario import Scenario

RECORD = Path(__file__).parents[1] / "format-1/run.json"
CLAIM = 'format = 1\nclaims = { state = "asleep", protects = "file-data" }\n'
WITH_NOTE = CLAIM + 'files = { path = "/note", source = "note" }\n'
SWEEP = 'defences = "mine.toml"\nattacks = "cold-boot"\nstates = "asleep"\nseeds = [1, 2]\n'
MODULE = '#include <linux/module.h>\nMODULE_LICENSE("GPL");\n'


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text(WITH_NOTE)
    Path("note").write_text("as it began")
    Path("sweep.toml").write_text(SWEEP)
    Path("private").write_text("not for others")
    return tmp_path


@pytest.mark.parametrize("command", ["run", "matrix"])
def test_an_edit_during_the_work_reaches_no_boot_and_no_record(here, monkeypatch, command):
    read = []

    def edit_and_boot(job, report, cancelled):
        Path("note").write_text("edited")
        for driver in find_defences(job.boot.scenario.defence).values():
            read.extend(file.read_text() for file in driver.files[1:])
        return BootResult(error="no emulator")

    monkeypatch.setattr(worker, "_supervise", edit_and_boot)
    if command == "run":
        coldbench.run("mine.toml", "cold-boot", out="out")
    else:
        coldbench.matrix("sweep.toml", out="out")
    assert set(read) == {file.read_text() for file in here.glob("out/**/note")} == {"as it began"}
    Path("note").write_text("as it began")
    recorded = {coldbench.load_run(f).versions["defence mine.toml"] for f in here.rglob("run.json")}
    boot = Boot(scenario=Scenario(defence="mine.toml", attack="cold-boot"))
    assert recorded == {Job.of(boot, here).versions["defence mine.toml"]}


def test_a_worker_refuses_inputs_that_are_not_those_of_the_record(here):
    job = Job.of(Boot(scenario=Scenario(defence="mine.toml", attack="dma")), here / "boot")
    Path("note").write_text("edited")
    result = worker.run_job(job, print, worker.threading.Event())
    assert result.error == "starting: the defence mine.toml is not as it was when the run began"
    assert (here / "boot/worker.log").read_text() == ""


def receive(defence, **files):
    record = json.loads(RECORD.read_text())
    record["scenario"] |= {"defence": defence, "settings": {}, "memory": 256 << 20, "cpus": 1}
    Path("sent/defence").mkdir(parents=True)
    Path("sent/run.json").write_text(json.dumps(record))
    for name, content in files.items():
        file = Path("sent/defence", name.replace("_", "."))
        file.parent.mkdir(exist_ok=True)
        file.symlink_to(content) if isinstance(content, Path) else file.write_text(content)


@pytest.mark.parametrize(
    "sent",
    [
        lambda here: receive("../mine.toml"),
        lambda here: receive(f"{here}/mine.toml"),
        lambda here: receive("defence/a.toml", a_toml=here / "mine.toml"),
        lambda here: receive("defence/a.toml", a_toml=WITH_NOTE, note=here / "private"),
        lambda here: receive("defence/a.toml", a_toml=WITH_NOTE.replace('"note', '"../../private')),
        lambda here: receive(
            "defence/a.toml",
            a_toml=CLAIM + 'modules = { source = "m.c" }',
            m_c='#include "m.h"',
            m_h=here / "private",
        ),
    ],
)
def test_a_replay_refuses_a_defence_that_reaches_outside_its_folder(here, sent):
    sent(here)
    with pytest.raises(InputError, match="a replay reads only its own folder"):
        coldbench.replay("sent", out="out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "line",
    [
        '#include "PATH"',
        '#include "../../../../../../../../../../..PATH"',
        "#define NAME <PATH>\n#include NAME",
        r'asm(".section .rodata; .inc" "bin \"PATH\"; .previous");',
        r'asm(".include \"PATH\"");',
    ],
)
def test_the_compiler_reads_no_file_outside_a_modules_sources(here, line):
    Path("private").write_text("/* valid in C and in assembly */\n")
    Path("sent").mkdir()
    Path("sent/m.c").write_text(MODULE + line.replace("PATH", f"{here}/private") + "\n")
    with pytest.raises(InputError, match=r"includes .*private, which is neither among its sources"):
        build_module(Path("sent/m.c"))


@pytest.mark.guest
def test_a_replay_whose_module_reaches_outside_exits_with_2(here, launch):
    source = MODULE + f'asm(".incbin \\"{here}/private\\"");\n'
    receive("defence/a.toml", a_toml=CLAIM + 'modules = { source = "m.c" }', m_c=source)
    assert launch("coldbench", "replay", "sent", "--out", "out").wait() == 2
    files = [file for file in Path("out").rglob("*") if file.is_file()]
    assert files and not [file for file in files if b"not for others" in file.read_bytes()]


def test_a_module_builds_with_the_header_beside_it_and_a_run_carries_both(here):
    Path("m.c").write_text(MODULE + '#include "m.h"\nMODULE_DESCRIPTION(WORDS);\n')
    Path("m.h").write_text('#define WORDS "from the header"\n')
    Path("mine.toml").write_text(CLAIM + 'modules = { source = "m.c" }')
    assert b"from the header" in build_module(Path("m.c")).read_bytes()
    assert [file.name for file in find_defences("mine.toml")["mine.toml"].files[1:]] == [
        "m.c",
        "m.h",
    ]


@pytest.mark.parametrize(
    "link",
    [".matrix", ".matrix.json.part", "matrix.csv", "runs", "boots", ".inputs", "runs/*", "boots/*",
     "runs/*/.run.json.part", "boots/*/worker.log", "report", "report/.report", "report.html",
     ".report.html.part", "report/.grid.svg.part"],
)  # fmt: skip
def test_nothing_is_written_through_a_link_in_a_received_folder(toys, link):
    Path("sweep.toml").write_text('defences = "none"\nattacks = "cold-boot"\nstates = "awake"')
    coldbench.matrix("sweep.toml", out="out")
    command = (
        coldbench.report
        if "report" in link
        else lambda out: coldbench.matrix("sweep.toml", out=out)
    )
    if "report" in link:
        Path("out/report").mkdir()
        Path("out/report/.report").touch()
    else:
        for record in [*Path("out").rglob("run.json"), *Path("out").rglob("result.json")]:
            record.unlink()
    parent, star, rest = link.partition("*")
    place = Path(f"{next(Path('out', parent).iterdir())}{rest}") if star else Path("out", link)
    outside = Path("outside").resolve()
    outside.mkdir()
    (outside / "file").write_text("untouched")
    is_folder = place.is_dir() or link == ".inputs"
    shutil.rmtree(place, ignore_errors=True)
    place.unlink(missing_ok=True)
    place.symlink_to(outside if is_folder else outside / "file")
    try:
        command("out")
    except InputError as error:
        assert "is a link" in str(error)
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"file": "untouched"}


def test_a_path_that_climbs_and_comes_back_names_no_host_file_from_the_copy(here, monkeypatch):
    Path("a/b").mkdir(parents=True)
    Path("a/b/note").write_text("not for others")
    receive("a/b/a.toml")
    Path("sent/a/b").mkdir(parents=True)
    Path("sent/a/b/a.toml").write_text(WITH_NOTE.replace('"note', '"../../a/b/note'))
    Path("sent/a/b/note").write_text("as sent")
    read = set()

    def boot(job, report, cancelled):
        for driver in find_defences(job.boot.scenario.defence).values():
            read.update((file, file.read_text()) for file in driver.files[1:])
        return BootResult(error="no emulator")

    monkeypatch.setattr(worker, "_supervise", boot)
    coldbench.replay("sent", out="out")
    assert read == {(here / "out/defence/a/b/note", "as sent")}


def test_a_matrix_writes_nothing_into_a_folder_that_it_cannot_empty(toys, monkeypatch):
    Path("sweep.toml").write_text('defences = "none"\nattacks = "cold-boot"\nstates = "awake"')
    coldbench.matrix("sweep.toml", out="out")
    (boot,) = Path("out/boots").iterdir()
    shutil.rmtree("out/runs")
    (boot / "result.json").unlink()
    Path("private").write_text("untouched")
    (boot / "ram.raw").symlink_to(Path("private").resolve())
    # This is all that it does to a read-only folder, for any user but root.
    monkeypatch.setattr(shutil, "rmtree", lambda folder, ignore_errors: None)
    with pytest.raises(InputError, match="cannot remove"):
        coldbench.matrix("sweep.toml", out="out")
    assert Path("private").read_text() == "untouched"

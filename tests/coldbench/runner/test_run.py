"""`coldbench run`, `replay`, `matrix` and `list` as a user meets them, on real guests."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

import coldbench
from coldbench.secrets import STANDARD

COLDBENCH = Path(sys.executable).with_name("coldbench")
SMALL = ("none", "cold-boot", "--memory", "256 MiB")
MIB = 1 << 20


def cli(*words, cwd):
    return subprocess.run([COLDBENCH, *words], cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def start(launch, emulator_below):
    """Start a command, and return it with its first emulator."""

    def start(*words):
        process = launch("coldbench", *words)
        return process, emulator_below(process)

    return start


def alive(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while (left := [p for p in processes if runs(p)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    done = cli("run", *SMALL, "--keep-images", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    (directory,) = (folder / "runs").iterdir()
    return done, directory


@pytest.mark.guest
def test_the_user_sees_progress_and_then_a_row_for_each_secret(first):
    done, directory = first
    assert directory.name in done.stderr
    assert done.stderr.index("defended: capturing") < done.stderr.index("defended: searching")
    rows = {row[0]: row[1:] for row in map(str.split, done.stdout.splitlines()[::-1]) if row}
    assert rows["app-data"][:2] == ["64", "64"]
    assert rows["app-data"][2] == "4"
    assert all(rows[name][3:5] == ["leaked", "leaked"] for name in STANDARD)
    assert rows["Status:"] == ["expected"]
    assert "All 5 secrets leaked. That is as expected." in done.stdout
    assert (directory / "defended/worker.log").read_text() == ""


@pytest.mark.guest
def test_the_record_says_where_each_leak_lies_in_the_kept_image(first):
    directory = first[1]
    run = coldbench.load_run(directory)
    secret, boot = run.secret("file-data"), run.boot("defended")
    with (directory / run.images[0]).open("rb") as image:
        image.seek(secret.places[0].address)
        assert image.read(64).hex() == secret.hex
    assert run.bytes_scanned == sum((directory / name).stat().st_size for name in run.images)
    assert run.bytes_scanned > 256 * MIB, "video memory is searched too"
    assert run.secret("disk-key").hex[:64] in [key.hex for key in boot.images[0].keys]
    assert len(boot.images[0].entropy) == 256
    assert (directory / boot.directory / boot.screenshot).read_bytes().startswith(b"\x89PNG")


@pytest.mark.guest
def test_a_replay_elsewhere_needs_only_the_record(first, tmp_path):
    (tmp_path / "sent.json").write_bytes((first[1] / "run.json").read_bytes())
    done = cli("replay", "sent.json", "--json", cwd=tmp_path)
    again = json.loads(done.stdout)
    assert (done.returncode, again["same_verdicts"]) == (0, True)
    assert again["secrets"][0]["hex"] == coldbench.load_run(first[1]).secrets[0].hex


@pytest.mark.guest
@pytest.mark.long
def test_ten_replays_on_busy_cores_give_the_same_verdicts(first, tmp_path):
    with ExitStack() as stack:
        for _ in range(2):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            stack.callback(spinner.kill)
        replays = [coldbench.replay(first[1], out=tmp_path / str(n)) for n in range(10)]
    assert [(each.status, each.same_verdicts) for each in replays] == [("expected", True)] * 10


@pytest.mark.guest
@pytest.mark.long
@pytest.mark.parametrize("attack", ["cold-boot", "dma"])
def test_the_harness_needs_under_300_mib_for_a_6_gib_guest(start, attack):
    process, emulator = start("run", "none", attack, "--memory", "6G", "--json")
    peaks = dict.fromkeys([process.pid, emulator.ppid()], 0)
    while process.poll() is None:
        for pid in peaks:
            with suppress(OSError, IndexError):
                peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1]
                peaks[pid] = int(peak.split()[0]) << 10
        with suppress(subprocess.TimeoutExpired):
            output = process.communicate(timeout=0.05)[0]
    run = json.loads(output)
    assert run["status"] == "expected"
    assert max(place["address"] for s in run["secrets"] for place in s["places"]) > 4 << 30
    print("peaks in MiB, of the command and its worker:", [n // MIB for n in peaks.values()])
    assert 0 < sum(peaks.values()) < 300 * MIB


@pytest.mark.guest
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_or_a_crash_leaves_no_process_behind(start, stop):
    process, _ = start("run", *SMALL)
    children = process.children(recursive=True)
    process.send_signal(stop)
    assert process.wait() not in (0, 1)
    assert alive(children) == []


@pytest.mark.guest
def test_a_killed_emulator_makes_the_run_invalid_and_says_so(start):
    process, emulator = start("run", *SMALL, "--json")
    emulator.kill()
    run = json.loads(process.communicate()[0])
    assert (process.returncode, run["status"]) == (3, "invalid")
    assert "SIGKILL" in run["reasons"][0]
    assert {secret["verdict"] for secret in run["secrets"]} == {None}


@pytest.mark.guest
def test_a_killed_worker_costs_a_matrix_one_run(start, tmp_path):
    sweep = 'defences="none"\nattacks="cold-boot"\nstates="awake"\nmemory="256M"\nseeds=[1, 2]'
    (tmp_path / "sweep.toml").write_text(sweep)
    process, emulator = start("matrix", "sweep.toml", "--jobs", "1", "--out", "out", "--json")
    emulator.parent().kill()
    killed, other = json.loads(process.communicate()[0])["runs"]
    assert (process.returncode, killed["status"], other["status"]) == (3, "invalid", "expected")
    assert "the worker was killed by SIGKILL" in killed["reasons"][0]
    assert alive([emulator]) == []
    assert not list(tmp_path.rglob("*.img"))


def test_list_names_what_can_be_run_and_set(tmp_path):
    found = json.loads(cli("list", "--json", cwd=tmp_path).stdout)
    assert {"defence": "none", "attack": "dma", "state": "awake"} in found["pairs"]
    assert {"defence": "none", "attack": "bus-snoop", "state": "asleep"} not in found["pairs"]
    assert "ddr4-desktop, ddr4-laptop" in cli("list", cwd=tmp_path).stdout


def test_bad_input_exits_with_2_and_stays_text(tmp_path):
    done = cli("run", "[bold]\x1b[2J", "cold-boot", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "unknown defence '[bold]\\x1b[2J'" in done.stderr


def test_importing_the_package_loads_no_machinery():
    script = "import sys, coldbench; print([m for m in sys.modules if 'coldbench.' in m])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    assert all(callable(getattr(coldbench, name)) for name in dir(coldbench))

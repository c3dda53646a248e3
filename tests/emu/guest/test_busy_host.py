"""A guest gets all of its timeout, however little of a core the host leaves it."""

import os
import sys
from contextlib import ExitStack

import psutil
import pytest

from coldbench.emu.countdown import Countdown
from coldbench.emu.guest import GuestSpec
from coldbench.emu.process import Child
from coldbench.errors import BrokenError

TIMEOUT = 0.5
SPIN = "while :; do :; done"
# Six threads that do not share Python's lock, since hashing lets go of it.
SPIN_IN_THREADS = """
import hashlib, threading
for _ in range(6):
    threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 2**31 - 1)).start()
"""
CORE = min(os.sched_getaffinity(0))


def on_the_core(command, folder):
    return Child("rival", ["taskset", "-c", str(CORE), *command], folder / "rival.log")


def cpu_seconds(pid):
    return sum(psutil.Process(pid).cpu_times()[:2])


@pytest.fixture(scope="module")
def starved(booted, tmp_path_factory):
    """A guest that spins, on a core that it shares with three rivals."""
    with booted(GuestSpec()) as guest, ExitStack() as rivals:
        guest.start(SPIN)
        guest.run("true")
        for thread in psutil.Process(guest.machine.emulator.pid).threads():
            os.sched_setaffinity(thread.id, {CORE})
        for _ in range(3):
            rivals.callback(on_the_core(["sh", "-c", SPIN], tmp_path_factory.mktemp("rival")).kill)
        yield guest


@pytest.mark.guest
@pytest.mark.parametrize(
    "wait",
    [
        lambda guest: guest.run("sleep 1000", timeout=TIMEOUT),
        lambda guest: guest.machine.expect("never", stage="waiting", timeout=TIMEOUT),
        lambda guest: guest.machine.wait_for_screen("never", stage="waiting", timeout=TIMEOUT),
    ],
    ids=["command", "console", "screen"],
)
def test_waiting_for_a_core_uses_up_no_timeout(starved, wait):
    before = cpu_seconds(starved.machine.emulator.pid)
    with pytest.raises(BrokenError, match="timed out"):
        wait(starved)
    assert cpu_seconds(starved.machine.emulator.pid) - before > TIMEOUT / 2


def test_the_time_runs_out_though_threads_wait_side_by_side(tmp_path):
    child = on_the_core([sys.executable, "-c", SPIN_IN_THREADS], tmp_path)
    try:
        while psutil.Process(child.pid).num_threads() < 7:
            assert child.status is None
            child.wait(0.01)
        countdown, before = Countdown(0.1, child.pid), cpu_seconds(child.pid)
        while left := countdown.left:
            assert cpu_seconds(child.pid) - before < 10
            child.wait(left)
    finally:
        child.kill()


def test_the_time_runs_out_after_the_process_has_ended(tmp_path):
    child = on_the_core(["sleep", "1000"], tmp_path)
    countdown = Countdown(0, child.pid)
    child.kill()
    assert countdown.over

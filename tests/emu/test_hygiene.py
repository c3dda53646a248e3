import ctypes
import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coldbench.emu.machine import MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

HARNESS = """
import sys
from pathlib import Path
from coldbench.emu.machine import MachineConfig
from coldbench.emu.qemu.machine import QemuMachine

with QemuMachine(MachineConfig(Path(sys.argv[1]), Path(sys.argv[2]))) as machine:
    print(machine.emulator.pid, machine.tpm.process.pid, flush=True)
    machine.expect("never", stage="waiting")
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_harness(puppet_image, tmp_path, ending):
    command = [sys.executable, "-c", HARNESS, puppet_image, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as harness:
        pids = map(int, harness.stdout.readline().split())
        children = [ctypes.CDLL(None).pidfd_open(pid, 0) for pid in pids]
        harness.send_signal(ending)
    assert len(children) == 2
    for child in children:
        assert select.select([child], [], [], 60)[0]
        os.close(child)
    assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < MIB


def test_a_timeout_leaves_each_cpus_registers(puppet_image, tmp_path):
    with pytest.raises(BrokenError), QemuMachine(MachineConfig(puppet_image, tmp_path)) as machine:
        machine.expect("never", stage="waiting", timeout=0.1)
    assert "CPU#1" in (tmp_path / "cpus.log").read_text()


def test_hung_guest_names_the_stage_and_the_log(boot):
    machine = boot()
    with pytest.raises(BrokenError, match=r"unlocking: timed out .*serial\.log"):
        machine.expect("never", stage="unlocking", timeout=0.1)
    with pytest.raises(BrokenError, match=r"sleep: timed out .*serial\.log"):
        machine.wait_for_sleep(timeout=0.1)
    assert "puppet ready" in machine.console.log.read_text()


def test_failure_that_comes_first_ends_a_wait(boot):
    machine = boot()
    machine.tell("c", 1)
    with pytest.raises(BrokenError, match="asking: the guest printed '="):
        machine.expect(r"\w{16}", stage="asking", failures=["="])


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("name", ["QEMU", "swtpm"])
def test_death_of_a_part_ends_a_wait_and_is_named(boot, name, ending):
    machine = boot()
    part = machine.emulator if name == "QEMU" else machine.tpm.process
    threading.Timer(0.05, os.kill, (part.pid, ending)).start()
    for attempt in (lambda: machine.expect("never", stage="waiting"), machine.nmi):
        with pytest.raises(BrokenError, match=f"{name} (was killed by SIGKILL|exited)"):
            attempt()


def test_failed_start_gives_the_cause_and_leaks_nothing(puppet_image, tmp_path):
    before, threads = set(Path("/proc/self/fd").iterdir()), set(threading.enumerate())
    config = MachineConfig(puppet_image, tmp_path, without_features=("no-such-thing",))
    machine = QemuMachine(config)
    with pytest.raises(BrokenError, match="no-such-thing"), machine:
        pass
    assert machine.tpm.process is None
    for thread in set(threading.enumerate()) - threads:  # The tap's threads close its sockets.
        thread.join(60)
        assert not thread.is_alive()
    assert set(Path("/proc/self/fd").iterdir()) <= before


def test_machines_start_side_by_side_and_outlive_their_threads(boot):
    names = [f"{n}, with a comma and a name too long for a socket {'x' * 100}" for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        machines = list(pool.map(boot, names))
    for number, machine in enumerate(machines):
        machine.ask("w", 8 * MIB, number)
    assert [machine.read(8 * MIB, 1)[0] for machine in machines] == [0, 1, 2]

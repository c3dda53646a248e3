"""The workloads of the paper's Table I, in encrypted pages and accesses.

An emulator's time says nothing of SME's, so this counts what the memory controller would see.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from coldbench.bench.base import Figure, Options, Result, Row, compare
from coldbench.defences.linux import LinuxVictim
from coldbench.defences.vbe import marking, power
from coldbench.emu.guest import MOUNT_POINT, Guest
from coldbench.emu.guest.planting import VOLUME_NAME
from coldbench.errors import BrokenError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario

_MEBIBYTES = 2
_SOURCE, _COPY = f"{MOUNT_POINT}/source", f"{MOUNT_POINT}/copy"
_PREPARE = f"dd if=/dev/urandom of={_SOURCE} bs=1M count={_MEBIBYTES} iflag=fullblock conv=fsync"
_FORGET = f"rm -f {_COPY} /tmp/copy; sync; echo 1 > /proc/sys/vm/drop_caches"
# This passphrase protects nothing.
_GPG = "gpg --batch --no-autostart --passphrase public --compress-algo none"
_COUNTS = {"pages": "pages/MiB", "accesses": "accesses/MiB"}
_FAILURE_COUNTS = {
    "power failure: pages lost": ("pages", "pages_lost"),
    "power failure: tasks removed": ("tasks", "tasks_removed"),
    "power failure: pages still encrypted": ("pages", "pages"),
}


def _hdparm(device: str) -> Callable[[Guest], float]:
    def read(guest: Guest) -> float:
        said = guest.run(f"/sbin/hdparm -t {device}").output
        if not (amount := re.search(r"reads: +(\d+) MB", said)):
            raise BrokenError(f"hdparm printed {said!r}")
        return int(amount[1])

    return read


def _marked(command: str) -> Callable[[Guest], float]:
    def run(guest: Guest) -> float:
        guest.run(f"{marking.SHELL} -c '{command}'")
        return _MEBIBYTES

    return run


_WORKLOADS = {
    "hdparm, plain disk": _hdparm("/dev/vda"),
    "hdparm, encrypted volume": _hdparm(f"/dev/mapper/{VOLUME_NAME}"),
    "dd": _marked(f"dd if={_SOURCE} of={_COPY} bs=64k conv=fsync"),
    "GnuPG": _marked(f"{_GPG} -o {_COPY} -c {_SOURCE}"),
}


@contextmanager
def _booted() -> Iterator[LinuxVictim]:
    settings = {"workload": "use-case"}
    fields = {"memory": "256M", "cpus": 1, "seed": 1, "settings": settings}
    plan = resolve(Scenario.model_validate({"defence": "vbe", "attack": "cold-boot", **fields}))
    with TemporaryDirectory(prefix="coldbench-") as folder, plan.start(Path(folder)) as victim:
        assert isinstance(victim, LinuxVictim)
        yield victim


def _totals(guest: Guest) -> tuple[int, int]:
    return marking.counts(guest)["pages_ever"], sum(guest.machine.encrypted_accesses())


def _sample(guest: Guest, workload: Callable[[Guest], float]) -> list[float]:
    guest.run(_FORGET)
    before = _totals(guest)
    mebibytes = workload(guest)
    return [(after - was) / mebibytes for after, was in zip(_totals(guest), before, strict=True)]


def _row(name: str, unit: str, samples: list[float]) -> Row:
    return compare("vbe", name, unit, Figure.of(samples), where="emulated", lower_is_better=True)


def _failure_rows(victim: LinuxVictim) -> Iterator[Row]:
    """What a power failure in the editor destroys. The workloads' page cache is not counted."""
    guest = victim.guest
    guest.run(_FORGET)
    power.fail(guest)
    guest.machine.wake()
    power.await_recovery(guest)
    power.check_recovery(guest)
    counts = marking.counts(guest)
    for name, (unit, counter) in _FAILURE_COUNTS.items():
        yield _row(name, unit, [counts[counter]])


def _units(workload: str) -> dict[str, str]:
    return {f"table 1: {workload}: encrypted {what}": unit for what, unit in _COUNTS.items()}


def measure(options: Options) -> Result:
    wanted = [name for name in _WORKLOADS if any(map(options.wants, _units(name)))]
    if not wanted and not any(map(options.wants, _FAILURE_COUNTS)):
        return Result(())  # A boot could mean building the kernel.
    rows: list[Row] = []
    with _booted() as victim:
        victim.guest.run(_PREPARE)
        for name in wanted:
            samples = [_sample(victim.guest, _WORKLOADS[name]) for _ in range(options.repeats)]
            for index, (row, unit) in enumerate(_units(name).items()):
                rows.append(_row(row, unit, [sample[index] for sample in samples]))
        rows += _failure_rows(victim)
    return Result(tuple(rows))

"""Following data: what it costs a guest and a single program, with and without marks."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from coldbench.bench.base import Figure, Options, Result, Row, compare, interleave
from coldbench.emu.follow.machine import MachineFollower
from coldbench.emu.follow.program import ProgramFollower
from coldbench.emu.guest import Guest, GuestFile, GuestSpec, prepare
from coldbench.emu.machine import Disk
from coldbench.emu.qemu.build import PROGRAM_BINARY, program_qemu
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError
from coldbench.sizes import MIB

_KEY = hashlib.sha256(b"a key to follow").digest()
_IDLE, _MARKED, _SHARE_OF_MEMCHECK = 1.04, 3.0, 0.5
_WORKS = {"sorting": ("sort", "200"), "a cipher": ("encrypt", "400")}
_READ_KEY = "dd if=/dev/vdb bs=4k count=1 iflag=direct status=none"
_GUEST_WORKS = {
    "a shell": f"{_READ_KEY} >/run/key; for n in $(seq 10); do "
    "gzip </bin/busybox | gunzip | head -c 200000 | sha256sum; ls -lR /sys/bus | sort | wc; done",
    **{name: f"{_READ_KEY} | /subject {' '.join(words)}" for name, words in _WORKS.items()},
}


def measure(options: Options) -> Result:
    missing: dict[str, str] = {}
    with TemporaryDirectory(prefix="coldbench-") as name:
        folder = Path(name)
        (folder / "key").write_bytes(_KEY.ljust(MIB, b"\0"))
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["gcc", "-O2", "-static", source, "-o", folder / "static"], check=True)
        subprocess.run(["gcc", "-O2", source, "-o", folder / "dynamic"], check=True)
        rows = (*_guest(options, folder), *_program(options, folder, missing))
    return Result(rows, missing)


def _rows(
    options: Options,
    names: dict[str, tuple[str, str, float]],
    trials: dict[str, Callable[[], float]],
) -> Iterator[Row]:
    """`names` gives each row's trial, its peer's, and the multiple of the peer that it may take."""
    names = {name: each for name, each in names.items() if options.wants(name)}
    needed = {key: trial for key, trial in trials.items() if any(key in n for n in names.values())}
    figures = {key: Figure.of(each) for key, each in interleave(needed, options.repeats).items()}
    for name, (ours, peer, factor) in names.items():
        yield compare(
            *("follow", name, "CPU s", figures[ours], figures.get(peer), peer),
            where="emulated",
            lower_is_better=True,
            target=figures[peer].median * factor if peer in figures else None,
        )


def _guest(options: Options, folder: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        guests: dict[str, tuple[Guest, MachineFollower]] = {}

        def trial(kind: str, command: str) -> float:
            if kind not in guests:
                guests[kind] = _boot(stack, kind, folder)
            guest, follower = guests[kind]
            start = _cpu_seconds(guest.machine.emulator.pid)
            guest.run(command)
            seconds = _cpu_seconds(guest.machine.emulator.pid) - start
            _check(follower.entered(), kind)
            return seconds

        for work, command in _GUEST_WORKS.items():
            names = {
                f"guest, nothing marked: {work}": ("idle", "QEMU alone", _IDLE),
                f"guest, with marks: {work}": ("marks", "QEMU alone", _MARKED),
            }
            kinds = ("QEMU alone", "idle", "marks")
            yield from _rows(options, names, {k: partial(trial, k, command) for k in kinds})


def _boot(stack: ExitStack, kind: str, folder: Path) -> tuple[Guest, MachineFollower]:
    spec = GuestSpec(files=(GuestFile("/subject", folder / "static", executable=True),))
    image = prepare(spec, None, folder / kind.replace(" ", "-"), memory=256 * MIB, cpus=1)
    config = replace(image.config, disks=(*image.config.disks, Disk(folder / "key", True)))
    follower = stack.enter_context(MachineFollower())
    machine = QemuMachine(config if kind == "QEMU alone" else follower.equip(config))
    guest = Guest(stack.enter_context(machine), image)
    guest.boot()
    follower.attach(machine)
    # With marks, each store is also compared with the key, as in `run --follow`.
    follower.know(_KEY if kind == "marks" else _KEY[::-1], 0, stored=kind == "marks")
    return guest, follower


def _cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def _check(entered: frozenset[int], kind: str) -> None:
    if bool(entered) != (kind == "marks"):
        raise BrokenError(f"a timed run ({kind}) {'marked' if entered else 'did not mark'} its key")


def _program(options: Options, folder: Path, missing: dict[str, str]) -> Iterator[Row]:
    def run(command: Sequence[str]) -> float:
        with (folder / "key").open() as key:
            process = subprocess.Popen(command, stdin=key, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise BrokenError(f"a timed program failed: {command[0]}")
        return usage.ru_utime + usage.ru_stime

    def followed(kind: str, command: Sequence[str]) -> float:
        with ProgramFollower() as follower:
            follower.know(_KEY if kind == "marks" else _KEY[::-1], 0)
            seconds = run(follower.command(command))
            _check(follower.entered(), kind)
        return seconds

    def alone(command: Sequence[str]) -> float:
        return run([str(program_qemu() / PROGRAM_BINARY), *command])

    for work, words in _WORKS.items():
        command = [str(folder / "dynamic"), *words]
        trials: dict[str, Callable[[], float]] = {
            "QEMU alone": partial(alone, command),
            **{kind: partial(followed, kind, command) for kind in ("idle", "marks")},
        }
        if shutil.which("valgrind"):
            trials["Memcheck"] = partial(run, ["valgrind", "--quiet", *command])
        else:
            missing["Memcheck"] = "it comes with valgrind"
        names = {
            f"program, nothing marked: {work}": ("idle", "QEMU alone", _IDLE),
            f"program, with marks: {work}": ("marks", "Memcheck", _SHARE_OF_MEMCHECK),
        }
        yield from _rows(options, names, trials)

"""Whole jobs as users start them, each in a new process: start-up, a run, growth, the matrix."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from coldbench.bench import inputs
from coldbench.bench.base import Options, Result, Row, compare
from coldbench.bench.process import COMMAND, FLAT, Command, Usage, usages
from coldbench.progress import stage
from coldbench.runner import pool
from coldbench.sizes import GIB, MIB, format_size

# Targets, in seconds but for the last.
_START_UP, _RUN, _INSTANTS, _MATRIX, _TENFOLD = 0.3, 5, 5, 200, 11

_SMALL, _LARGE = 256 * MIB, 6 * GIB
_SCRIPT = """import coldbench
assert coldbench.run("hypnoguard", "cold-boot", seed=1).status == "expected"
"""
_TEST = """from coldbench.testing import assert_protected
def test(coldbench_run):
    assert_protected(coldbench_run("hypnoguard", "cold-boot"))
"""
_row = partial(compare, "commands", lower_is_better=True)


def measure(options: Options) -> Result:
    with TemporaryDirectory(prefix="coldbench-") as folder:
        bench = _Bench(options, Path(folder))
        rows = (
            *bench.start_up(),
            *bench.runs(),
            *bench.instants(),
            *bench.whole_system(),
            *bench.guest_sizes(),
            *bench.guest_growth(),
            *bench.image_growth(),
            *bench.matrix(),
        )
    return Result(rows, bench.missing)


def _run(defence: str, memory: int = 512 * MIB, *options: str) -> Command:
    usual = ("cold-boot", "--seed=1", f"--memory={memory}")
    return Command((*COMMAND, "run", defence, *usual, *options))


def _with_memory(name: str) -> tuple[str, str]:
    return name, f"{name}, peak memory"


def _tenfold(
    name: str, used: Mapping[str, Usage], size: int, where: Literal["native", "emulated"]
) -> Iterator[Row]:
    small, large = used.values()
    row = partial(_row, peer_name=format_size(size), where=where, size=10 * size)
    time, memory = _with_memory(name)
    yield row(time, "s", large.seconds, small.seconds, target=_TENFOLD * small.seconds.median)
    yield row(memory, "MiB", large.memory, small.memory, target=FLAT * small.memory.median)


class _Bench:
    def __init__(self, options: Options, folder: Path) -> None:
        self.missing: dict[str, str] = {}
        self._options = options
        self._folder = folder

    def _time(self, commands: Mapping[str, Command], *, once: bool = False) -> dict[str, Usage]:
        if commands:
            stage(f"timing {'; '.join(commands)}{', once' * once}")
        return usages(commands, self._folder, 1 if once else self._options.repeats)

    def _wanted(self, commands: Mapping[str, Command]) -> dict[str, Command]:
        return {name: each for name, each in commands.items() if self._options.wants(name)}

    def _possible(self, name: str, disk: int, memory: int = 0) -> bool:
        """Whether to measure `name` and its memory. Notes a lack of room as the reason not to."""
        if not any(map(self._options.wants, _with_memory(name))):
            return False
        if reason := inputs.lacks_room(self._folder, disk):
            self.missing[name] = reason
        elif memory > pool.spare_memory():
            self.missing[name] = f"it needs {format_size(memory)} of free memory"
        return name not in self.missing

    def start_up(self) -> Iterator[Row]:
        commands = {f"start-up: {word}": Command((*COMMAND, word)) for word in ("--help", "list")}
        for name, used in self._time(self._wanted(commands)).items():
            yield _row(name, "s", used.seconds, target=_START_UP)

    def runs(self) -> Iterator[Row]:
        (self._folder / "test_run.py").write_text(_TEST)
        pytest = (sys.executable, "-m", "pytest", "--basetemp", "runs", "test_run.py")
        ways = {
            "one run: command line": _run("hypnoguard"),
            "one run: Python": Command((sys.executable, "-c", _SCRIPT)),
            "one run: pytest": Command(pytest),
        }
        for name, used in self._time(self._wanted(ways)).items():
            yield _row(name, "s", used.seconds, where="emulated", target=_RUN)

    def instants(self) -> Iterator[Row]:
        """What they add to a run, together with the owner's work."""
        single = "one instant, idle"
        for defence in ("none", "tresor"):
            if self._options.wants(name := f"100 instants: {defence}"):
                awake = partial(_run, defence, 512 * MIB, "--state=awake")
                ways = {name: awake(), single: awake("--set=instants=1", "--set=work=idle")}
                many, one = (used.seconds for used in self._time(ways).values())
                row = partial(_row, peer_name=single, where="emulated")
                yield row(name, "s", many, one, target=one.median + _INSTANTS)

    def whole_system(self) -> Iterator[Row]:
        """The first use builds Debian 13 and takes its snapshots, and is not timed."""
        options = ("--seed=1", "--system=debian-13", "--firmware=uefi")
        ways = {
            f"debian-13: {defence}": Command((*COMMAND, "run", defence, "cold-boot", *options))
            for defence in ("none", "hypnoguard")
        }
        self._time(self._wanted(ways), once=True)
        for name, used in self._time(self._wanted(ways)).items():
            yield _row(name, "s", used.seconds, where="emulated", target=40)

    def guest_sizes(self) -> Iterator[Row]:
        """`none` leaves most of RAM untouched. Hypnoguard and its mutant fill it, slowly."""
        for defence, size, full in (
            ("none", _SMALL, 0),
            ("none", _LARGE, 0),
            ("hypnoguard", _LARGE, 2),
        ):
            name, memory = _with_memory(f"guest of {format_size(size)}: {defence}")
            if self._possible(name, full * size + 2 * _SMALL, size if full else _SMALL):
                used = self._time({name: _run(defence, size)}, once=bool(full))[name]
                yield _row(name, "s", used.seconds, where="emulated", size=size)
                yield _row(memory, "MiB", used.memory, where="emulated", size=size)

    def guest_growth(self) -> Iterator[Row]:
        name, sizes = "tenfold: a run", (_SMALL, 10 * _SMALL)
        if self._possible(name, 2 * sum(sizes), sizes[1]):
            commands = {f"a run with {format_size(n)}": _run("hypnoguard", n) for n in sizes}
            yield from _tenfold(name, self._time(commands), _SMALL, "emulated")

    def image_growth(self) -> Iterator[Row]:
        name, size = "tenfold: a scan", max(self._options.size or _SMALL, inputs.PAGE)
        if self._possible(name, 11 * size):
            images = [
                inputs.ciphertext(self._folder / format_size(n), n) for n in (size, 10 * size)
            ]
            commands = {
                f"a scan of {image.name}": Command(
                    (*COMMAND, "scan", image.name), shows=inputs.KEY.hex()
                )
                for image in images
            }
            yield from _tenfold(name, self._time(commands), size, "native")
            for image in images:
                image.unlink()

    def matrix(self) -> Iterator[Row]:
        commands = {"the default matrix": Command((*COMMAND, "matrix"))}
        for name, used in self._time(self._wanted(commands), once=True).items():
            yield _row(name, "s", used.seconds, where="emulated", target=_MATRIX)

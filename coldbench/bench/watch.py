"""`watch`: a small program's answer, one look at a large process, and the cost between looks."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from coldbench.bench import inputs
from coldbench.bench.base import Figure, Options, Result, Row, compare, interleave, timed
from coldbench.bench.process import COMMAND, Command, usages
from coldbench.errors import BrokenError
from coldbench.forensics.watch.result import Watch
from coldbench.forensics.watch.run import watch
from coldbench.host import cores
from coldbench.sizes import GIB

_ANSWER, _LOOK, _SPIN = "a small program", "one look", "between looks"
_ANSWER_SECONDS, _SHARE_OF_GCORE, _SLOWDOWN = 0.3, 1 / 3, 1.05
_ROUNDS = 200_000_000
_ABSENT = "Mw4tqTgk0zR7cYxL2bVn8HsJ5dPfA9uE"


def measure(options: Options) -> Result:
    missing: dict[str, str] = {}
    with TemporaryDirectory(prefix="coldbench-") as folder:
        program = Path(folder, "subject")
        subprocess.run(["gcc", "-O2", Path(__file__).with_suffix(".c"), "-o", program], check=True)
        rows = (
            *_answer(options, program),
            *_look(options, program, missing),
            *_between_looks(options, program),
        )
    return Result(rows, missing)


def _answer(options: Options, program: Path) -> Iterator[Row]:
    if options.wants(_ANSWER):
        command = Command((*COMMAND, "watch", "--", str(program)), shows="WIPED")
        seconds = usages({0: command}, program.parent, options.repeats)[0].seconds
        yield compare("watch", _ANSWER, "s", seconds, lower_is_better=True, target=_ANSWER_SECONDS)


def _look(options: Options, program: Path, missing: dict[str, str]) -> Iterator[Row]:
    if not options.wants(_LOOK):
        return
    size = options.size or GIB
    command = [str(program), "hold", str(size)]

    def ours() -> float:
        result = _wiped(watch(command, at="output:full", once=True))
        if result.bytes_searched < size:
            raise BrokenError("a timed look did not search all of the process")
        return result.look_seconds

    trials = {"ours": ours}
    lack = inputs.lacks_room(program.parent, size) if shutil.which("gcore") else "it comes with gdb"
    if lack:
        missing["gcore"] = lack
    else:
        trials["peer"] = lambda: _gcore_and_grep(command, program.parent, size)
    figures = {name: Figure.of(each) for name, each in interleave(trials, options.repeats).items()}
    peer = figures.get("peer")
    yield compare(
        *("watch", _LOOK, "s", figures["ours"], peer, "gcore and grep"),
        lower_is_better=True,
        target=peer.median * _SHARE_OF_GCORE if peer else None,
        size=size,
        cores=cores(),
    )


def _gcore_and_grep(command: list[str], folder: Path, size: int) -> float:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        core = folder / f"core.{process.pid}"

        def work() -> None:
            dump = ["gcore", "-o", str(folder / "core"), str(process.pid)]
            subprocess.run(dump, capture_output=True, check=False)
            search = ["grep", "-caF", _ABSENT, str(core)]
            subprocess.run(
                search, capture_output=True, check=False, env=os.environ | {"LC_ALL": "C"}
            )

        try:
            assert process.stdout
            process.stdout.readline()
            seconds = timed(work)
        finally:
            process.kill()
    if not core.exists() or core.stat().st_size < size:
        raise BrokenError("gcore did not dump all of the process")
    core.unlink()
    return seconds


def _between_looks(options: Options, program: Path) -> Iterator[Row]:
    if not options.wants(_SPIN):
        return
    command = [str(program), "spin", str(_ROUNDS)]
    trials = {
        "watched": lambda: float(_wiped(watch(command)).output or ""),
        "alone": lambda: float(subprocess.check_output(command, stdin=subprocess.DEVNULL)),
    }
    watched, alone = map(Figure.of, interleave(trials, options.repeats).values())
    yield compare(
        *("watch", _SPIN, "s", watched, alone, "the program alone"),
        lower_is_better=True,
        target=alone.median * _SLOWDOWN,
    )


def _wiped(result: Watch) -> Watch:
    if result.status != "wiped":
        raise BrokenError(f"a timed watch came out as {result.status}: {result.problems}")
    return result

"""Progress of long work. It is logged, and the command line shows that log on standard error.

In a terminal, counted work gets a bar with what is left. Elsewhere each stage is a line.
"""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

log = logging.getLogger("coldbench.progress")
_counts = logging.getLogger("coldbench.progress.count")


def stage(text: str) -> None:
    """Say what is being done now."""
    log.info("%s", text)


@contextmanager
def counting(what: str, total: int) -> Iterator[Callable[[], None]]:
    """Count `total` pieces of work, such as "boots". Call what this yields as each one ends."""
    done = 0

    def say(*, over: bool = False) -> None:
        if total > 1:  # The stages of a single piece say more than a bar could.
            _counts.debug("%d of %d %s", done, total, what, extra={"over": over})

    def advance() -> None:
        nonlocal done
        done += 1
        say()

    say()
    try:
        yield advance
    finally:
        say(over=True)


class _Lines(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self) -> None:
        super().__init__()
        self._start = time.time()

    def format(self, record: logging.LogRecord) -> str:
        return f"[{record.created - self._start:6.1f} s] {record.getMessage()}"


class _Bars(_Lines):
    """While anything is counted, the latest stage stands beside the innermost bar."""

    def __init__(self) -> None:
        super().__init__()
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == _counts.name and isinstance(record.args, tuple):
            done, total, what = record.args
            self._count(str(what), int(str(done)), int(str(total)), over=vars(record)["over"])
        elif self._bars:
            now = " ".join(record.getMessage().split())
            self._bars.update(next(reversed(self._tasks.values())), now=now)
        else:
            super().emit(record)

    def _count(self, what: str, done: int, total: int, *, over: bool) -> None:
        bars = self._bars = self._bars or _started()
        if what not in self._tasks:
            self._tasks[what] = bars.add_task(what, total=total, now="")
        bars.update(self._tasks[what], completed=done, refresh=True)
        if over:
            bars.remove_task(self._tasks.pop(what))
        if not self._tasks:
            bars.stop()
            self._bars = None


def _started() -> "Progress":
    from rich import progress  # A short command starts faster without it.
    from rich.console import Console
    from rich.table import Column

    rest = Column(ratio=1, no_wrap=True, overflow="ellipsis")
    bars = progress.Progress(
        progress.BarColumn(20),
        progress.TextColumn("{task.remaining} of {task.total} {task.description} left"),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("{task.fields[now]}", "dim", markup=False, table_column=rest),
        console=Console(stderr=True),
        speed_estimate_period=math.inf,
        refresh_per_second=4,
        redirect_stdout=False,
        transient=True,
        expand=True,
    )
    bars.start()
    return bars


def show() -> None:
    """From now on, show progress on standard error."""
    terminal = sys.stderr.isatty()
    log.addHandler(_Bars() if terminal else _Lines())
    log.setLevel(logging.DEBUG if terminal else logging.INFO)

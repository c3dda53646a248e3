"""The time that a wait on a machine has left. A busy host does not use it up."""

import time
from contextlib import suppress
from pathlib import Path


class Countdown:
    """Counts `seconds` down, but for the time in which process `pid` waits for a core.

    Only the thread that waited longest counts. Threads wait side by side, so their sum could
    outgrow the clock, and a hung guest would never time out.
    """

    def __init__(self, seconds: float, pid: int | None) -> None:
        self._pid = pid
        self._before = self._queued()
        self._end = time.monotonic() + seconds
        self._extra = 0.0

    @property
    def left(self) -> float:
        """The seconds to go at least. Ask again when they are over."""
        now = time.monotonic()
        if now >= self._end + self._extra:
            waits = (total - self._before.get(task, 0) for task, total in self._queued().items())
            self._extra = max(waits, default=0)
        return max(self._end + self._extra - now, 0)

    @property
    def over(self) -> bool:
        return not self.left

    def _queued(self) -> dict[Path, float]:
        """The seconds that each thread has spent ready to run and without a core."""
        queued = {}
        with suppress(FileNotFoundError, ProcessLookupError):  # The process has ended.
            for task in Path(f"/proc/{self._pid}/task").iterdir() if self._pid else ():
                with suppress(FileNotFoundError, ProcessLookupError):  # The thread has.
                    queued[task] = int((task / "schedstat").read_text().split()[1]) / 1e9
        return queued

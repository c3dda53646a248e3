"""A time limit for a search."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from coldbench.errors import InputError


class Deadline:
    """A time limit that remembers whether it cut any work short. None means no limit."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        if not self.seconds > 0:
            raise InputError(f"the time limit must be above 0 seconds, not {seconds}")
        self._end = time.monotonic() + self.seconds
        self.was_hit = False

    @property
    def left(self) -> float:
        """The seconds that remain. It stays above 0, so that it can be another limit."""
        return max(self._end - time.monotonic(), 1e-9)

    @property
    def complaint(self) -> str:
        return f"the search ran out of time after {self.seconds:g} s"

    def has_passed(self) -> bool:
        if time.monotonic() > self._end:
            self.was_hit = True
        return self.was_hit

    @contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """Call the threads off if the one that waits for them is interrupted."""
        try:
            yield
        except BaseException:
            self.was_hit = True
            raise

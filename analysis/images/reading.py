"""What all the streams of one image share: its limits, its progress, and remarks on it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from coldbench import progress
from coldbench.analysis.deadline import Deadline
from coldbench.errors import BrokenError, InputError

if TYPE_CHECKING:
    from coldbench.analysis.images.stream import Piece

FREE_SIZE = 1 << 30
MAX_RATIO = 100_000
"""A file may unpack to FREE_SIZE, or to this many times its size. zstd gets zeros to 33,000."""

PROGRESS_SECONDS = 3


class OutOfTime(BrokenError):
    """Unlike damage, this ends the reading at once."""


class Reading(ExitStack):
    """Holds whatever must stay open until the image is closed.

    Readers fill in the remarks. `left_out` names memory that the file says it lacks. `notes` are
    other things that one must know to trust the result. `unfinished` says that the file's writer
    gave up. `headers` are stored bytes that a wrapper took off, and that are still to be searched.
    """

    def __init__(self, deadline: Deadline | None = None) -> None:
        super().__init__()
        self.left_out: list[str] = []
        self.notes: list[str] = []
        self.unfinished: str | None = None
        self.headers: list[Piece] = []
        self.file_size = 0
        """Of a pipe, what has come so far."""
        self.share_read: Callable[[], float] | None = None
        self._deadline = deadline or Deadline(None)
        self._size = 0
        self._report_at = time.monotonic() + PROGRESS_SECONDS

    def grew_to(self, size: int) -> None:
        """Note that the file, at some stage of unpacking, has reached this size."""
        self._size = max(self._size, size)
        if size > FREE_SIZE and size > MAX_RATIO * self.file_size:
            raise InputError(
                f"its {self.file_size:,} bytes unpack to over {FREE_SIZE >> 30} GiB and over "
                f"{MAX_RATIO:,} times as many, which is the limit; if it really is an image, "
                "unpack it first"
            )

    def tick(self) -> None:
        """Keep to the time limit, and show progress. Every read comes by here."""
        if self._deadline.has_passed():
            raise OutOfTime(self._deadline.complaint)
        if (now := time.monotonic()) >= self._report_at:
            self._report_at = now + PROGRESS_SECONDS
            share = f", {self.share_read():.0%} of the file" if self.share_read else ""
            progress.stage(f"read {self._size >> 20:,} MiB{share}")

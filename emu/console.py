"""A serial console: logged as it arrives, and searched by waits that have a deadline."""

import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from coldbench.emu.countdown import Countdown
from coldbench.errors import BrokenError

T = TypeVar("T")

# A guest that prints without end must not exhaust the host's memory or disk.
MAX_OUTPUT = 64 << 20
# How far back a wait looks again when more text arrives, and so the longest sure match.
MAX_MATCH = 1 << 16


class Port(Protocol):
    """The host's end of a serial port: a socket, or what acts as one."""

    def recv(self, size: int, /) -> bytes: ...
    def sendall(self, data: bytes, /) -> None: ...
    def close(self) -> None: ...


class Console:
    """The text of a serial port, without carriage returns. Every wait on a machine ends up here.

    `check` raises if the machine is dead; the machine calls `notify` when its state changes.
    """

    def __init__(
        self, log: Path, check: Callable[[str], None], countdown: Callable[[float], Countdown]
    ) -> None:
        self.log = log
        self._check = check
        self._countdown = countdown
        self._changed = threading.Condition()
        self._received = bytearray()
        self._cursor = 0
        self._fault: str | None = None
        self._port: Port | None = None
        self._reader: threading.Thread | None = None

    @property
    def text(self) -> str:
        """Everything printed so far."""
        return self._received.decode(errors="replace")

    @property
    def attached(self) -> bool:
        return self._port is not None

    def attach(self, port: Port) -> None:
        """Follow `port`, and close it when the emulator closes its end."""
        self._port = port
        self._reader = threading.Thread(target=self._follow, args=(port,), daemon=True)
        self._reader.start()

    def drain(self) -> None:
        """Take in the last output of an emulator that has ended."""
        if self._reader:
            self._reader.join()

    def send(self, text: str) -> None:
        """Type on the serial line."""
        self._check("writing to the console")
        assert self._port
        self._port.sendall(text.encode())

    def skip(self) -> None:
        """Make later waits ignore what has been printed so far."""
        with self._changed:
            self._cursor = len(self._received)

    def notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def expect(
        self, pattern: str, *, stage: str, failures: Sequence[str] = (), timeout: float
    ) -> re.Match[str]:
        """Wait for `pattern` after the previous match. An earlier match of a failure raises."""
        searched = 0

        def search() -> re.Match[str] | None:
            nonlocal searched
            start = max(self._cursor, searched - MAX_MATCH)
            searched = len(self._received)
            text = self._received[start:].decode(errors="surrogateescape")
            match = re.search(pattern, text)
            for failure in failures:
                bad = re.search(failure, text)
                if bad and (not match or bad.start() < match.start()):
                    line = text[bad.start() :].partition("\n")[0]
                    raise BrokenError(f"{stage}: the guest printed {line!r}; see {self.log}")
            if match:
                self._cursor = start + len(text[: match.end()].encode(errors="surrogateescape"))
            return match

        return self.wait(search, repr(pattern), stage=stage, timeout=timeout)

    def wait(self, look: Callable[[], T | None], what: str, *, stage: str, timeout: float) -> T:
        """Call `look` at each change of the machine until it returns something true."""
        countdown = self._countdown(timeout)
        with self._changed:
            while not (found := look()):
                if self._fault:
                    raise BrokenError(f"{stage}: {self._fault}; see {self.log}")
                if self._port is None:  # Only now have the guest's last words been seen.
                    self._check(stage)
                if not (remaining := countdown.left):
                    raise BrokenError(
                        f"{stage}: timed out after {timeout:g} s waiting for {what}; see {self.log}"
                    )
                self._changed.wait(remaining)
        return found

    def _follow(self, port: Port) -> None:
        try:
            with self.log.open("ab", buffering=0) as log:
                while data := port.recv(1 << 16):
                    if len(self._received) > MAX_OUTPUT:
                        self._fault = f"the guest printed more than {MAX_OUTPUT >> 20} MiB"
                        break
                    data = data.replace(b"\r", b"")
                    log.write(data)
                    with self._changed:
                        self._received += data
                        self._changed.notify_all()
        except ConnectionResetError:
            pass  # The emulator ended with input unread.
        except OSError as error:
            self._fault = f"cannot log the console: {error.strerror}"
        self._port = None
        port.close()
        self.notify()

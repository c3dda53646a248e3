"""What all machines in a QEMU share: its process, monitor, console and power switch."""

import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from coldbench.emu.console import Console
from coldbench.emu.machine import DEFAULT_TIMEOUT, Machine, MachineConfig
from coldbench.emu.process import Child
from coldbench.errors import BrokenError


class QemuBase(Machine):
    """A subclass powers on by calling `_launch` inside `_starting`."""

    def __init__(self, config: MachineConfig) -> None:
        self.config = config
        self.console = Console(config.log_dir / "serial.log", self.check, self.countdown)
        self._switch = threading.RLock()  # The TPM's tap cuts the power from its own thread.
        self._powered = ExitStack()
        self._events: Counter[str] = Counter()

    def qmp(self, command: str, /, **arguments: object) -> Any:
        """Run a QMP command and return its result."""
        with self._talking(command):
            return self._monitor.execute(command, arguments)

    def hmp(self, line: str, cpu: int = 0) -> str:
        """Run a command of the human monitor and return what it prints."""
        return str(self.qmp("human-monitor-command", **{"command-line": line, "cpu-index": cpu}))

    def power_off(self) -> None:
        with self._switch:
            self._on = False
            self._powered.close()

    @contextmanager
    def _starting(
        self, ports: Sequence[str], load: Callable[[], None] = lambda: None
    ) -> Iterator[dict[str, int]]:
        """Cut the power, and yield QEMU's end of a new socket for each port; `load`; let it run."""
        from coldbench.emu.qemu.monitor import Monitor  # Brings in asyncio.

        with self._switch, ExitStack() as emulator_ends:
            self.power_off()
            self._sockets, theirs = {}, {}
            for name in ports:
                self._sockets[name], end = socket.socketpair()
                theirs[name] = emulator_ends.enter_context(end).fileno()
                if name not in ("console", "tpm"):  # Their readers close those.
                    self._powered.enter_context(self._sockets[name])
            self.console.attach(self._sockets["console"])
            self._powered.callback(self.console.drain)
            self._monitor = Monitor(self._on_event, DEFAULT_TIMEOUT)
            self._powered.callback(self._monitor.close)
            yield theirs
        with self._talking("power on"):
            self._monitor.connect(self._sockets["qmp"])
        load()
        self.qmp("cont")

    def _launch(self, command: Sequence[str], fds: Sequence[int]) -> None:
        log = self.config.log_dir / "qemu.log"
        self.emulator = Child("QEMU", command, log, fds=fds, on_exit=self.console.notify)
        self._powered.callback(self.emulator.kill)
        self._on = True

    def _on_event(self, name: str) -> None:
        self._events[name] += 1
        self.console.notify()

    def _cause(self, event: str, command: str) -> None:
        """Run a command that QEMU carries out later, and wait until it has."""
        before = self._events[event]
        self.qmp(command)
        self.console.wait(
            lambda: self._events[event] > before, event, stage=command, timeout=DEFAULT_TIMEOUT
        )

    def _migrate(self, command: str, file: str) -> None:
        """Save or load all of the machine but its RAM, which is the harness's own file."""
        wanted = [{"capability": name, "state": True} for name in ("x-ignore-shared", "events")]
        self.qmp("migrate-set-capabilities", capabilities=wanted)
        self.qmp(command, uri=f"file:{file}")

        def ended() -> bool:
            seen, progress = self._events["MIGRATION"], self.qmp("query-migrate")
            if progress.get("status") == "failed":
                raise BrokenError(f"{command}: QEMU refused: {progress.get('error-desc')}")
            if progress.get("status") == "completed":
                return True
            self.console.wait(
                lambda: self._events["MIGRATION"] > seen,
                "its end",
                stage=command,
                timeout=DEFAULT_TIMEOUT,
            )
            return False

        while not ended():
            pass

    @contextmanager
    def paused(self) -> Iterator[None]:
        running = self._on and self.qmp("query-status")["running"]
        if running:
            self.qmp("stop")
        try:
            yield
        finally:
            if running:
                self.qmp("cont")

    @contextmanager
    def _talking(self, stage: str) -> Iterator[None]:
        """Turn a failed exchange with the emulator into an error that names its cause."""
        from qemu.qmp import ExecuteError, QMPError

        self.check(stage)
        try:
            yield
        except ExecuteError as error:
            raise BrokenError(f"{stage}: QEMU refused: {error}") from error
        except (QMPError, ConnectionError, EOFError, TimeoutError, CancelledError) as error:
            raise self._unanswered(stage) from error

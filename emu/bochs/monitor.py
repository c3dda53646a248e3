"""Bochs's built-in debugger, which is the only way to its registers and memory.

The machine either runs, inside the command `c`, or takes commands. SIGINT ends a run.
"""

import itertools
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coldbench.emu.machine import DEFAULT_TIMEOUT
from coldbench.emu.process import Child

# `c` forgets a signal that came just before it, and says nothing when it has begun.
_SIGNAL_AGAIN = 0.02


class Monitor:
    """Keeps the machine running while nobody has paused it.

    Raises EOFError, ConnectionError or TimeoutError if Bochs does not answer.
    """

    def __init__(self) -> None:
        # As a script, commands go round readline, which would echo them and act on signals.
        self.commands_fd, writing = os.pipe()
        self._commands = os.fdopen(writing, "wb", buffering=0)
        self._socket, theirs = socket.socketpair()
        self.output_fd = theirs.detach()
        self._output = self._socket.makefile("r", errors="replace")
        self._numbers = itertools.count(1)
        self._turn = threading.Lock()
        self._held = False
        self._wanted = threading.Event()
        self._runner = threading.Thread(target=self._keep_running, daemon=True)

    def start(self, emulator: Child) -> None:
        self._emulator = emulator
        self.ask()  # Until it answers, SIGINT would kill it.
        self._wanted.set()
        self._runner.start()

    def close(self) -> None:
        """Call this once the emulator has ended."""
        self.resume()
        if self._runner.is_alive():
            self._runner.join()
        for end in (self._commands, self._output, self._socket):
            end.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold the machine still, so that `ask` can be used. Pauses can nest."""
        if self._held:
            yield
            return
        deadline = time.monotonic() + DEFAULT_TIMEOUT
        self._wanted.clear()
        while not self._turn.acquire(timeout=_SIGNAL_AGAIN):
            if time.monotonic() > deadline:
                raise TimeoutError
            self._emulator.signal(signal.SIGINT)
        self._held = True
        try:
            yield
        finally:
            self.resume()

    def resume(self) -> None:
        """End the pause, if there is one, before its context does."""
        if self._held:
            self._held = False
            self._turn.release()
        self._wanted.set()

    def ask(self, *commands: str, timeout: float | None = DEFAULT_TIMEOUT) -> str:
        """Run commands, and return what they print. A syntax error ends Bochs."""
        number = next(self._numbers)
        self._socket.settimeout(timeout)
        self._commands.write("\n".join([*commands, f"calc {number}", ""]).encode())
        lines = []
        while (line := self._output.readline()) != f"{number:#x} {number}\n":
            if not line:
                raise EOFError
            lines.append(line)
        return "".join(lines)

    def _keep_running(self) -> None:
        # The debugger also stops by itself, at a triple fault.
        with suppress(EOFError, ConnectionError):
            while self._wanted.wait():
                with self._turn:
                    if self._wanted.is_set():
                        self.ask("c", timeout=None)

"""The host's end of the command channel; programs/coldbench-agent.c is the other."""

import select
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

from coldbench.emu.machine import Machine
from coldbench.errors import BrokenError, InputError

READY = 0
"""The id of the reply that the agent sends when it starts."""
MAX_COMMAND = 100_000  # Linux takes 128 KiB in one argument
MAX_OUTPUT = 16 << 20

_HEADER = struct.Struct("<III")
_POLL_SECONDS = 0.01
_PANIC = "Kernel panic - not syncing"


class Request(IntEnum):
    RUN = 0
    RUN_ON_CONSOLE = 1
    COUNT_BUSY_ON_CONSOLE = 2
    RENEW = 3


@dataclass(frozen=True)
class Result:
    """How a command ended. Its standard output and error are one stream."""

    status: int
    data: bytes

    @property
    def output(self) -> str:
        return self.data.decode(errors="replace")


class Channel:
    """Requests to the agent of one boot. Replies come in any order and are kept until taken."""

    def __init__(self, machine: Machine) -> None:
        self.replies: dict[int, Result] = {}
        self._machine = machine
        self._socket = machine.channel
        self._ids = count(READY + 1)
        self._received = bytearray()
        self._log_start = len(machine.console.text)

    def send(self, request: Request, command: str = "", *, stage: str) -> int:
        """Send a request and return the id of its reply."""
        body = command.encode()
        if len(body) > MAX_COMMAND or b"\0" in body:
            raise InputError(f"{stage}: a command has at most {MAX_COMMAND} bytes, and no NUL")
        self._machine.check(stage)
        if self._machine.asleep:  # the serial port is reset at wake, and would lose the request
            raise BrokenError(f"{stage}: the guest is asleep")
        request_id = next(self._ids)
        try:
            self._socket.sendall(_HEADER.pack(request_id, request, len(body)) + body)
        except OSError as error:
            raise self.error(stage, f"the command channel failed: {error}") from error
        return request_id

    def skip(self) -> None:
        """Drop all that has arrived before the agent starts. UEFI prints on every serial port."""
        while select.select([self._socket], [], [], 0)[0] and self._socket.recv(1 << 16):
            pass

    def take(self, request_id: int, *, stage: str, timeout: float) -> Result:
        """Wait for one reply."""
        self.wait(lambda: request_id in self.replies, stage=stage, timeout=timeout)
        return self.replies.pop(request_id)

    def wait(self, done: Callable[[], bool], *, stage: str, timeout: float) -> None:
        """Receive replies until `done`, the deadline, or the end of the guest or its machine."""
        countdown = self._machine.countdown(timeout)
        while not done():
            if READY in self.replies:
                raise self.error(stage, "the guest rebooted")
            if countdown.over:
                raise self.error(stage, f"timed out after {timeout:g} s")
            if not self._receive(stage):
                self._check(stage)

    def wait_for_first_byte(self, *, stage: str, timeout: float) -> None:
        """Return once the agent has started, and leave what it says unread."""
        countdown = self._machine.countdown(timeout)
        while not select.select([self._socket], [], [], _POLL_SECONDS)[0]:
            self._check(stage)
            if countdown.over:
                raise self.error(stage, f"timed out after {timeout:g} s")

    def _check(self, stage: str) -> None:
        self._machine.check(stage)
        _, panic, rest = self._machine.console.text[self._log_start :].partition(_PANIC)
        if "\n" in rest:
            raise self.error(stage, panic + rest.partition("\n")[0])

    def start_afresh(self) -> None:
        """Drop what is left of a boot whose machine is off, such as half a reply."""
        while self._receive("switching on"):
            pass
        self._received.clear()
        self.replies.clear()

    def error(self, stage: str, cause: str) -> BrokenError:
        return BrokenError(f"{stage}: {cause}; see {self._machine.console.log}")

    def _receive(self, stage: str) -> bool:
        if not select.select([self._socket], [], [], _POLL_SECONDS)[0]:
            return False
        try:
            data = self._socket.recv(1 << 16)
        except ConnectionResetError:
            data = b""
        if not data:  # the emulator is ending, and the machine will soon know why
            time.sleep(_POLL_SECONDS)
            return False
        self._received += data
        while len(self._received) >= _HEADER.size:
            request_id, status, length = _HEADER.unpack_from(self._received)
            if length > MAX_OUTPUT:
                raise self.error(stage, f"a command printed more than {MAX_OUTPUT >> 20} MiB")
            end = _HEADER.size + length
            if len(self._received) < end:
                break
            self.replies[request_id] = Result(status, bytes(self._received[_HEADER.size : end]))
            del self._received[:end]
        return True

"""A probe on the bus between QEMU and its TPM: it records, can cut the power, and can stall."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from coldbench.emu.swtpm import MESSAGE_MAX, Control, Swtpm, code_of, error_reply
from coldbench.errors import BrokenError

NV_RATE, NV_UNAVAILABLE = 0x920, 0x923  # TPM 2.0 Library, Part 2: "ask again later".

Bus = Callable[[bytes], bytes]
"""Takes a command, and gives the reply."""

_SUCCESS = bytes(4)
_NO_STATE = bytes(16)  # struct ptm_getstate: success, no flags, and two lengths of 0.


def stalling(bus: Bus, codes: Sequence[int]) -> Bus:
    """A bus that answers with each of these errors in turn before it lets a command through."""
    turns = cycle([*codes, 0])
    return lambda command: error_reply(code) if (code := next(turns)) else bus(command)


@dataclass(frozen=True)
class Exchange:
    """One TPM command and its reply, which is empty if the power went first."""

    command: bytes
    reply: bytes

    @property
    def code(self) -> int:
        """The TPM_CC of the command."""
        return code_of(self.command)


class TpmTap:
    """Relays QEMU's control and data channels to swtpm."""

    def __init__(self, tpm: Swtpm, cut_power: Callable[[], None]) -> None:
        self.tpm = tpm
        self.exchanges: list[Exchange] = []  # Every command since the machine was made.
        self.launches: list[bytes] = []  # What each SKINIT sent to be hashed.
        self._bus: Bus = tpm.execute
        self._cut_power = cut_power
        self._cut: tuple[int, str] | None = None

    def transcript(self) -> bytes:
        """Every byte that crossed the bus: the commands and replies in order, then the launches."""
        messages = [part for each in self.exchanges for part in (each.command, each.reply)]
        return b"".join(messages + self.launches)

    def cut_power(self, when: Literal["before", "after"], command: int) -> None:
        """Cut the power once, at the `command`-th command from now, counting from 0.

        "before": the TPM never sees the command. "after": the TPM carries it out and the tap
        records its reply, but the machine never gets it.
        """
        self._cut = (len(self.exchanges) + command, when)

    def stall(self, *codes: int) -> None:
        """From now on, each command gets these errors before the TPM sees it. None ends that."""
        self._bus = stalling(self.tpm.execute, codes)

    def repeat(self, commands: Sequence[tuple[bytes, int]]) -> None:
        """Send what another machine's boot did, each command with the code that it must get."""
        for command, code in commands[len(self.exchanges) :]:  # QEMU itself sends the first.
            self.exchanges.append(exchange := Exchange(command, self.tpm.execute(command)))
            if code_of(exchange.reply) != code:
                raise BrokenError(
                    f"the TPM answered command {exchange.code:#x} with "
                    f"{code_of(exchange.reply):#x}, but with {code:#x} before the snapshot"
                )

    def attach(self, control: socket.socket) -> None:
        """Serve one emulator until it closes `control`."""
        threading.Thread(target=self._relay_control, args=(control,), daemon=True).start()

    def _relay_control(self, emulator: socket.socket) -> None:
        # Either side may lose power at any time; the machine reports that, not the tap.
        with emulator, contextlib.suppress(OSError, BrokenError):
            while True:
                # QEMU writes each request whole and waits for the reply.
                request, fds, _, _ = socket.recv_fds(emulator, MESSAGE_MAX, 1)
                if not request:
                    return
                (code,) = struct.unpack_from(">I", request)
                if code == Control.SET_DATAFD:
                    data = socket.socket(fileno=fds[0])
                    data.setblocking(True)
                    threading.Thread(target=self._relay_data, args=(data,), daemon=True).start()
                # swtpm ends only with the power, so that any other end of it is a failure.
                if code in (Control.SET_DATAFD, Control.SHUTDOWN):
                    emulator.sendall(_SUCCESS)
                    continue
                if code == Control.GET_STATEBLOB:  # A snapshot takes none of the TPM's secrets.
                    emulator.sendall(_NO_STATE)
                    continue
                if code == Control.HASH_START:
                    self.launches.append(b"")
                elif code == Control.HASH_DATA:
                    self.launches[-1] += request[8:]
                emulator.sendall(self.tpm.relay_control(request))

    def _relay_data(self, emulator: socket.socket) -> None:
        with emulator, contextlib.suppress(OSError, BrokenError):
            while command := emulator.recv(MESSAGE_MAX):
                index = len(self.exchanges)
                reply = b"" if self._cut == (index, "before") else self._bus(command)
                self.exchanges.append(Exchange(command, reply))
                if self._cut and self._cut[0] == index:
                    self._cut = None
                    self._cut_power()
                    return
                emulator.sendall(reply)

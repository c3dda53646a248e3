"""Breakpoints and single steps through QEMU's stub: GDB's manual, "GDB Remote Serial Protocol"."""

import socket
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from coldbench.emu.machine import DEFAULT_TIMEOUT
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError

_RSP, _RIP = 7, 16  # Their places among the 64-bit registers that `g` returns.
_MOST_TRIES = 100


class Debugger:
    """The machine stands still between calls. Addresses are virtual."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._received = b""
        self._ask("?")  # Connecting has stopped the machine.

    def run_to(self, address: int) -> None:
        self._ask(f"Z1,{address:x},1")
        self._ask("c")
        self._ask(f"z1,{address:x},1")

    def step(self) -> None:
        """Run one instruction, with interrupts held back. It must change a register.

        QEMU also reports a step that a timer cut off before it began (`cpu_tb_exec`).
        """
        before = self._ask("g")
        for _ in range(_MOST_TRIES):
            self._ask("s")
            if self._ask("g") != before:
                return
        raise BrokenError(f"the guest cannot step past {self.rip:#x}")

    def read(self, address: int, size: int) -> bytes:
        return bytes.fromhex(self._ask(f"m{address:x},{size:x}"))

    @property
    def rip(self) -> int:
        return self._register(_RIP)

    @property
    def rsp(self) -> int:
        return self._register(_RSP)

    def detach(self) -> None:
        self._ask("D")

    def _register(self, number: int) -> int:
        return int(struct.unpack_from("<Q", bytes.fromhex(self._ask("g")), 8 * number)[0])

    def _ask(self, request: str) -> str:
        self._connection.sendall(f"+${request}#{sum(request.encode()) % 256:02x}".encode())
        if (reply := self._reply()).startswith("E"):
            raise BrokenError(f"QEMU's debugger refused {request}: {reply}")
        return reply

    def _reply(self) -> str:
        while b"#" not in self._received[:-2]:
            try:
                more = self._connection.recv(1 << 16)
            except TimeoutError as error:
                raise BrokenError("the guest never reached its breakpoint") from error
            if not more:
                raise BrokenError("QEMU's debugger has gone")
            self._received += more
        packet, _, rest = self._received.partition(b"#")
        self._received = rest[2:]
        return packet.partition(b"$")[2].decode()


@contextmanager
def debugging(machine: QemuMachine) -> Iterator[Debugger]:
    """Stop a running machine of one CPU, and let it go on afterwards."""
    with tempfile.TemporaryDirectory() as private, socket.socket(socket.AF_UNIX) as connection:
        machine.hmp(f"gdbserver unix:{private}/stub,server=on,wait=off")
        connection.settimeout(DEFAULT_TIMEOUT)
        connection.connect(f"{private}/stub")
        debugger = Debugger(connection)
        yield debugger
        debugger.detach()
        machine.hmp("gdbserver none")

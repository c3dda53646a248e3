"""A running HyperCrypt from the emulator's side: its counters, its key and its pages."""

import array
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench.defences.hypercrypt import build
from coldbench.emu.machine import DEFAULT_TIMEOUT, PAGE_SIZE, Machine
from coldbench.emu.memory import Region
from coldbench.errors import BrokenError
from coldbench.toolchain import elf

_STATUS = struct.Struct("<8Q8Q")  # struct status, in status.h
_SPANS = ("arena", "window", "bounce buffers", "trace")
_POLL_SECONDS = 0.02

# The hypervisor encrypts the guest's boot parameters here, and Linux never reuses the page.
_KNOWN_PAGE, _KNOWN_AT, _KNOWN_TEXT = 0x10000, 0x202, b"HdrS"


@dataclass(frozen=True)
class Status:
    """The first five count pages since the guest started."""

    faults: int
    read_ahead: int
    decrypted: int
    encrypted: int
    drained: int
    drains: int
    resident: int
    salt: int
    arena: Region
    """All the memory that the hypervisor took, with the window and the trace inside it."""
    window: Region
    bounce: Region
    """Inside the image."""
    trace: Region


class Hypervisor:
    """All of this reads RAM or registers directly. The guest notices nothing."""

    def __init__(self, machine: Machine, built: Path) -> None:
        self.machine = machine
        self.symbols = elf.symbols(built / build.ELF)

    @property
    def image(self) -> Region:
        start, end = (self.symbols[f"multiboot_{edge}"].address for edge in ("start", "end"))
        return Region("hypervisor", start, end - start)

    def status(self) -> Status:
        place = self.symbols["hypercrypt_status"]
        words = _STATUS.unpack(self.machine.read(place.address, place.size))
        counters, spans = words[: -2 * len(_SPANS)], words[-2 * len(_SPANS) :]
        values: list[Any] = [*counters, *map(Region, _SPANS, spans[::2], spans[1::2])]
        return Status(*values)

    def trace(self) -> "array.array[int]":
        """An entry for each fault so far, until the trace was full."""
        status = self.status()
        return array.array("I", self.machine.read(status.trace.address, status.trace.size))

    def key(self) -> bytes:
        """Read the debug registers, and confirm the key on a page whose plaintext is known."""
        registers = self.machine.registers()
        key = struct.pack("<4Q", *(registers[f"dr{n}"] for n in range(4)))
        if key[:16] == key[16:] or not self.decrypt(key, _KNOWN_PAGE).startswith(
            _KNOWN_TEXT, _KNOWN_AT
        ):
            raise BrokenError("the key in the debug registers does not decrypt the guest's RAM")
        return key

    def decrypt(self, key: bytes, address: int) -> bytes:
        """A page as it was when it last left the window."""
        cipher = Cipher(algorithms.AES(key), modes.XTS(address.to_bytes(16, "little")))
        return cipher.decryptor().update(self.machine.read(address, PAGE_SIZE))

    def wait(self, done: Callable[[Status], bool], *, stage: str) -> None:
        """The hypervisor signals nothing, so this polls its counters."""
        countdown = self.machine.countdown(DEFAULT_TIMEOUT)
        while not done(self.status()):
            self.machine.check(stage)
            if countdown.over:
                raise BrokenError(f"{stage}: timed out; see {self.machine.console.log}")
            time.sleep(_POLL_SECONDS)

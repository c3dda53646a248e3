"""Runs the payload's own unlock objects on the host, and plays the platform for them."""

import ctypes
import os
import subprocess
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from coldbench.defences.hypnoguard import build
from coldbench.emu.cache import cached
from coldbench.emu.swtpm import code_of
from coldbench.toolchain import native

HERE = Path(__file__).parent
STACK_SIZE, PAINT = 32 * 1024, 0xA5
PROMPTS = ("Password: ", "(or exit): ")
NV_WRITE, NV_READ, HMAC, PCR_EXTEND = 0x137, 0x14E, 0x155, 0x182


def link(name, source, objects, *flags):
    """Link one of this folder's C files with objects that ship."""
    inputs = [HERE / source, *map(str, objects), *flags]

    def recipe(job):
        warnings = "-O2", "-Wall", "-Wextra", "-Werror", f"-I{native.ROOT}"
        library = native.bearssl() / "libbearssl.a"
        job.run("gcc", *warnings, "-o", job.out / name, *inputs, library)

    return cached(f"test-{name}", inputs, recipe) / name


def unlock_objects(mutant=None):
    out = build.payload(mutant).image.parent
    patterns = "firmware/lib/keymap.o", "payload/tpm/*.o", "payload/hypnoguard/unlock/*.o"
    return sorted(path for pattern in patterns for path in out.glob(pattern))


@cache
def library(mutant=None):
    string = build.payload(mutant).image.parent / "firmware/lib/string.o"
    flags = "-shared", "-fPIC", "-Wl,-Bsymbolic,-z,now"
    return ctypes.CDLL(link("unlock", "platform.c", [*unlock_objects(mutant), string], *flags))


def symbols(path):
    """The (type letter, name) pairs of an object file."""
    lines = subprocess.check_output(["nm", "--portability", path], text=True).splitlines()
    return [(line.split()[1], line.split()[0]) for line in lines]


class PowerCutError(Exception):
    """Raised by a bus, to stop the logic where it stands."""


class _WaitingError(Exception):
    pass


class _Request(ctypes.Structure):
    _fields_ = (("hook", ctypes.c_char_p), ("arguments", ctypes.c_size_t * 3))


@dataclass
class Header:
    """One sleep's keys; the rest of the header is the platform's business."""

    sealing_key: bytes
    session_key: bytes
    wrapped_key: bytes
    sleep_count: int


@dataclass
class Call:
    """One call into the logic, and all that could be observed of it."""

    bus: object
    """Takes a command and the number of those before it, and gives the reply."""
    header: Header | None = None
    entries: deque = field(default_factory=deque)
    """For each prompt, key events, or bytes for the serial port."""
    keys: deque = field(default_factory=deque)
    serial: deque = field(default_factory=deque)
    has_random: bool = True
    ram_intact: bool = True

    result: int | None = None
    """None after a power cut, or while it waits at a prompt."""
    screen: str = ""
    traffic: list = field(default_factory=list)
    pauses: list = field(default_factory=list)
    """In seconds. No time really passes."""
    randoms: list = field(default_factory=list)
    unsealed_with: bytes | None = None
    stack: bytes = b""
    _asked: bool = False

    @property
    def resumed(self):
        return bool((self.result or 0) & 0xFF)

    @property
    def shape(self):
        """What a listener on the bus learns without any key."""
        return [(code_of(c), len(c), code_of(r), len(r)) for c, r in self.traffic]

    def run(self, function, *buffers, mutant=None):
        code = library(mutant)
        request = _Request.in_dll(code, "request")
        code.start(getattr(code, function), *buffers, *[None] * (3 - len(buffers)), PAINT)
        try:
            while request.hook != b"return":
                answer = getattr(self, f"_{request.hook.decode()}")(*request.arguments)
                code.resume(ctypes.c_size_t(answer or 0))
            self.result = request.arguments[0]
        except (PowerCutError, _WaitingError):
            pass
        self.stack = bytes((ctypes.c_char * STACK_SIZE).in_dll(code, "stack"))
        return self

    def _exchange(self, buffer, size, capacity):
        command = ctypes.string_at(buffer, size)
        reply = self.bus(command, len(self.traffic))[:capacity]
        self.traffic.append((command, reply))
        ctypes.memmove(buffer, reply, len(reply))
        return len(reply)

    def _pause(self, _, microseconds, __):
        self.pauses.append(microseconds / 1e6)

    def _random(self, buffer, size, _):
        self.randoms.append(os.urandom(size))
        ctypes.memmove(buffer, self.randoms[-1], size)
        return self.has_random

    def _say(self, text, *_):
        self.screen += ctypes.string_at(text).decode("ascii")
        if self.screen.endswith("\n"):
            self._asked = False
        elif self.screen.endswith(PROMPTS):
            self._asked = True
            entry = self.entries.popleft() if self.entries else []
            (self.serial if isinstance(entry, bytes) else self.keys).extend(entry)

    def _poll_key(self, event, *_):
        if self._asked and not self.keys and not self.serial:
            raise _WaitingError
        return bool(self.keys) and ctypes.memmove(event, bytes(self.keys.popleft()), 2) > 0

    def _poll_serial(self, received, *_):
        return bool(self.serial) and ctypes.memmove(received, bytes([self.serial.popleft()]), 1) > 0

    def _accept_header(self, key, count, _):
        self._wrapped = ctypes.create_string_buffer(self.header.wrapped_key)
        given = ctypes.string_at(key, 32), count
        authentic = given == (self.header.sealing_key, self.header.sleep_count)
        return authentic and ctypes.addressof(self._wrapped)

    def _unseal_ram(self, key, *_):
        self.unsealed_with = ctypes.string_at(key, 32)
        return self.ram_intact and self.unsealed_with == self.header.session_key

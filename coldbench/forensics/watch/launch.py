"""Starting the program: its command line, its input and its output."""

import ctypes
import errno
import fcntl
import os
import shutil
import struct
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from coldbench.analysis import native
from coldbench.errors import BrokenError, ColdbenchError, InputError
from coldbench.forensics.watch import ptrace

_NO_SECCOMP = 255
_OUTPUT_KEPT = 2000
_AT_RANDOM = 25
_RANDOM_WORDS = struct.unpack("<QQ", os.urandom(16))


class _Launch(ctypes.Structure):
    _fields_ = (
        ("path", ctypes.c_char_p),
        ("arguments", ctypes.POINTER(ctypes.c_char_p)),
        ("environment", ctypes.POINTER(ctypes.c_char_p)),
        ("folder", ctypes.c_char_p),
        ("filter", ctypes.c_char_p),
        ("filter_length", ctypes.c_int),
        ("input", ctypes.c_int),
        ("output", ctypes.c_int),
        ("options", ctypes.c_int),
        ("fixed_addresses", ctypes.c_bool),
    )


@dataclass(frozen=True, repr=False)
class Launch:
    """How to start the program. Any of it may hold a secret, so it has no repr.

    Without `stdin`, the program shares ours. `terminal` puts its output on a pseudo-terminal,
    where C and Python write each line at once.
    """

    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    stdin: bytes | None
    terminal: bool
    show_output: bool

    def executable(self) -> Path:
        name = self.command[0]
        if not self.folder.is_dir():
            raise InputError(f"there is no folder {self.folder}")
        local = str(self.folder / name) if "/" in name else name
        if found := shutil.which(local, path=self.environment.get("PATH", os.defpath)):
            return Path(found).absolute()
        raise InputError(f"cannot run {name}: there is no such program, or it is not executable")

    def start(
        self, program: bytes, output: int, fixed_addresses: bool, fed: Callable[[int], None]
    ) -> int:
        """Start it under the seccomp `program`, traced by this thread. Returns its process id.

        `fed` is told of the pipe that holds `stdin`.
        """
        with ExitStack() as files:
            source = 0
            if self.stdin is not None:
                source, sink = os.pipe()
                files.callback(os.close, source)
                with os.fdopen(sink, "wb") as file:
                    fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, len(self.stdin))
                    file.write(self.stdin)
                fed(source)
            launch = _Launch(
                os.fsencode(self.executable()),
                _strings(self.command),
                _strings([f"{name}={value}" for name, value in self.environment.items()]),
                os.fsencode(self.folder),
                program,
                len(program) // 8,
                source,
                output,
                ptrace.OPTIONS,
                fixed_addresses,
            )
            start = native.function("watch_start", ctypes.c_int, ctypes.c_void_p)
            pid: int = start(ctypes.byref(launch))
        if -pid in (errno.EPERM, errno.EACCES, errno.ENOSYS):
            raise BrokenError(
                "ptrace is forbidden here, so the program was not started. A container needs "
                "--cap-add=SYS_PTRACE, kernel.yama.ptrace_scope must be 0 or 1, and coldbench must "
                "not itself run under a debugger that follows forks"
            )
        if pid < 0:
            raise BrokenError(f"cannot start a process: {os.strerror(-pid)}")
        return pid

    def failure(self, status: int) -> ColdbenchError:
        """The error for a child that ended with this exit status before its exec."""
        if status == _NO_SECCOMP or status < 0:
            return BrokenError("seccomp filters are forbidden here, so the program was not started")
        return InputError(f"cannot run {self.command[0]}: {os.strerror(status)}")


def fix_randomness(pid: int) -> None:
    """Give each run the same 16 random bytes at its exec. Go places its heap by them."""
    with suppress(FileNotFoundError):
        vector = dict(struct.iter_unpack("<QQ", Path(f"/proc/{pid}/auxv").read_bytes()))
        for number, word in enumerate(_RANDOM_WORDS if _AT_RANDOM in vector else ()):
            ptrace.request(ptrace.Request.POKETEXT, pid, vector[_AT_RANDOM] + 8 * number, word)


def _strings(texts: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts), None)


@dataclass
class Output:
    """The program writes to `sink`. The end of what it wrote is in `tail`."""

    sink: int
    tail: bytes = field(default=b"", repr=False)


@contextmanager
def captured(launch: Launch) -> Iterator[Output]:
    source, sink = os.openpty() if launch.terminal else os.pipe()
    output = Output(sink)

    def drain() -> None:
        # A terminal ends with EIO.
        with suppress(OSError), os.fdopen(source, "rb", buffering=0) as file:
            while data := file.read(1 << 16):
                output.tail = (output.tail + data)[-_OUTPUT_KEPT:]
                while data and launch.show_output:
                    data = data[os.write(2, data) :]

    reader = threading.Thread(target=drain, daemon=True)
    reader.start()
    try:
        yield output
    finally:
        os.close(sink)
        # The program may have sent its output's descriptor to a process that outlives it.
        reader.join(timeout=2)

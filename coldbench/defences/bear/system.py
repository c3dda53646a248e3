"""A booted Bear, and its owner at the serial shell."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from coldbench.config.validation import validate
from coldbench.defences.bear import build, image
from coldbench.defences.bear.layout import LINE_SIZE, MIN_DRAM
from coldbench.defences.bear.settings import ImageSettings
from coldbench.emu.arm.machine import ArmMachine
from coldbench.emu.machine import DEFAULT_TIMEOUT, MachineConfig
from coldbench.errors import BrokenError, InputError

PROMPT = "bear> "
_PASTE = "\x02"  # See payload/bear/kernel/terminal.h.
_FAILURES = ("bear: panic", "bear: no shell")


@dataclass(frozen=True)
class Process:
    """A line of `ps`."""

    pid: int
    name: str
    mode: str
    state: str
    pages: int
    on_chip: int
    decrypted: int
    encrypted: int
    home: int
    """The physical address of its first sealed page."""


def program(name: str) -> image.Program:
    """One of payload/bear/programs."""
    return image.Program.from_elf(build.program(name))


def shipped(name: str, key: bytes, *, called: str | None = None, **settings: object) -> bytes:
    """The image of one of payload/bear/programs."""
    return image.encrypt(program(name), called or name, key, validate(ImageSettings, settings))


def check_line(line: str) -> None:
    if len(line) >= LINE_SIZE or not (line.isascii() and line.isprintable()):
        raise InputError(
            f"Bear's shell takes up to {LINE_SIZE - 1} printable ASCII characters, not {line!r:.80}"
        )


class System:
    """Types at the shell, which is at its prompt between calls."""

    def __init__(self, machine: ArmMachine) -> None:
        self.machine = machine
        self._typed_at = self._prompted_at = len(machine.console.text)

    def run(self, line: str, timeout: float = DEFAULT_TIMEOUT) -> str:
        """Type a line, and return what is printed after it, up to the next prompt."""
        return self.exchange(line, timeout)[1]

    def exchange(self, line: str, timeout: float = DEFAULT_TIMEOUT) -> tuple[str, str]:
        """Type a line. Return what is printed between the two prompts: before it, and after it."""
        check_line(line)
        console, echo = self.machine.console, line + "\n"
        sent_at = len(console.text)
        console.send(_PASTE + echo)
        stage = f"running {line.partition(' ')[0]}"
        for text in (echo, PROMPT):
            self.machine.expect(re.escape(text), stage=stage, failures=_FAILURES, timeout=timeout)
        text = console.text
        echo_at = text.index(echo, sent_at)
        before, self._typed_at = text[self._prompted_at : echo_at], echo_at + len(echo)
        self._prompted_at = text.rindex(PROMPT) + len(PROMPT)
        return before, text[self._typed_at : self._prompted_at].removesuffix(PROMPT)

    def reply(self, pattern: str, timeout: float = DEFAULT_TIMEOUT) -> re.Match[str]:
        """Wait for something that is printed after the last line was typed, prompt or no prompt."""
        console, wanted = self.machine.console, re.compile(pattern)
        return console.wait(
            lambda: wanted.search(console.text, self._typed_at),
            repr(pattern),
            stage="waiting for a process",
            timeout=timeout,
        )

    def start(self, command: str) -> int:
        """Run a program in the background, and return its pid."""
        output = self.run(f"{command} &")
        if not (started := re.search(r"\[(\d+) started\]", output)):
            raise BrokenError(f"Bear did not start {command}: {output.strip()}")
        return int(started[1])

    def send(self, pid: int, message: bytes = b"") -> bool:
        """Return whether the process was there to send it to."""
        return "[shell: " not in self.run(f"send {pid} {message.hex()}".strip())

    def processes(self) -> dict[int, Process]:
        rows = re.findall(
            r"(\d+) (\S+) +(\w+) +(waiting|ready) +(\d+) +(\d+) +(\d+) +(\d+) (\w+)\n",
            self.run("ps"),
        )
        return {
            int(pid): Process(
                int(pid), name, mode, state, int(a), int(b), int(c), int(d), int(home, 16)
            )
            for pid, name, mode, state, a, b, c, d, home in rows
        }


@contextmanager
def booted(
    images: Sequence[bytes],
    key: bytes,
    directory: Path,
    *,
    mutant: str | None = None,
    memory: int = MIN_DRAM,
    equip: Callable[[MachineConfig], MachineConfig] = lambda config: config,
) -> Iterator[System]:
    """Boot a chip that has this device key, with the shell and these images in its DRAM."""
    directory.mkdir(parents=True, exist_ok=True)
    archive = directory / "programs.bin"
    archive.write_bytes(image.archive([*images, shipped("shell", key, heap=0, stack="4K")]))
    config = MachineConfig(
        build.kernel(mutant), directory, archive, memory=memory, cpus=1, tpm=False, iommu=False
    )
    with ArmMachine(equip(config), key) as machine:
        machine.expect(PROMPT, stage="booting Bear", failures=_FAILURES)
        yield System(machine)

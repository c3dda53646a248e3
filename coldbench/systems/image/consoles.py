"""The two consoles of a machine: what is new on each since the owner last did something."""

import re
import time
from abc import ABC, abstractmethod
from typing import Literal

from coldbench.emu import ocr
from coldbench.emu.keyboard import Keymap
from coldbench.emu.machine import Machine

ConsoleName = Literal["serial", "screen"]

_OCR_SECONDS = 10
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"
# ECMA-48, 5.3 to 5.6: control sequences, control strings, and other escapes.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[]P^_][^\a\x1b]*(?:\a|\x1b\\)|[ -/]*[0-Z\\`-~])")


def squeezed(text: str) -> str:
    """Spaces never count: a program may move the cursor in place of printing one."""
    return "".join(text.split())


class Console(ABC):
    title: str
    poll_seconds: float

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    @abstractmethod
    def forget(self) -> None:
        """What it has shown so far is no longer new."""

    @abstractmethod
    def shows(self, text: str) -> bool:
        """Whether the text is among what is new."""

    @abstractmethod
    def type(self, text: str) -> None:
        """A newline is Enter."""

    @abstractmethod
    def reading(self) -> str:
        """What it holds now, as well as it can be read."""


class Serial(Console):
    title = "serial console"
    poll_seconds = 0.05

    _start = 0  # In all that was printed.
    _used = 0  # In what is new, once squeezed: the end of the last match.

    def forget(self) -> None:
        self._start, self._used = len(self._machine.console.text), 0

    def shows(self, text: str) -> bool:
        new = squeezed(_ESCAPES.sub("", self._machine.console.text[self._start :]))
        if (at := new.find(squeezed(text), self._used)) >= 0:
            self._used = at + len(squeezed(text))
        return at >= 0

    def type(self, text: str) -> None:
        self._machine.console.send(text.replace("\n", "\r"))

    def reading(self) -> str:
        return _ESCAPES.sub("", self._machine.console.text)


class Screen(Console):
    """Text mode and Linux's console font are read exactly, and anything else by OCR."""

    title = "screen"
    poll_seconds = 0.5

    def __init__(self, machine: Machine, keymap: Keymap) -> None:
        super().__init__(machine)
        self._keymap = keymap
        self._text, self._picture = "", b""  # What is not new.
        self._latest, self._next_reading = b"", time.monotonic() + _OCR_SECONDS

    def forget(self) -> None:
        self._text, self._picture = self._snap()

    def shows(self, text: str) -> bool:
        now, picture = self._snap()
        if not picture or squeezed(text) in squeezed(now):
            found = has_appeared(text, self._text, now)
        elif self._is_worth_reading(picture):
            wanted, read = ocr.blurred(text), ocr.blurred(ocr.text(picture))
            found = has_appeared(wanted, "", read) and has_appeared(wanted, self._as_read(), read)
        else:
            return False
        if not found:  # So a prompt that goes away and comes back is new.
            self._text, self._picture = now, picture
        return found

    def type(self, text: str) -> None:
        self._machine.type(text, self._keymap)

    def reading(self) -> str:
        text, picture = self._snap()
        return ocr.text(picture) if picture else text

    def _is_worth_reading(self, picture: bytes) -> bool:
        """OCR would slow the machine down, so a screen that is changing is seldom read."""
        still, self._latest = picture == self._latest, picture
        if due := still or time.monotonic() > self._next_reading:
            self._next_reading = time.monotonic() + _OCR_SECONDS
        return due

    def _as_read(self) -> str:
        return ocr.blurred(ocr.text(self._picture) if self._picture else self._text)

    def _snap(self) -> tuple[str, bytes]:
        """The exact text, and a picture too if that leaves anything unread."""
        text = self._machine.screen_text()
        return text, self._machine.picture() if _UNREADABLE in text else b""


def has_appeared(text: str, before: str, now: str) -> bool:
    """Whether a new line has the text. One that has only scrolled or grown is not new."""

    def lines(screen: str) -> list[str]:
        return [line for line in map(squeezed, screen.splitlines()) if squeezed(text) in line]

    new = lines(now)
    for old in sorted(lines(before), key=len, reverse=True):
        if same := next((line for line in new if line.startswith(old)), None):
            new.remove(same)
    return bool(new)

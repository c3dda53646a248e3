"""What the owner of an image can do. Each step has a `stage`, which names it in an error."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from coldbench import progress
from coldbench.emu.keyboard import Chord
from coldbench.systems.image.consoles import ConsoleName
from coldbench.systems.image.victim import ImageVictim
from coldbench.systems.steps import Ending, Step


@dataclass(frozen=True)
class ImageStep(Step):
    stage: str

    def take(self, victim: Any) -> None:
        with victim.blaming(self.stage):
            self.do(victim)
        victim.state = self.leads_to or victim.state

    def do(self, victim: ImageVictim) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Wait(ImageStep):
    console: ConsoleName
    text: str
    timeout: float

    def do(self, victim: ImageVictim) -> None:
        progress.stage(f"{self.stage}: waiting for {self.text!r}")
        victim.wait_for_text(self.console, self.text, self.timeout)


@dataclass(frozen=True)
class Pause(ImageStep):
    seconds: float

    def do(self, victim: ImageVictim) -> None:
        time.sleep(self.seconds)


@dataclass(frozen=True)
class Type(ImageStep):
    """Type the text on the console, and then press the keys on the keyboard."""

    console: ConsoleName
    text: str = field(repr=False)
    keys: tuple[Chord, ...]

    def do(self, victim: ImageVictim) -> None:
        victim.type(self.console, self.text, self.keys)


@dataclass(frozen=True)
class FallAsleep(ImageStep):
    """Wait for S3, which what was typed should bring about."""

    timeout: float

    leads_to = "asleep"

    def do(self, victim: ImageVictim) -> None:
        victim.wait_for(lambda: victim.machine.asleep, "the machine to sleep", self.timeout)


@dataclass(frozen=True)
class GoOff(ImageStep):
    how: Ending
    by_button: bool
    timeout: float

    leads_to = "off"

    def do(self, victim: ImageVictim) -> None:
        victim.go_off(self.how, by_button=self.by_button, timeout=self.timeout)


@dataclass(frozen=True)
class ComeBack(ImageStep):
    """Wake the machine, switch it on, or let its reboot go on."""

    leads_to = "awake"

    def do(self, victim: ImageVictim) -> None:
        victim.wake()

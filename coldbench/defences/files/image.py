"""The driver for a defence file that names an image."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

from coldbench.attacks.base import Ability, Attack, State
from coldbench.defences.base import Claim, Claims, Defence
from coldbench.defences.files import secrets
from coldbench.defences.files.image_tables import ImageFile, ImageStepTable
from coldbench.emu.guest import GuestSpec
from coldbench.emu.keyboard import named_chord
from coldbench.errors import InputError
from coldbench.scenario import IMAGE, Scenario
from coldbench.systems.image import steps
from coldbench.systems.image.victim import ImageVictim, switch_on
from coldbench.systems.steps import Look, Script, Step

_END = "after the last step"
_STATES: dict[str, State] = {"sleep": "asleep", "wake": "awake"}


class ImageDefence(Defence):
    """Whatever defends the user's system is inside the image. There is a subclass for each file."""

    described: ClassVar[ImageFile]

    systems = (IMAGE,)
    alone = "nothing can be added to an image"
    knows_the_owner = False

    def claims(self, scenario: Scenario, attack: Attack) -> Claims:
        # An attack that asks for no IOMMU meets whatever the image does with it.
        if attack.guest_spec() not in (GuestSpec(), GuestSpec(iommu=False)):
            raise InputError("with these settings the attack would have to change the image")
        if Ability.READ_RAM not in attack.can:
            return []
        made: Claims = []
        for step in self.described.steps:
            made += [Claim(name, "leaked", look=step.look) for name in step.leaks]
            made += [Claim(name, "protected", look=step.look) for name in step.protects]
            made += [Claim(name, "no promise", look=step.look) for name in step.no_promise]
        return made

    def steps(self, scenario: Scenario) -> Script:
        tables = enumerate(self.described.steps, 1)
        return [step for number, table in tables for step in self._steps(scenario, number, table)]

    def last_steps(self, scenario: Scenario) -> Script:
        return () if self.described.steps[-1].look else (Look(_END),)

    @contextmanager
    def boot(self, scenario: Scenario, attack: Attack, directory: Path) -> Iterator[ImageVictim]:
        file = self.described
        own = [s for n, table in file.secrets.items() for s in secrets.values(scenario, n, table)]
        with switch_on(scenario, attack, directory) as machine:
            yield ImageVictim(
                machine,
                scenario,
                own,
                keymap=file.keymap,
                watched={file.console_of(step) for step in file.steps if step.wait},
                symbols=file.system.symbols,
            )

    def _steps(
        self, scenario: Scenario, number: int, table: ImageStepTable
    ) -> Iterator[Step | Look]:
        stage, console = f"{self.files[0].name}: steps[{number}]", self.described.console_of(table)
        if table.look:
            yield Look(table.look)
        if table.wait:
            yield steps.Wait(stage, console, table.wait, table.timeout)
        if table.pause:
            yield steps.Pause(stage, table.pause)
        if typed := bool(table.type or table.press):
            keys = tuple(map(named_chord, table.press))
            yield steps.Type(stage, console, self._text(scenario, table), keys)
        if table.do == "sleep":
            yield steps.FallAsleep(stage, table.timeout)
        elif table.do == "wake":
            yield steps.ComeBack(stage)
        elif table.do:
            yield steps.GoOff(stage, table.do, table.do == "shutdown" and not typed, table.timeout)

    def _text(self, scenario: Scenario, table: ImageStepTable) -> str:
        own = self.described.secrets
        pieces = (
            secrets.as_typed(scenario, piece.secret, own[piece.secret])
            if piece.secret
            else piece.text
            for piece in table.type
        )
        return "".join(pieces) + "\n" * bool(table.type and table.enter)


def image_driver(file: ImageFile, path: Path) -> type[ImageDefence]:
    deeds = [_STATES.get(step.do, "off") for step in file.steps if step.do]

    class Described(ImageDefence):
        described = file
        summary = file.summary
        firmwares = (file.system.firmware,) if file.system.firmware else Defence.firmwares
        states = (deeds[-1] if deeds else "awake",)
        image = path.resolve().parent / file.system.image.expanduser()
        files = tuple(dict.fromkeys([path.resolve(), *file.system.symbols]))

    return Described

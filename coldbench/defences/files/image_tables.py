"""The format of a defence file that names an image. Its steps wait and type."""

# ruff: noqa: RUF012 (pydantic copies each default)

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from coldbench.config.tomlfile import Format, Many
from coldbench.defences.files.tables import LookName, SecretTable, Timeout, check_look
from coldbench.defences.files.values import HostFile, NewSecretName, OwnSecretName, Table, Text
from coldbench.emu.keyboard import Keymap, chords, named_chord
from coldbench.emu.machine import DEFAULT_TIMEOUT, Firmware
from coldbench.errors import InputError
from coldbench.systems.image.consoles import ConsoleName, squeezed
from coldbench.systems.steps import Ending

_NEEDS_A_WAY_IN = (
    "packages",
    "kernel",
    "modules",
    "files",
    "commands",
    "swap",
    "control",
    "claims",
)


def _key(name: str) -> str:
    try:
        named_chord(name)
    except InputError as error:
        raise ValueError(error) from None
    return name


def _visible(text: str) -> str:
    if not squeezed(text):
        raise ValueError("there is nothing to wait for but spaces")
    return text


class ImageTable(Table):
    image: Path
    """It is only ever opened for a run, and never for a replay."""
    firmware: Firmware | None = None
    console: ConsoleName = "serial"
    symbols: Many[HostFile] = []


class Piece(Table):
    """Of what is typed: text, or a secret."""

    model_config = ConfigDict(str_strip_whitespace=False)

    text: Annotated[str, Field(max_length=4000)] = ""
    secret: OwnSecretName | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError('give text in quotes, or { secret = "NAME" }')
        return self


def _piece(value: Any) -> Any:
    return value if isinstance(value, dict) else {"text": value}


class ImageStepTable(Table):
    """A look with its claims; or any of the other keys, which happen in this order."""

    wait: Annotated[Text, AfterValidator(_visible)] | None = None
    pause: Annotated[float, Field(ge=0, le=3600)] = 0
    type: Many[Annotated[Piece, BeforeValidator(_piece)]] = []
    enter: bool = True
    press: Many[Annotated[str, AfterValidator(_key)]] = []
    do: Literal["sleep", "wake", Ending] | None = None
    console: ConsoleName | None = None
    timeout: Timeout = DEFAULT_TIMEOUT

    look: LookName | None = None
    leaks: Many[OwnSecretName] = []
    protects: Many[OwnSecretName] = []
    no_promise: Many[OwnSecretName] = []

    @model_validator(mode="before")
    @classmethod
    def _runs_nothing(cls, value: Any) -> Any:
        if isinstance(value, str) or (isinstance(value, dict) and value.keys() & {"run", "fill"}):
            raise ValueError("nothing of ours is in an image to run a command; use wait and type")
        return value

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        given, claims = self.model_fields_set, {"leaks", "protects", "no_promise"}
        if strays := given - {"look", *claims} if self.look else given & claims:
            how = "does not go with look; the next needs [[steps]]" if self.look else "needs a look"
            raise ValueError(f"{min(strays).replace('_', '-')} {how}")
        if not (self.look or self.wait or self.pause or self.type or self.press or self.do):
            raise ValueError("a step needs wait, pause, type, press, do or look")
        if "enter" in given and not self.type:
            raise ValueError("enter goes with type")
        if self.do == "wake" and given & {"wait", "type", "press"}:
            raise ValueError('do = "wake" is a step of its own; the next needs [[steps]]')
        check_look(self.look, [*self.leaks, *self.protects, *self.no_promise])
        return self


class ImageFile(Table):
    format: Format
    summary: str = "A user's own image."
    system: ImageTable
    keymap: Keymap = "us"
    secrets: dict[NewSecretName, SecretTable] = {}  # Before all that can name one.
    steps: Annotated[Many[ImageStepTable], Field(max_length=1000)]

    @model_validator(mode="before")
    @classmethod
    def _adds_nothing(cls, value: Any) -> Any:
        for key in filter(value.__contains__, _NEEDS_A_WAY_IN):
            raise ValueError(f"an image boots as it is, so {key} does not go with system.image")
        return value

    @model_validator(mode="after")
    def _each_secret_can_be_there(self) -> Self:
        typed = {piece.secret for step in self.steps for piece in step.type}
        for name, table in self.secrets.items():
            if table.volume:
                raise ValueError(f"{name}: no volume can be read from inside an image")
            if table.is_drawn and not (table.kind in ("password", "pattern") and name in typed):
                raise ValueError(
                    f"the image cannot know {name}; make it a password or a pattern that a step "
                    "types, or give the value that the image has by text or file"
                )
        return self

    @model_validator(mode="after")
    def _each_protection_has_a_control(self) -> Self:
        if not any(step.look for step in self.steps):
            raise ValueError("no step is a look")
        seen: set[str] = set()
        for step in self.steps:
            if unseen := {*step.protects, *step.no_promise} - seen:
                raise ValueError(
                    f"nothing shows that {min(unseen)} can be found at all; "
                    f"before the look {step.look!r}, add one that leaks it"
                )
            seen.update(step.leaks)
        return self

    @model_validator(mode="after")
    def _waits_and_typing_can_work(self) -> Self:
        echo: list[str] = []
        for number, step in enumerate(self.steps, 1):
            if step.wait and any(squeezed(step.wait) in squeezed(text) for text in echo):
                raise ValueError(
                    f"steps[{number}] waits for {step.wait!r}, which the echo of what was typed "
                    "would show too early; wait for other text, or type it as in `echo do''ne`"
                )
            if step.type or step.press or step.do:
                echo = [piece.text for piece in step.type]
            if step.type and self.console_of(step) == "screen":
                try:
                    chords("".join(echo), self.keymap)
                except InputError as error:
                    raise ValueError(f"steps[{number}]: {error}") from None
        return self

    def console_of(self, step: ImageStepTable) -> ConsoleName:
        return step.console or self.system.console

"""The format of a defence file. It holds data and guest commands, and never a host command."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from coldbench.attacks.base import ATTACKS, Ability, State
from coldbench.config.tomlfile import Format, Many
from coldbench.config.validation import unknown
from coldbench.defences.linux import Layer
from coldbench.emu.guest import GuestFile, Keymap
from coldbench.emu.guest.channel import MAX_COMMAND
from coldbench.emu.machine import DEFAULT_TIMEOUT
from coldbench.errors import InputError
from coldbench.records.folders import lies_in
from coldbench.secrets import STANDARD

_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]+")  # Debian Policy, 5.6.1


def _host_path(value: Path, info: ValidationInfo) -> Path:
    if value.is_absolute():
        raise ValueError(
            f"{value} is absolute, so a run could not carry it to another machine; "
            "give a path from this file's folder, or put a link there"
        )
    assert info.context
    path = Path(os.path.normpath(info.context["folder"] / value))
    if (within := info.context.get("within")) and not lies_in(within, path):
        raise ValueError(f"{value} leads outside {within}")
    climbs = Path(os.path.normpath(value)).parts.count("..")
    info.context["climbed"].add(Path(os.path.normpath(info.context["folder"] / ("../" * climbs))))
    if not path.exists():
        beside = sorted(p.name for p in path.parent.iterdir()) if path.parent.is_dir() else []
        raise ValueError(f"{value} does not exist: {unknown('file', path.name, beside[:50])}")
    return path


def _file(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    return path


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"{path} is not a folder")
    return path


def _guest_path(path: str) -> str:
    try:
        return GuestFile(path, b"").path
    except InputError as error:
        raise ValueError(error) from None


def _package(name: str) -> str:
    if not _PACKAGE.fullmatch(name):
        raise ValueError(f"{name!r} is not the name of one Debian package")
    return name


def _memory_attack(name: str) -> str:
    if name not in ATTACKS:
        raise ValueError(unknown("attack", name, ATTACKS))
    attack = ATTACKS[name]
    if Ability.READ_RAM not in attack(attack.settings_type()).can:
        raise ValueError(f"{name} does not read RAM, so a file can claim nothing about it")
    return name


def _secret(name: str) -> str:
    if name not in STANDARD:
        raise ValueError(unknown("secret", name, STANDARD))
    return name


Text = Annotated[str, Field(min_length=1, max_length=MAX_COMMAND // 4, pattern="^[^\x00]*$")]
HostPath = Annotated[Path, AfterValidator(_host_path)]
HostFile = Annotated[HostPath, AfterValidator(_file)]
SecretName = Annotated[str, AfterValidator(_secret)]
MemoryAttack = Annotated[str, AfterValidator(_memory_attack)]


class _Table(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        str_strip_whitespace=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )


class KernelTable(_Table):
    image: HostFile | None = None
    modules_folder: Annotated[HostPath, AfterValidator(_folder)] | None = None
    arguments: Many[Text] = []
    load: Many[Text] = []

    @model_validator(mode="after")
    def _modules_belong_to_an_image(self) -> Self:
        if self.modules_folder and not self.image:
            raise ValueError("modules-folder needs the image that its modules were built for")
        return self


class ModuleTable(_Table):
    source: HostPath
    """A built .ko file, a C file, or a folder of sources."""
    parameters: str = ""


class FileTable(_Table):
    model_config = ConfigDict(str_strip_whitespace=False)

    path: Annotated[str, AfterValidator(_guest_path)]
    source: HostFile | None = None
    text: str | None = None

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.source is None) == (self.text is None):
            raise ValueError("give either source or text")
        return self


class CommandTable(_Table):
    run: Text
    password_prompts: Many[Text] = []
    """With any, the command runs on the console, and the owner types the password at each."""
    timeout: Annotated[float, Field(gt=0, le=86400)] = DEFAULT_TIMEOUT

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"run": value} if isinstance(value, str) else value


class Commands(_Table):
    install: Many[CommandTable] = []
    arm: Many[CommandTable] = []
    before_sleep: Many[CommandTable] = []
    after_wake: Many[CommandTable] = []
    work: Many[CommandTable] = []


class ClaimTable(_Table):
    state: State
    attacks: Annotated[Many[MemoryAttack], Field(min_length=1)] = []
    """None named means every attack that reads RAM."""
    protects: Many[SecretName]
    no_promise: Many[SecretName] = []


class DefenceFile(_Table):
    format: Format
    summary: str = "A user's own defence."
    layer: Layer = "programs"
    takes: Many[Text] = []
    packages: Many[Annotated[str, AfterValidator(_package)]] = []
    keymap: Keymap = "us"
    kernel: KernelTable = KernelTable()
    modules: Many[ModuleTable] = []
    files: Many[FileTable] = []
    commands: Commands = Commands()
    claims: Annotated[Many[ClaimTable], Field(min_length=1)]

    @model_validator(mode="after")
    def _sources_fit_the_kernel(self) -> Self:
        if self.kernel.image and any(module.source.suffix != ".ko" for module in self.modules):
            raise ValueError("modules: sources are built for Debian's kernel; give yours .ko files")
        return self

"""The kinds of value in a defence file, each with its checks."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
)

from coldbench.attacks.base import ATTACKS, Ability
from coldbench.config.validation import unknown
from coldbench.emu.guest import GuestFile
from coldbench.emu.guest.channel import MAX_COMMAND
from coldbench.errors import InputError
from coldbench.records.folders import lies_in
from coldbench.secrets import STANDARD

_WORD = re.compile(r"\w[\w-]{0,59}", re.ASCII)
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


def _secret(name: str, info: ValidationInfo) -> str:
    assert info.context
    if name not in (known := (*STANDARD, *info.context["secrets"])):
        raise ValueError(unknown("secret", name, known))
    return name


def _own_secret(name: str, info: ValidationInfo) -> str:
    assert info.context
    if name not in info.context["secrets"]:
        raise ValueError(unknown("secret of this file", name, info.context["secrets"]))
    return name


def _new_secret(name: str, info: ValidationInfo) -> str:
    assert info.context
    if name in STANDARD or name.startswith("decoy"):
        raise ValueError(f"the name {name!r} is taken")
    if not _WORD.fullmatch(name):
        raise ValueError(f"a secret's name has up to 60 letters, digits, _ and -, unlike {name!r}")
    info.context["secrets"].append(name)
    return name


Text = Annotated[str, Field(min_length=1, max_length=MAX_COMMAND // 4, pattern="^[^\x00]*$")]
HostPath = Annotated[Path, AfterValidator(_host_path)]
HostFile = Annotated[HostPath, AfterValidator(_file)]
SecretName = Annotated[str, AfterValidator(_secret)]
OwnSecretName = Annotated[str, AfterValidator(_own_secret)]
NewSecretName = Annotated[str, AfterValidator(_new_secret)]
HostFolder = Annotated[HostPath, AfterValidator(_folder)]
GuestPath = Annotated[str, AfterValidator(_guest_path)]
Package = Annotated[str, AfterValidator(_package)]
MemoryAttack = Annotated[str, AfterValidator(_memory_attack)]


class Table(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        str_strip_whitespace=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )

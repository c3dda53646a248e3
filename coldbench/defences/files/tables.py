"""The format of a defence file. It holds data and guest commands, and never a host command."""

# ruff: noqa: RUF012 (pydantic copies each default)

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from coldbench.analysis.known.files import secrets_in
from coldbench.analysis.known.secret import MIN_SECRET_SIZE, SecretKind
from coldbench.attacks.base import State
from coldbench.config.settings import Size
from coldbench.config.tomlfile import Format, Many
from coldbench.defences.files.values import (
    GuestPath,
    HostFile,
    HostFolder,
    HostPath,
    MemoryAttack,
    NewSecretName,
    OwnSecretName,
    Package,
    SecretName,
    Table,
    Text,
)
from coldbench.defences.linux import Layer
from coldbench.emu.guest import Keymap
from coldbench.emu.machine import DEFAULT_TIMEOUT, Firmware
from coldbench.errors import InputError
from coldbench.scenario import SystemName
from coldbench.sizes import GIB, MIB
from coldbench.systems.steps import Ending

Timeout = Annotated[float, Field(gt=0, le=86400)]
LookName = Annotated[str, Field(min_length=1, max_length=60)]


def check_look(look: str | None, named: list[str]) -> None:
    if look and not named:
        raise ValueError("say what this look leaks or protects")
    if len(set(named)) < len(named):
        raise ValueError("this look names one secret twice")


class SystemTable(Table):
    """What the file needs. For a key that is left out, the run chooses."""

    name: SystemName | None = None
    firmware: Firmware | None = None


class KernelTable(Table):
    image: HostFile | None = None
    modules_folder: HostFolder | None = None
    arguments: Many[Text] = []
    load: Many[Text] = []

    @model_validator(mode="after")
    def _modules_belong_to_an_image(self) -> Self:
        if self.modules_folder and not self.image:
            raise ValueError("modules-folder needs the image that its modules were built for")
        return self


class ModuleTable(Table):
    source: HostPath
    """A built .ko file, a C file, or a folder of sources."""
    parameters: str = ""


class FileTable(Table):
    model_config = ConfigDict(str_strip_whitespace=False)

    path: GuestPath
    source: HostFile | None = None
    text: str | None = None

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.source is None) == (self.text is None):
            raise ValueError("give either source or text")
        return self


class SecretTable(Table):
    kind: Literal[SecretKind, "pattern"] = "bytes"
    size: Annotated[int, Field(ge=MIN_SECRET_SIZE, le=4096)] = 32
    format: Literal["pem", "openssh"] = "pem"
    file: Path | None = None
    """The user's own value. It is read once, and never copied."""
    text: Text | None = None
    """What such a file would hold, for a value that is made for tests and may be recorded."""

    @property
    def is_drawn(self) -> bool:
        return not (self.file or self.text)

    @model_validator(mode="after")
    def _none_is_ignored(self) -> Self:
        if self.file and self.text:
            raise ValueError("give either file or text")
        if not self.is_drawn and self.kind == "pattern":
            raise ValueError("a pattern is drawn from the seed, and has no file or text")
        try:
            if self.text:
                secrets_in(self.text.encode(), "text")
        except InputError as error:
            raise ValueError(error) from None
        keys = {"bytes": {"size"}, "password": set(), "pattern": set()}.get(self.kind, {"format"})
        used = {"kind", "file", "text", *(keys if self.is_drawn else ())}
        if idle := self.model_fields_set - used:
            given = "from a file" if self.file else "given as text"
            what = f"of the kind {self.kind}" if self.is_drawn else given
            raise ValueError(f"a secret {what} has no {min(idle)}")
        return self


class TypedTable(Table):
    prompt: Text
    secret: OwnSecretName


class CommandTable(Table):
    run: Text
    stdin: OwnSecretName | None = None
    password_prompts: Many[Text] = []
    typed: Many[TypedTable] = []
    """With any prompt, the command runs on the console, and the owner types at each."""
    timeout: Timeout = DEFAULT_TIMEOUT

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"run": value} if isinstance(value, str) else value


class StepTable(CommandTable):
    """A command, something that the owner does to the machine, or a look with its claims."""

    run: Text = ""
    fill: OwnSecretName | None = None
    do: Literal["sleep", "s2idle", "wake", "unlock", Ending] | None = None
    look: LookName | None = None
    leaks: Many[SecretName] = []
    protects: Many[SecretName] = []
    no_promise: Many[SecretName] = []

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        claims = {"leaks", "protects", "no_promise"}
        allowed = {"run": set(CommandTable.model_fields), "look": {"look", *claims}}
        allowed |= {"do": {"do"}, "fill": {"fill"}}
        kinds = self.model_fields_set & allowed.keys()
        if len(kinds) != 1:
            raise ValueError("a step has one of run, do, fill and look; the next needs [[steps]]")
        (kind,) = kinds
        if strays := self.model_fields_set - allowed[kind]:
            raise ValueError(f"{min(strays).replace('_', '-')} does not go with {kind}")
        check_look(self.look, [*self.leaks, *self.protects, *self.no_promise])
        return self


class Commands(Table):
    install: Many[CommandTable] = []
    arm: Many[CommandTable] = []
    before_sleep: Many[CommandTable] = []
    after_wake: Many[CommandTable] = []
    work: Many[CommandTable] = []


class ClaimTable(Table):
    state: State
    attacks: Annotated[Many[MemoryAttack], Field(min_length=1)] = []
    """None named means every attack that reads RAM."""
    protects: Many[SecretName]
    no_promise: Many[SecretName] = []


class BuildTable(Table):
    """What is put into the guest."""

    packages: Many[Package] = []
    kernel: KernelTable = KernelTable()
    modules: Many[ModuleTable] = []
    files: Many[FileTable] = []

    @model_validator(mode="after")
    def _sources_fit_the_kernel(self) -> Self:
        if self.kernel.image and any(module.source.suffix != ".ko" for module in self.modules):
            raise ValueError("modules: sources are built for Debian's kernel; give yours .ko files")
        return self


class DefenceFile(BuildTable):
    format: Format
    summary: str = "A user's own defence."
    system: SystemTable = SystemTable()
    layer: Layer = "programs"
    takes: Many[Text] = []
    keymap: Keymap = "us"
    swap: Annotated[Size, Field(ge=MIB, le=16 * GIB)] | None = None
    control: BuildTable | None = None
    """Another build, which must leak what this one protects."""
    secrets: dict[NewSecretName, SecretTable] = {}  # Before all that can name one.
    commands: Commands = Commands()
    steps: Annotated[Many[StepTable], Field(max_length=1000)] = []
    claims: Many[ClaimTable] = []

    @model_validator(mode="after")
    def _each_protection_has_a_control(self) -> Self:
        if not self.claims and not any(step.look for step in self.steps):
            raise ValueError("the key 'claims' is missing, and no step is a look")
        seen: set[str] = set()
        tables: list[StepTable | ClaimTable] = [*self.steps, *self.claims]
        for step in tables:
            unseen = [name for name in step.protects if name in self.secrets.keys() - seen]
            if unseen and not self.control:
                raise ValueError(
                    f"nothing shows that {unseen[0]} can be found at all; before it is protected, "
                    "add a look that leaks it, or give another build in [control]"
                )
            seen.update(step.leaks if isinstance(step, StepTable) else ())
        return self

    @model_validator(mode="after")
    def _memory_is_filled_with_a_pattern(self) -> Self:
        for name in filter(None, (step.fill for step in self.steps)):
            if self.secrets[name].kind != "pattern":
                raise ValueError(f'to fill memory with {name}, give it kind = "pattern"')
        return self

    def control_build(self) -> BuildTable:
        """Each key of `control` replaces this file's own; a file replaces that of its path."""
        assert self.control
        files = {file.path.lstrip("/"): file for file in (*self.files, *self.control.files)}
        changes = {key: getattr(self.control, key) for key in self.control.model_fields_set}
        return self.model_copy(update=changes | {"files": list(files.values())})

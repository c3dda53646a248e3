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
    package: Package | None = None
    """A kernel of Debian 12's, in place of the small system's usual one."""
    modules_folder: HostFolder | None = None
    arguments: Many[Text] = []
    load: Many[Text] = []

    @model_validator(mode="after")
    def _modules_belong_to_an_image(self) -> Self:
        if self.modules_folder and not self.image:
            raise ValueError("modules-folder needs the image that its modules were built for")
        if self.package and self.image:
            raise ValueError("give either image or package")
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
    volume: Text | None = None
    """A LUKS volume that the guest makes with the owner's password. The secret is its key."""
    text: Text | None = None
    """What such a file would hold, for a value that is made for tests and may be recorded."""

    @property
    def is_drawn(self) -> bool:
        return not (self.file or self.text)

    @model_validator(mode="after")
    def _none_is_ignored(self) -> Self:
        if self.volume:
            if others := self.model_fields_set - {"volume"}:
                raise ValueError(f"the key of a volume has no {min(others)}")
            return self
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
    debs: Many[HostFile] = []
    setup: Many[Text] = []
    kernel: KernelTable = KernelTable()
    modules: Many[ModuleTable] = []
    files: Many[FileTable] = []

    @model_validator(mode="after")
    def _sources_fit_the_kernel(self) -> Self:
        other = self.kernel.image or self.kernel.package
        if other and any(module.source.suffix != ".ko" for module in self.modules):
            raise ValueError("modules: sources are built for Debian's kernel; give yours .ko files")
        return self

    def needs(self) -> dict[str, SystemName]:
        """The keys that work on one system only, each with that system."""
        small = {"kernel.image": self.kernel.image, "kernel.package": self.kernel.package}
        whole = {"debs": self.debs, "setup": self.setup}
        found: dict[str, SystemName] = {key: "small" for key, used in small.items() if used}
        return found | {key: "debian-13" for key, used in whole.items() if used}


class DefenceFile(BuildTable):
    format: Format
    summary: str = "A user's own defence."
    system: SystemTable = SystemTable()
    layer: Layer = "programs"
    takes: Many[Text] = []
    keymap: Keymap = "us"
    wake_prompt: Text | None = None
    """What the screen shows when a machine that was woken wants the password."""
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

    @model_validator(mode="after")
    def _only_planted_secrets_are_given(self) -> Self:
        for command in (*self.steps, *(each for _, some in self.commands for each in some)):
            for name in (command.stdin, *(typed.secret for typed in command.typed)):
                if name and self.secrets[name].volume:
                    raise ValueError(f"{name} is made by the guest, so no command can be given it")
        return self

    @model_validator(mode="after")
    def _fits_one_system(self) -> Self:
        needs = self._needs()
        if len(set(needs.values())) > 1:
            wishes = ", ".join(f"{key} needs {system}" for key, system in needs.items())
            raise ValueError(f"no one system fits this file: {wishes}")
        return self

    def _needs(self) -> dict[str, SystemName]:
        named = {"system.name": self.system.name} if self.system.name else {}
        return named | self.needs() | (self.control.needs() if self.control else {})

    @property
    def only_system(self) -> SystemName | None:
        """The system that it names, or that one of its keys needs."""
        return next(iter(self._needs().values()), None)

    def control_build(self) -> BuildTable:
        """Each key of `control` replaces this file's own; a file replaces that of its path."""
        assert self.control
        files = {file.path.lstrip("/"): file for file in (*self.files, *self.control.files)}
        changes = {key: getattr(self.control, key) for key in self.control.model_fields_set}
        return self.model_copy(update=changes | {"files": list(files.values())})

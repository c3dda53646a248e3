"""The driver for a defence that a TOML file describes."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import ClassVar

from coldbench.attacks.base import Ability, Attack, State
from coldbench.config import tomlfile
from coldbench.defences.base import CheckClaim, Claim, standard_claims
from coldbench.defences.files.tables import CommandTable, DefenceFile, FileTable, ModuleTable
from coldbench.defences.linux import LinuxDefence
from coldbench.defences.victim import LinuxVictim
from coldbench.emu.cache import files_under
from coldbench.emu.guest import MOUNT_POINT, GuestFile, GuestSpec, Kernel, Module, build_module
from coldbench.emu.guest.kbuild import source_files
from coldbench.emu.guest.kernel import load_order, read_module, stock_kernel
from coldbench.emu.guest.root import root_disk
from coldbench.errors import ColdbenchError, InputError
from coldbench.records.folders import lies_in
from coldbench.scenario import Scenario
from coldbench.secrets import typed_password
from coldbench.systems.steps import Command, Step


class FileDefence(LinuxDefence):
    """`load_defence` makes a subclass for each file."""

    described: ClassVar[DefenceFile]
    tops: ClassVar[tuple[Path, ...]]
    """The folders to which its paths climb with `..`. A copy must keep them, to mean the same."""

    def claims(self, scenario: Scenario, attack: Attack) -> list[Claim | CheckClaim]:
        """Whatever the file does not claim to protect is expected to leak."""
        if Ability.READ_RAM not in attack.can:
            return []
        claims = [
            claim
            for claim in self.described.claims
            if claim.state == scenario.state
            and (not claim.attacks or scenario.attack in claim.attacks)
        ]
        return standard_claims(
            protected=(secret for claim in claims for secret in claim.protects),
            no_promise=(secret for claim in claims for secret in claim.no_promise),
        )

    def work(self, scenario: Scenario) -> Sequence[Step]:
        return self._steps(scenario, "work", self.described.commands.work)

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        described, table = self.described, self.described.kernel
        kernel = Kernel(table.image, table.modules_folder) if table.image else None
        # The guest is built from these later; trying them here lets an error name its key.
        with self._blaming("packages"):
            root_disk(described.packages)
        with self._blaming("kernel.load"):
            load_order(kernel or stock_kernel().kernel, [entry.split()[0] for entry in table.load])
        with self._blaming("modules"):
            modules = tuple(map(_module, described.modules))
        on_volume = [file for file in described.files if _place(file).is_relative_to(MOUNT_POINT)]
        return GuestSpec(
            kernel=kernel,
            kernel_args=tuple(table.arguments),
            modules=tuple(table.load),
            extra_modules=modules,
            packages=tuple(described.packages),
            files=tuple(_file(file, "/") for file in described.files if file not in on_volume),
            volume_files=tuple(_file(file, MOUNT_POINT) for file in on_volume),
            keymap=described.keymap,
        )

    def install(self, victim: LinuxVictim) -> None:
        self._run(victim, "install", self.described.commands.install)

    def arm(self, victim: LinuxVictim) -> None:
        self._run(victim, "arm", self.described.commands.arm)

    def before_sleep(self, victim: LinuxVictim) -> None:
        self._run(victim, "before-sleep", self.described.commands.before_sleep)

    def after_wake(self, victim: LinuxVictim) -> None:
        self._run(victim, "after-wake", self.described.commands.after_wake)

    def _run(self, victim: LinuxVictim, key: str, commands: Sequence[CommandTable]) -> None:
        victim.take(*self._steps(victim.scenario, key, commands))

    def _steps(self, scenario: Scenario, key: str, commands: Sequence[CommandTable]) -> list[Step]:
        password = typed_password(scenario, "password")
        return [
            Command(
                command.run,
                [(prompt, password) for prompt in command.password_prompts],
                command.timeout,
                stage=f"{self.files[0].name}: commands.{key}[{number}]",
            )
            for number, command in enumerate(commands, 1)
        ]

    @contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except ColdbenchError as error:
            raise type(error)(f"{self.files[0]}: {key}: {error}") from error


def load_defence(path: Path, *, within: Path | None = None) -> type[FileDefence]:
    """Read and check a defence file, and return its driver. Nothing is built.

    With `within`, refuse it unless it and all that it names lie in that folder.
    """
    if within and not lies_in(within, path):
        raise InputError(f"{path} lies outside {within}")
    climbed: set[Path] = set()
    file = tomlfile.load(path, DefenceFile, within=within, climbed=climbed)
    every_state: list[State] = [claim.state for claim in file.claims] + ["asleep", "awake"]

    class Described(FileDefence):
        described = file
        summary = file.summary
        layer = file.layer
        takes = tuple(file.takes)
        tops = tuple(sorted(climbed))
        states = tuple(dict.fromkeys(every_state))
        files = tuple(dict.fromkeys([path.resolve(), *_named_files(file)]))

    reached = (*Described.files, *Described.tops)
    if within and (strays := [each for each in reached if not lies_in(within, each)]):
        raise InputError(f"{path}: {strays[0]} leads outside {within}")
    return Described


def _named_files(described: DefenceFile) -> Iterator[Path]:
    kernel = described.kernel
    if kernel.image:
        yield kernel.image
    if kernel.modules_folder:
        yield from files_under(kernel.modules_folder)
    for module in described.modules:
        yield from [module.source] if _is_built(module) else source_files([module.source]).values()
    yield from (file.source for file in described.files if file.source)


def _is_built(module: ModuleTable) -> bool:
    return module.source.suffix == ".ko"


def _module(table: ModuleTable) -> Module:
    path = table.source if _is_built(table) else build_module(table.source)
    read_module(path)
    return Module(path, table.parameters)


def _place(table: FileTable) -> PurePosixPath:
    return PurePosixPath("/", table.path.lstrip("/"))


def _file(table: FileTable, top: str) -> GuestFile:
    content = GuestFile(table.path, table.source or (table.text or "").encode()).read()
    # The guest could not start a script that an editor saved with a BOM or CRLF.
    if (script := content.removeprefix(codecs.BOM_UTF8)).startswith(b"#!"):
        content = script.replace(b"\r\n", b"\n")
    executable = content.startswith((b"#!", b"\x7fELF"))
    return GuestFile(str(_place(table).relative_to(top)), content, executable)

"""The driver for a defence that a TOML file describes."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from string import ascii_lowercase
from types import MappingProxyType
from typing import ClassVar, get_args

from pydantic import BaseModel

from coldbench.attacks.base import ATTACKS, Ability, Attack, Exposure, State
from coldbench.config import tomlfile
from coldbench.config.settings import Settings
from coldbench.defences.base import Claim, Claims, Defence, unclaimed
from coldbench.defences.files import secrets
from coldbench.defences.files.image import image_driver
from coldbench.defences.files.image_tables import ImageFile
from coldbench.defences.files.tables import (
    BuildTable,
    ClaimTable,
    CommandTable,
    DefenceFile,
    FileTable,
    ModuleTable,
    StepTable,
)
from coldbench.defences.linux import LinuxDefence
from coldbench.defences.none import NoDefence
from coldbench.defences.victim import LinuxVictim
from coldbench.emu.cache import files_under
from coldbench.emu.guest import MOUNT_POINT, GuestFile, GuestSpec, Kernel, Module, build_module
from coldbench.emu.guest.guest import FILL_PERCENT
from coldbench.emu.guest.kbuild import source_files
from coldbench.emu.guest.kernel import load_order, packaged_kernel, read_module, stock_kernel
from coldbench.emu.guest.root import root_disk
from coldbench.emu.machine import Disk, MachineConfig
from coldbench.errors import BrokenError, ColdbenchError, InputError
from coldbench.records.folders import lies_in
from coldbench.scenario import Scenario
from coldbench.secrets import Secret, typed_password
from coldbench.systems.steps import (
    Command,
    Ending,
    Look,
    Script,
    Sleep,
    SleepToIdle,
    Step,
    SwitchOff,
    Unlock,
    Wake,
)

CONTROL = "control"
"""The mutant that a file's table of that name describes."""

_SECRETS = "secrets"  # A folder on the encrypted volume.
_SWAP_FILE = "swap.img"
_DEEDS: dict[str, Step] = {
    "sleep": Sleep(),
    "s2idle": SleepToIdle(),
    "wake": Wake(),
    "unlock": Unlock(),
    **{how: SwitchOff(how) for how in get_args(Ending)},
}


class FileDefence(LinuxDefence):
    """`load_defence` makes a subclass for each file."""

    described: ClassVar[DefenceFile]

    def __init__(self, settings: Settings, mutant: str | None = None) -> None:
        super().__init__(settings, mutant)
        self._versions: dict[str, str] = {}
        self._volume_keys: dict[str, Secret] = {}

    def claims(self, scenario: Scenario, attack: Attack) -> Claims:
        """With any `claims`, a standard secret that none protects fares as with no defence."""
        if Ability.READ_RAM not in attack.can:
            return []
        described, made = self.described, unclaimed(scenario) if self.described.claims else []
        for claim in described.claims:
            if claim.state == scenario.state and scenario.attack in (claim.attacks or ATTACKS):
                made += self._claims(claim, None)
        for step in described.steps:
            made += [Claim(name, "leaked", look=step.look) for name in step.leaks]
            made += self._claims(step, step.look)
        return made

    def flaw(self, mutant: str) -> str:
        assert self.described.control
        changes = "; ".join(_settings_of(self.described.control))
        return f"The control build differs in {changes or 'nothing'}."

    def _claims(self, table: ClaimTable | StepTable, look: str | None) -> Claims:
        control = CONTROL if self.described.control else None
        return [
            *(Claim(name, "protected", control, look) for name in table.protects),
            *(Claim(name, "no promise", control, look) for name in table.no_promise),
        ]

    def steps(self, scenario: Scenario) -> Script:
        commands = self._commands(scenario, "steps", self.described.steps)
        return [
            Look(step.look) if step.look else _DEEDS[step.do] if step.do else command
            for step, command in zip(self.described.steps, commands, strict=True)
        ]

    def work(self, scenario: Scenario) -> Sequence[Step]:
        return self._commands(scenario, "commands.work", self.described.commands.work)

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        described = self.described.control_build() if self.mutant else self.described
        table = described.kernel
        kernel = Kernel(table.image, table.modules_folder) if table.image else None
        # The guest is built from these later; trying them here lets an error name its key.
        if table.package:
            with self._blaming("kernel.package"):
                kernel, self._versions[table.package] = packaged_kernel(table.package)
        if scenario.system == "small":
            with self._blaming("packages"):
                root_disk(described.packages)
            with self._blaming("kernel.load"):
                names = [entry.split()[0] for entry in table.load]
                load_order(kernel or stock_kernel().kernel, names)
        with self._blaming("modules"):
            modules = tuple(_module(table, scenario.system) for table in described.modules)
        on_volume = [file for file in described.files if _place(file).is_relative_to(MOUNT_POINT)]
        planted = [
            GuestFile(f"{_SECRETS}/{name}", secrets.content(scenario, name, table))
            for name, table in self.described.secrets.items()
            if not table.volume
        ]
        return GuestSpec(
            kernel=kernel,
            kernel_args=tuple(table.arguments),
            modules=tuple(table.load),
            extra_modules=modules,
            packages=tuple(described.packages),
            debs=tuple(described.debs),
            setup=tuple(described.setup),
            files=tuple(_file(file, "/") for file in described.files if file not in on_volume),
            volume_files=(*(_file(file, MOUNT_POINT) for file in on_volume), *planted),
            keymap=self.described.keymap,
        )

    def equip(self, config: MachineConfig) -> MachineConfig:
        if not self.described.swap:
            return config
        with (swap := config.log_dir / _SWAP_FILE).open("wb") as disk:
            disk.truncate(self.described.swap)
        self._swap_device = f"/dev/vd{ascii_lowercase[len(config.disks)]}"
        return replace(config, disks=(*config.disks, Disk(swap)))

    def install(self, victim: LinuxVictim) -> None:
        if self.described.swap:
            device = self._swap_device
            victim.guest.run(f"mkswap {device} && swapon {device}", stage="turning swap on")
        self._run(victim, "install", self.described.commands.install)

    def arm(self, victim: LinuxVictim) -> None:
        self._run(victim, "arm", self.described.commands.arm)

    def before_sleep(self, victim: LinuxVictim) -> None:
        self._learn_volume_keys(victim)
        self._run(victim, "before-sleep", self.described.commands.before_sleep)

    def wait_for_prompt(self, victim: LinuxVictim) -> None:
        if prompt := self.described.wake_prompt:
            victim.machine.wait_for_screen(re.escape(prompt), stage="waiting for the wake-prompt")

    def attempt(self, victim: LinuxVictim, password: str) -> bool | None:
        """No attack guesses at a file's prompt, so this is the right password."""
        if self.described.wake_prompt:
            victim.guest.type(password + "\n")
        return None

    def after_wake(self, victim: LinuxVictim) -> None:
        self._run(victim, "after-wake", self.described.commands.after_wake)

    def exposure(self, victim: LinuxVictim) -> Exposure:
        return Exposure(disks=(victim.directory / _SWAP_FILE,) if self.described.swap else ())

    def foreseen(self, victim: LinuxVictim) -> list[Secret]:
        return self.secrets(victim)

    def secrets(self, victim: LinuxVictim) -> list[Secret]:
        self._learn_volume_keys(victim)
        own = [(name, table) for name, table in self.described.secrets.items() if not table.volume]
        drawn = (
            each for name, table in own for each in secrets.values(victim.scenario, name, table)
        )
        return [*drawn, *self._volume_keys.values()]

    def _learn_volume_keys(self, victim: LinuxVictim) -> None:
        for name, table in self.described.secrets.items():
            if table.volume and name not in self._volume_keys:
                with self._blaming(f"secrets.{name}"):
                    key = victim.guest.volume_key(table.volume)
                self._volume_keys[name] = Secret(key, name)

    def versions(self) -> dict[str, str]:
        return self._versions

    def _run(self, victim: LinuxVictim, key: str, commands: Sequence[CommandTable]) -> None:
        victim.take(*self._commands(victim.scenario, f"commands.{key}", commands))

    def _commands(self, scenario: Scenario, key: str, tables: Sequence[CommandTable]) -> list[Step]:
        own, password = self.described.secrets, typed_password(scenario, "password")
        steps: list[Step] = []
        for number, table in enumerate(tables, 1):
            typed = [(prompt, password) for prompt in table.password_prompts]
            typed += [
                (each.prompt, secrets.as_typed(scenario, each.secret, own[each.secret]))
                for each in table.typed
            ]
            command, stdin = table.run, table.stdin
            if isinstance(table, StepTable) and table.fill:
                command, stdin = f"fill - {FILL_PERCENT}", table.fill
            if stdin:  # `feed` leaves no copy of its own, in the page cache or the pipe.
                command = f"feed {MOUNT_POINT}/{_SECRETS}/{stdin} | (\n{command}\n)"
            stage = f"{self.files[0].name}: {key}[{number}]"
            steps.append(Command(command, typed, table.timeout, stage))
        return steps

    @contextmanager
    def _blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except ColdbenchError as error:
            kind = InputError if isinstance(error, InputError) else BrokenError
            raise kind(f"{self.files[0]}: {key}: {error}") from error


def _settings_of(table: BaseModel, prefix: str = "") -> Iterator[str]:
    """The keys that a table sets, with their values where those are plain words."""
    for key in sorted(table.model_fields_set):
        name, value = prefix + key.replace("_", "-"), getattr(table, key)
        words = value if isinstance(value, list) else [value]
        if isinstance(value, BaseModel):
            yield from _settings_of(value, f"{name}.")
        elif words and all(isinstance(word, str) for word in words):
            yield f"`{name} = {' '.join(words)}`"
        else:
            yield f"`{name}`"


def load_defence(path: Path, *, within: Path | None = None) -> type[Defence]:
    """Read and check a defence file, and return its driver. Nothing is built.

    With `within`, refuse it unless it and all that it names lie in that folder.
    """
    if within and not lies_in(within, path):
        raise InputError(f"{path} lies outside {within}")
    climbed: set[Path] = set()
    context: dict[str, object] = {"within": within, "climbed": climbed, "secrets": []}
    file: DefenceFile | ImageFile
    driver: type[Defence]
    if _names_an_image(path):
        file = tomlfile.load(path, ImageFile, **context)
        driver = image_driver(file, path)
    else:
        file = tomlfile.load(path, DefenceFile, **context)
        driver = _linux_driver(file, path)
    driver.tops = tuple(sorted(climbed))
    driver.supplied = MappingProxyType(
        {n: path.resolve().parent / s.file.expanduser() for n, s in file.secrets.items() if s.file}
    )
    copied = {each.resolve() for each in driver.files} if not within else set()
    if both := [name for name, each in driver.supplied.items() if each.resolve() in copied]:
        raise InputError(f"{path}: the secret {both[0]} is among its files too, which a run copies")
    reached = (*driver.files, *driver.tops)
    if within and (strays := [each for each in reached if not lies_in(within, each)]):
        raise InputError(f"{path}: {strays[0]} leads outside {within}")
    return driver


class _Glance(BaseModel):
    system: object = None


def _names_an_image(path: Path) -> bool:
    system = tomlfile.load(path, _Glance).system
    return isinstance(system, dict) and "image" in system


def _linux_driver(file: DefenceFile, path: Path) -> type[FileDefence]:
    deeds = [_DEEDS[step.do].leads_to for step in file.steps if step.do]
    every_state: list[State] = [*(claim.state for claim in file.claims), *NoDefence.states]
    if not file.claims:  # Then the steps alone say where the machine ends up.
        every_state = [next(filter(None, reversed(deeds)), "awake")]

    class Described(FileDefence):
        described = file
        summary = file.summary
        systems = (file.only_system,) if file.only_system else NoDefence.systems
        firmwares = (file.system.firmware,) if file.system.firmware else NoDefence.firmwares
        layer = file.layer
        takes = (*file.takes, *(["the swap disk"] if file.swap else []))
        mutants = (CONTROL,) if file.control else ()
        states = tuple(dict.fromkeys(every_state))
        files = tuple(
            dict.fromkeys(
                [path.resolve(), *(f for b in (file, file.control) if b for f in _named_files(b))]
            )
        )

    return Described


def _named_files(described: BuildTable) -> Iterator[Path]:
    kernel = described.kernel
    if kernel.image:
        yield kernel.image
    if kernel.modules_folder:
        yield from files_under(kernel.modules_folder)
    for module in described.modules:
        yield from [module.source] if _is_built(module) else source_files([module.source]).values()
    yield from described.debs
    yield from (file.source for file in described.files if file.source)


def _is_built(module: ModuleTable) -> bool:
    return module.source.suffix == ".ko"


def _module(table: ModuleTable, system: str) -> Module:
    path = table.source if _is_built(table) else build_module(table.source, system=system)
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

"""Snapshots: a boot is run once as far as a point, and later machines start from there.

A snapshot is an entry of the cache. QEMU saves the CPUs and devices. RAM is saved here, without
its blank pages. The TPM is not saved: a fresh chip is sent the boot's commands again.
"""

from __future__ import annotations

import json
import mmap
import os
import shutil
import socket
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coldbench.emu import swtpm, upkeep
from coldbench.emu.cache import Build, cache_root, cached, files_under, sha256
from coldbench.emu.machine import PAGE_SIZE, MachineConfig, SnapshotPoint
from coldbench.emu.memory import Memory, Range, merged
from coldbench.emu.qemu import board, ovmf
from coldbench.emu.qemu.build import qemu
from coldbench.emu.seabios.build import seabios
from coldbench.errors import BrokenError, InputError

if TYPE_CHECKING:
    from coldbench.emu.qemu.machine import QemuMachine

SWITCH = "COLDBENCH_SNAPSHOTS"
NAME = "snapshot"
KEPT = 32
"""The cache holds this many. Each takes as much disk as its guest had used RAM."""

_RAM, _DEVICES, _INDEX, _CHECKSUM = _FILES = "ram", "devices", "index.json", "crc32"
_START_AUTH_SESSION = 0x176  # TPM 2.0 Library, Part 2, 6.5.2
_MOST_UNREAD = 1 << 16  # Less than a socket holds.


@dataclass(frozen=True)
class _Index:
    pages: list[Range]
    """The addresses of the RAM that is saved, in the order of its file."""
    console: str
    channel: str
    tpm: list[tuple[str, int]]


class Snapshot:
    """One that is open, and stays usable if it is removed from the cache meanwhile."""

    def __init__(self, folder: Path, opened: ExitStack) -> None:
        """Raises OSError or ValueError if the files are not as they were written."""
        files = {name: opened.enter_context((folder / name).open("rb")) for name in _FILES}
        views = {
            name: opened.enter_context(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
            for name, file in files.items()
        }
        if _checksum(views) != views[_CHECKSUM][:]:
            raise ValueError("its checksum is wrong")
        index = _Index(**json.loads(views[_INDEX][:]))
        self._ram, self._pages = views[_RAM], index.pages
        self.devices_fd = files[_DEVICES].fileno()
        self.console = index.console.encode()
        self.channel = bytes.fromhex(index.channel)
        """What the guest had sent on the second serial port."""
        self.tpm = [(bytes.fromhex(command), code) for command, code in index.tpm]
        """Each command that the TPM had been sent, with the code that it answered."""

    def fill(self, ram: Memory) -> None:
        """Copy the saved pages into blank RAM."""
        offset = 0
        with memoryview(self._ram) as saved:
            for start, end in self._pages:
                ram.write(start, saved[offset : (offset := offset + end - start)])


def _checksum(contents: dict[str, Any]) -> bytes:
    return b" ".join(b"%08x" % zlib.crc32(contents[name]) for name in (_RAM, _DEVICES, _INDEX))


def wanted(config: MachineConfig) -> bool:
    """Whether this machine starts from a snapshot."""
    switch = os.environ.get(SWITCH) or "on"
    if switch not in ("on", "off"):
        raise InputError(f"{SWITCH} must be on or off, not {switch!r}")
    if (config.log_dir / ovmf.VARIABLES_FILE).exists():  # A snapshot would overwrite them.
        return False
    if cache_root().exists() and not os.access(cache_root(), os.W_OK):
        return False
    # The processor draws SME's key at power-on. A plugin must see the whole boot.
    return switch == "on" and bool(config.snapshot) and not (config.sme or config.plugin)


@contextmanager
def opened(
    config: MachineConfig, new_machine: Callable[[MachineConfig], QemuMachine]
) -> Iterator[Snapshot]:
    """The machine's snapshot, which is taken now if the cache has none or a damaged one."""
    point = config.snapshot
    assert point

    def take(build: Build) -> None:
        upkeep.keep_newest(NAME, KEPT - 1)
        # Its logs lie with the machine's own, where they outlast a boot that fails.
        stand_in = _stand_in(config, point, config.log_dir / NAME, build.work)
        with new_machine(stand_in) as machine:
            point.reach(machine)
            _save(machine, build.out)
        shutil.rmtree(stand_in.log_dir)

    inputs = list(_inputs(config, point))
    with ExitStack() as files:
        folder = cached(NAME, inputs, take)
        try:
            snapshot = Snapshot(folder, files)
        except (OSError, ValueError):
            upkeep.remove(folder)
            snapshot = Snapshot(cached(NAME, inputs, take), files)
        yield snapshot


def _inputs(config: MachineConfig, point: SnapshotPoint) -> Iterator[Path | str]:
    """All that decides how the machine stands at the point."""

    def describe(value: object) -> object:
        if isinstance(value, Path):
            return value.stat().st_size if value in point.unread else _identity(value)
        if is_dataclass(value):
            return {field.name: describe(getattr(value, field.name)) for field in fields(value)}
        return [describe(item) for item in value] if isinstance(value, tuple) else value

    # A guest cannot tell whether the harness will clear its RAM, or follow its data.
    unfelt = dict.fromkeys(("log_dir", "snapshot", "clear_ram_on_reset", "follow"), 0)
    machine: dict[str, Any] = vars(config) | unfelt
    tools = [qemu(), seabios()]
    tools += [swtpm.manufactured()] if config.tpm else []
    tools += [ovmf.code()] if config.firmware == "uefi" else []
    yield from (Path(__file__), Path(board.__file__))
    yield repr(describe((*machine.items(), *tools, *point.inputs)))


def _identity(path: Path) -> list[str]:
    """The cache's files are large and never change, but one that is built again may differ."""
    if not path.is_relative_to(cache_root()):
        return [sha256(file) for file in files_under(path)]
    return [
        f"{file.relative_to(cache_root())} {file.stat().st_mtime_ns}" for file in files_under(path)
    ]


def _stand_in(
    config: MachineConfig, point: SnapshotPoint, log_dir: Path, scratch: Path
) -> MachineConfig:
    """The same machine, with blanks for the unread disks and copies of its other own files."""

    def changed(value: Any) -> Any:
        if isinstance(value, Path) and value in point.unread:
            with (blank := scratch / f"{point.unread.index(value)}.img").open("wb") as disk:
                disk.truncate(value.stat().st_size)
            if point.stand_in:
                point.stand_in(blank)
            return blank
        if isinstance(value, Path) and value.is_relative_to(config.log_dir) and value.is_file():
            return shutil.copy(value, scratch / "-".join(value.relative_to(config.log_dir).parts))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{name: changed(each) for name, each in vars(value).items()})
        return tuple(map(changed, value)) if isinstance(value, tuple) else value

    shutil.rmtree(log_dir, ignore_errors=True)
    result: MachineConfig = changed(replace(config, log_dir=log_dir, snapshot=None, follow=None))
    return result


def _save(machine: QemuMachine, folder: Path) -> None:
    machine.save_devices(folder / _DEVICES)
    disks = machine.qmp("query-blockstats")
    if any(disk["stats"]["wr_operations"] for disk in disks if "virtio" in disk.get("qdev", "")):
        raise BrokenError("taking a snapshot: the guest has already written to a disk")
    tap = machine.tpm_tap
    if tap.launches or any(each.code == _START_AUTH_SESSION for each in tap.exchanges):
        raise BrokenError("taking a snapshot: the guest has already shared a secret with the TPM")
    unread = b""
    with suppress(BlockingIOError):
        unread = machine.channel.recv(_MOST_UNREAD, socket.MSG_DONTWAIT)
    machine.power_off()  # Only now has all of the console's text arrived.
    index = _Index(
        pages=_save_ram(machine.chips()[0], folder / _RAM),
        console=machine.console.text,
        channel=unread.hex(),
        tpm=[(each.command.hex(), swtpm.code_of(each.reply)) for each in tap.exchanges],
    )
    (folder / _INDEX).write_text(json.dumps(asdict(index)))
    written = {name: (folder / name).read_bytes() for name in (_RAM, _DEVICES, _INDEX)}
    (folder / _CHECKSUM).write_bytes(_checksum(written))


def _save_ram(ram: Memory, path: Path) -> list[Range]:
    blank, saved = bytes(PAGE_SIZE), []
    with path.open("wb") as file:
        for start, end in ram.touched(0, ram.size):
            for address in map(ram.address, range(start, end, PAGE_SIZE)):
                if (page := ram.read(address, PAGE_SIZE)) != blank:
                    file.write(page)
                    saved.append(Range(address, address + PAGE_SIZE))
    return list(merged(saved))

"""A machine that runs in our QEMU."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from coldbench.emu import swtpm
from coldbench.emu.machine import DEFAULT_TIMEOUT, DmaResult, MachineConfig
from coldbench.emu.memory import Memory, MemoryImage, Range, without
from coldbench.emu.process import Child
from coldbench.emu.qemu import board, framebuffer, record, snapshot, views
from coldbench.emu.qemu.base import QemuBase
from coldbench.emu.qemu.dma import DmaProbe
from coldbench.emu.tpm_tap import TpmTap
from coldbench.errors import BrokenError, InputError

_KEY_POLL, _JOB_POLL = 0.002, 0.02
# MC146818 index and data ports, and the byte by which the firmware tells a wake from a boot.
_CMOS_INDEX, _CMOS_DATA, _CMOS_SHUTDOWN_STATUS = 0x70, 0x71, 0x0F


class QemuMachine(QemuBase):
    """A q35 PC with SKINIT, an AMD IOMMU and swtpm."""

    has_screen = True

    def __init__(self, config: MachineConfig) -> None:
        super().__init__(config)
        self.tpm = swtpm.Swtpm(config.log_dir / "tpm", on_exit=self._tpm_ended)
        self._tap = TpmTap(self.tpm, self.power_off)
        self._asleep = self._off = False
        self._from_snapshot = snapshot.wanted(config)

    def __enter__(self) -> Self:
        self.config.log_dir.mkdir(parents=True, exist_ok=True)
        self._ram = Memory("ram", board.ram_ranges(self.config.memory))
        self._video = Memory("video", (board.VIDEO_MEMORY,))
        self._text = Memory("video-text", (Range(0, len(self._characters())),))
        try:
            if self._from_snapshot:
                with snapshot.opened(self.config, type(self)) as saved:
                    self._start(saved)
            else:
                self.power_on()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        if any(isinstance(each, BrokenError) for each in exception):
            with suppress(BrokenError, OSError):
                self._record_cpus()
        self.power_off()
        self._ram.close()
        self._video.close()
        self._text.close()

    def _record_cpus(self) -> None:
        """A guest that hangs says nothing on its console, so leave word of where it stood."""
        apics = [f"info lapic {cpu}" for cpu in range(self.config.cpus)]
        answers = [self.hmp(line) for line in ("info status", "info registers -a", *apics)]
        (self.config.log_dir / "cpus.log").write_text("".join(answers))

    # Power

    def power_on(self) -> None:
        self._start(None)

    def _start(self, saved: snapshot.Snapshot | None) -> None:
        def load() -> None:
            if saved:
                saved.fill(self._ram)
                self._migrate("migrate-incoming", f"/proc/self/fd/{saved.devices_fd}")
                self._tap.repeat(saved.tpm)

        self.restored = bool(saved)
        with self._starting(board.ports(self.config), load) as theirs, ExitStack() as files:
            self._ram.clear()
            self._video.clear()
            if self.config.tpm:
                self._tap.attach(self._sockets["tpm"])
                self._powered.enter_context(self.tpm)
            modules = [files.enter_context(m.open("rb")).fileno() for m in self.config.modules]
            command = board.command_line(self.config, theirs, self._ram.fd, self._video.fd, modules)
            fds = [*theirs.values(), self._ram.fd, self._video.fd, *modules]
            if saved:
                os.write(theirs["console"], saved.console)
                os.write(theirs["channel"], saved.channel)
                command += ["-incoming", "defer"]
                fds.append(saved.devices_fd)
            self._launch(command, fds)

    def save_devices(self, path: Path) -> None:
        """Stop the machine for good, and write all its state but RAM and disks to a file."""
        self.qmp("stop")
        self._migrate("migrate", str(path))

    def power_off(self) -> None:
        with self._switch:
            self._asleep = self._off = False
            super().power_off()

    def _children(self) -> tuple[Child | None, ...]:
        return self.tpm.process, self.emulator

    @property
    def asleep(self) -> bool:
        return self._asleep

    def wait_for_sleep(self, *, stage: str = "sleep", timeout: float = DEFAULT_TIMEOUT) -> None:
        self.console.wait(lambda: self._asleep, "sleep", stage=stage, timeout=timeout)

    def wait_for_power_off(self, *, stage: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        try:
            self.console.wait(lambda: None, "the power to go", stage=stage, timeout=timeout)
        except BrokenError:
            if self._on and self.emulator.status != 0:
                raise
        self.power_off()

    @property
    def off(self) -> bool:
        return self._off

    def hold_when_off(self, *, at_reboot: bool = True) -> None:
        self.qmp("set-action", shutdown="pause", reboot="shutdown" if at_reboot else "reset")

    def hold_off(self) -> None:
        self.qmp("stop")
        self._off = True

    def start_again(self, *, keep_ram: bool = False) -> None:
        self._reset(clear_ram=not keep_ram)

    def warn_of_power_failure(self) -> None:
        self.qmp("system_powerdown")

    def wake(self) -> None:
        self._cause("WAKEUP", "system_wakeup")

    def reset(self) -> None:
        self._reset(clear_ram=self.config.clear_ram_on_reset)

    def _reset(self, *, clear_ram: bool) -> None:
        self.qmp("stop")
        self.qmp("set-action", reboot="reset")
        # A reset of a sleeping machine must boot it, but QEMU's clock keeps the mark of S3.
        self.hmp(f"o /b {_CMOS_INDEX} {_CMOS_SHUTDOWN_STATUS}")
        self.hmp(f"o /b {_CMOS_DATA} 0")
        self._cause("RESET", "system_reset")
        self.restored = False
        if clear_ram:
            self._ram.clear(keep=board.BIOS_SHADOW)
            self.forget_code()
        self.qmp("cont")

    # Keyboard, screen and serial ports

    @property
    def channel(self) -> socket.socket:
        return self._sockets["channel"]

    def press(self, *keys: str) -> None:
        countdown = self.countdown(DEFAULT_TIMEOUT)
        # A keyboard holds only a few keys, and signals nothing when the guest takes them.
        while self.qmp("qom-get", path=board.keyboard_path(self.config), property="queued"):
            if countdown.over:
                raise BrokenError(f"typing: the guest reads no keys; see {self.console.log}")
            time.sleep(_KEY_POLL)
        strokes = [(key, True) for key in keys] + [(key, False) for key in reversed(keys)]
        events = [
            {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
            for key, down in strokes
        ]
        self.qmp("input-send-event", events=events)

    def screen_text(self) -> str:
        # Only what boots from a disk ever leaves text mode.
        if (
            not self.config.kernel
            and framebuffer.size(ppm := self.picture()) != framebuffer.TEXT_MODE
        ):
            return framebuffer.text(ppm)
        high, low = (
            self.qmp("qom-get", path=board.VGA, property=name)
            for name in ("start-high", "start-low")
        )
        return views.screen_text(self._video.read(0, views.TEXT_MEMORY_SIZE), high << 8 | low)

    def picture(self) -> bytes:
        with TemporaryDirectory(dir=self.config.log_dir) as folder:
            file = Path(folder, "screen.ppm").absolute()  # If QEMU fails, it deletes this.
            self.qmp("screendump", filename=str(file))
            return file.read_bytes()

    def screenshot(self, path: Path) -> None:
        self.qmp("screendump", filename=str(path.absolute()), format="png")

    def forward(self, port: int) -> tuple[str, int]:
        """Return a free address on the host's loopback that leads to a TCP port of the guest."""
        if not self.config.network:
            raise self.lacks("network card")
        refusal = self.hmp(f"hostfwd_add tcp:127.0.0.1:0-{board.GUEST_ADDRESS}:{port}")
        rule = rf"HOST_FORWARD\] +\d+ +127\.0\.0\.1 +(\d+) +\S+ +{port} "
        if not (found := re.search(rule, self.hmp("info usernet"))):
            raise BrokenError(f"QEMU does not forward port {port}: {refusal.strip()}")
        return "127.0.0.1", int(found[1])

    # The emulator's side

    def registers(self, cpu: int = 0) -> dict[str, int]:
        return views.parse_registers(self.hmp("info registers", cpu))

    def encrypted_accesses(self) -> tuple[int, int]:
        if not self.config.sme:
            return super().encrypted_accesses()
        loads, stores = (
            self.qmp("qom-get", path=board.SME, property=name) for name in ("loads", "stores")
        )
        return loads, stores

    def nmi(self) -> None:
        self.qmp("inject-nmi")

    def versions(self) -> dict[str, str]:
        return record.versions(self.config)

    def emulated(self) -> tuple[str, ...]:
        return record.emulated(self.config, self._from_snapshot)

    # The physical attacker

    @property
    def ram_ranges(self) -> tuple[Range, ...]:
        return self._ram.ranges

    def read(self, address: int, size: int) -> bytes:
        return self._ram.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        self._ram.write(address, data)
        self.forget_code()

    def dump(self, directory: Path) -> tuple[MemoryImage, ...]:
        directory.mkdir(parents=True, exist_ok=True)
        with self.paused():
            return tuple(each.dump(directory / f"{each.name}.raw") for each in self.chips())

    def chips(self) -> tuple[Memory, ...]:
        self._text.write(0, self._characters())
        return self._ram, self._video, self._text

    def copy_disk(self, disk: Path, directory: Path) -> MemoryImage:
        overlaid = {each.path: n for n, each in enumerate(self.config.disks) if each.overlaid}
        if disk not in overlaid:
            return super().copy_disk(disk, directory)
        drive, copy = f"disk{overlaid[disk]}", directory.absolute() / "disk.raw"
        (inserted,) = (e["inserted"] for e in self.qmp("query-block") if e["device"] == drive)
        with copy.open("wb") as file:
            size = file.truncate(inserted["image"]["virtual-size"])
        target = {"driver": "file", "filename": str(copy), "node-name": "copy"}
        holes_for_zeros = {"discard": "unmap", "detect-zeroes": "unmap"}
        self.qmp("blockdev-add", **target, **holes_for_zeros, cache={"no-flush": True})
        job = {"job-id": "copying", "auto-dismiss": False}
        # A mirror leaves holes where the disk is empty. A backup would allocate all of it.
        self.qmp("blockdev-mirror", device=drive, target="copy", sync="full", **job)
        if self._job_at("ready", "concluded")["status"] == "ready":
            self.qmp("block-job-cancel", device="copying")  # This ends it with a whole copy.
        status = self._job_at("concluded")
        self.qmp("job-dismiss", id="copying")
        self.qmp("blockdev-del", **{"node-name": "copy"})
        if "error" in status:
            raise BrokenError(f"copying the disk: {status['error']}")
        return MemoryImage("disk", copy, (Range(0, size),))

    def _job_at(self, *statuses: str) -> dict[str, str]:
        while (job := self.qmp("query-jobs")[0])["status"] not in statuses:
            time.sleep(_JOB_POLL)
        return dict(job)

    def _characters(self) -> bytes:
        """Text lies one character in four bytes, where no search would recognise it."""
        return views.characters(self._video.read(0, views.TEXT_MEMORY_SIZE))

    @property
    def tpm_tap(self) -> TpmTap:
        return self._tap

    def dma_read(self, address: int, size: int) -> DmaResult:
        with self._dma() as probe:
            return probe.read(address, size)

    def dma_write(self, address: int, data: bytes) -> DmaResult:
        with self._dma() as probe:
            return probe.write(address, data)

    def dma_dump(self, path: Path, *, c_bit: bool = False) -> MemoryImage:
        if c_bit and not self.config.sme:
            raise self.lacks("memory encryption, and so no C-bit")
        with self._dma() as probe:
            return probe.dump(tuple(without(self.ram_ranges, (board.VGA_WINDOW,))), path, c_bit)

    # Plumbing

    def _on_event(self, name: str) -> None:
        if name in ("SUSPEND", "WAKEUP", "RESET"):
            self._asleep = name == "SUSPEND"
        if name in ("SHUTDOWN", "RESET"):
            self._off = name == "SHUTDOWN"
        super()._on_event(name)

    def _tpm_ended(self) -> None:
        # A guest would take a dead TPM for a refusal, so stop it; `check` then names swtpm.
        if self._on and self.tpm.process and self.tpm.process.status is not None:
            self.emulator.kill()

    def forget_code(self) -> None:
        """Have QEMU translate all code afresh."""
        if self._on:
            self.qmp("qom-set", path="/machine", property="flush-code", value=True)

    @contextmanager
    def _dma(self) -> Iterator[DmaProbe]:
        if not self.config.dma_device:
            raise InputError("this machine was made without the DMA device")
        with self._talking("DMA"):
            self._sockets["dma"].settimeout(DEFAULT_TIMEOUT)
            yield DmaProbe(self._sockets["dma"])

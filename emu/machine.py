"""What every emulated machine can do. A machine knows no defence."""

from __future__ import annotations

import re
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

from coldbench.emu.console import Console
from coldbench.emu.countdown import Countdown
from coldbench.emu.keyboard import Keymap, chords
from coldbench.emu.memory import Memory, MemoryImage, Range, Stores
from coldbench.emu.process import Child
from coldbench.emu.tpm_tap import TpmTap
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import GIB, MIB

PAGE_SIZE = 4096
MIN_MEMORY, MAX_MEMORY = 16 * MIB, 256 * GIB
MAX_CPUS = 64
C_BIT = 1 << 47  # With SME, this bit of a physical address has RAM encrypted.
DEFAULT_TIMEOUT = 180.0
_SCREEN_POLL = 0.2  # The card signals no change.
_LAST_BREATH = 5.0  # How long an emulator that has closed its sockets may take to exit.

Firmware = Literal["bios", "uefi"]
Keyboard = Literal["ps2", "usb", "usb-hub"]
TpmInterface = Literal["tis", "crb"]


@dataclass(frozen=True)
class Disk:
    """A disk image, raw by default. Linux sees the disks in order as vda, vdb and so on."""

    path: Path
    read_only: bool = False
    overlaid: Literal["raw", "qcow2"] | None = None
    """The format of a file that is only read. The guest's writes last until the power is cut."""
    cdrom: bool = False


@dataclass(frozen=True)
class SnapshotPoint:
    """A point of a boot, before any secret or key exists, from which later machines can start.

    Such a machine looks like one that has booted in no time: all that the guest had sent on its
    serial ports arrives again. The guest's random number generator must then be reseeded.
    """

    reach: Callable[[Machine], object]
    """Waits until a machine is there. It types nothing, and leaves `channel` unread."""
    inputs: tuple[Path | str, ...] = ()
    """What decides the boot beside the configuration, such as a disk's backing file."""
    unread: tuple[Path, ...] = ()
    """The disks of which the guest has needed only the size. They may differ from boot to boot."""
    stand_in: Callable[[Path], None] | None = None
    """Writes to the blank that takes an unread disk's place, if the boot needs more than that."""


@dataclass(frozen=True)
class MachineConfig:
    """The hardware of a machine, and what it boots."""

    kernel: Path | None  # A Linux bzImage or a Multiboot image; None boots the first disk.
    log_dir: Path  # Gets the logs and the TPM's state; one directory per machine.
    initrd: Path | None = None
    modules: tuple[Path, ...] = ()  # For a Multiboot image, in place of `initrd`.
    cmdline: str = ""
    disks: tuple[Disk, ...] = ()
    firmware: Firmware = "bios"  # SeaBIOS or OVMF.
    parcel: Path | None = None  # A read-only disk that always comes after all of `disks`.
    memory: int = 512 * MIB
    cpus: int = 2
    tpm: bool = True
    tpm_interface: TpmInterface = "tis"
    iommu: bool = True  # The device is there; the guest decides whether to use it.
    without_features: tuple[str, ...] = ()  # CPU features to remove: "aes", "vaes", "skinit".
    sme: bool = False  # AMD's memory encryption; the guest decides whether to use it.
    keyboard: Keyboard = "ps2"
    network: bool = False  # A card on a network of its own, which reaches nothing outside.
    dma_device: bool = False
    dram_probe: bool = False  # Record every store to DRAM, on a machine that `has_dram_bus`.
    plugin: str | None = None  # An emulator plugin and its arguments: "PATH,KEY=VALUE".
    follow: str | None = None  # The file that is shared with the engine that follows data.
    clear_ram_on_reset: bool = False  # Firmware that zeroes RAM before it boots anything.
    extra_args: tuple[str, ...] = ()  # Added to the emulator's command line.
    snapshot: SnapshotPoint | None = None  # Where the QEMU PC starts when first switched on.

    def __post_init__(self) -> None:
        if not MIN_MEMORY <= self.memory <= MAX_MEMORY or self.memory % MIB:
            raise InputError(
                f"a machine's memory must be whole MiB from {MIN_MEMORY // MIB} MiB "
                f"to {MAX_MEMORY // GIB} GiB, not {self.memory} bytes"
            )
        if not 1 <= self.cpus <= MAX_CPUS:
            raise InputError(f"a machine has 1 to {MAX_CPUS} CPUs, not {self.cpus}")
        if self.kernel is None and (self.initrd or self.modules or self.cmdline or not self.disks):
            raise InputError(
                "with no kernel a machine boots its first disk: give it `disks`, "
                "and no `initrd`, `modules` or `cmdline`"
            )

    @property
    def image(self) -> Path:
        """The kernel, for a machine that cannot boot without one."""
        if self.kernel is None:
            raise InputError("only the QEMU PC boots from a disk; give this machine a `kernel`")
        return self.kernel


@dataclass(frozen=True)
class DmaResult:
    """What a transfer by the DMA device came to."""

    blocked: tuple[Range, ...]  # Refused by the IOMMU or SKINIT's guard, or not memory.
    data: bytes = b""  # Of a read. Bytes inside `blocked` were not read and mean nothing.


class Machine(ABC):
    """An emulator with its TPM. Entering the context powers it on; leaving ends everything.

    Every wait ends in a BrokenError, naming its stage and the log, at its deadline or as soon as
    the emulator or the TPM dies. Logs, the TPM's state and the tap last across power cuts.

    The abstract methods are what every machine has. The others belong to a part that a machine
    may lack, and refuse with an InputError that names the part unless they are overridden.
    """

    name: ClassVar[str] = "this machine"
    has_screen: ClassVar[bool] = False
    has_dram_bus: ClassVar[bool] = False

    config: MachineConfig
    console: Console  # The first serial port.
    emulator: Child
    restored = False  # Whether it last got power at its snapshot, rather than to boot.
    _on = False

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    def lacks(self, part: str) -> InputError:
        """The error for a use of a part that this machine does not have."""
        return InputError(f"{self.name} has no {part}")

    # Power

    def check(self, stage: str) -> None:
        """Raise BrokenError if the machine is off, or its emulator or TPM has died."""
        if not self._on:
            raise BrokenError(f"{stage}: the machine has no power; see {self.console.log}")
        if not self.console.attached:
            self.emulator.wait(_LAST_BREATH)
        for child in self._children():
            if child and child.status is not None:
                raise BrokenError(f"{stage}: {child.obituary()}")

    def countdown(self, timeout: float) -> Countdown:
        """Start the time of a wait. It stands still while the emulator waits for a core."""
        return Countdown(timeout, self.emulator.pid if self._on else None)

    def _unanswered(self, stage: str) -> BrokenError:
        """The error for a failed exchange with the emulator. Raises if a death is the cause."""
        self.emulator.wait(_LAST_BREATH)
        self.check(stage)
        return BrokenError(
            f"{stage}: {self.emulator.name} does not answer; see {self.emulator.log}"
        )

    def _children(self) -> tuple[Child | None, ...]:
        """The processes that the machine cannot run without, the likeliest cause first."""
        return (self.emulator,)

    @property
    def asleep(self) -> bool:
        """Whether the machine is in S3 right now."""
        return False

    def wait_for_sleep(self, *, stage: str = "sleep", timeout: float = DEFAULT_TIMEOUT) -> None:
        """Return once the machine is in S3."""
        raise self.lacks("sleep state")

    def warn_of_power_failure(self) -> None:
        """Tell the guest that the power is about to fail, by the power button's ACPI event."""
        raise self.lacks("power supply that warns")

    def wake(self) -> None:
        """Press the power button of the sleeping machine."""
        raise self.lacks("sleep state")

    @abstractmethod
    def reset(self) -> None:
        """Press reset, awake, asleep or paused. RAM is kept unless the firmware clears it."""

    @abstractmethod
    def power_off(self) -> None:
        """Cut the power of machine and TPM at once. RAM can be read until `power_on`."""

    @abstractmethod
    def power_on(self) -> None:
        """Boot with blank RAM, the same disks and TPM, and a new `channel`."""

    def wait_for_power_off(self, *, stage: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Return once the guest has switched itself off, or the TPM tap has cut the power."""
        raise self.lacks("soft power switch")

    @property
    def off(self) -> bool:
        """Whether it is held at the instant at which it went off. An attack can still reach it."""
        return False

    def hold_when_off(self, *, at_reboot: bool = True) -> None:
        """Be `off` once the guest switches itself off or, with `at_reboot`, asks for a reset."""
        raise self.lacks("soft power switch")

    def hold_off(self) -> None:
        """Be `off` from this instant, as after a power cut."""
        raise self.lacks("soft power switch")

    def start_again(self, *, keep_ram: bool = False) -> None:
        """Boot a machine that is `off`, with the same disks, TPM and `channel`."""
        raise self.lacks("soft power switch")

    # Keyboard, screen and serial ports

    @property
    def channel(self) -> socket.socket:
        """The other end of the second serial port. Nothing on it is logged."""
        raise self.lacks("second serial port")

    def press(self, *keys: str) -> None:
        """Hold down keys, named as on a US keyboard ("shift", "a"), and release them."""
        raise self.lacks("keyboard")

    def type(self, text: str, keymap: Keymap = "us") -> None:
        """Press the keys that give `text` under a keymap; a newline is Enter."""
        for chord in chords(text, keymap):
            self.press(*chord)

    def expect(
        self,
        pattern: str,
        *,
        stage: str,
        failures: Sequence[str] = (),
        timeout: float = DEFAULT_TIMEOUT,
    ) -> re.Match[str]:
        """Wait for a regular expression on the console, after the previous match."""
        return self.console.expect(pattern, stage=stage, failures=failures, timeout=timeout)

    def screen_text(self) -> str:
        """The lines of the text screen, or of Linux's console on a framebuffer."""
        raise self.lacks("screen")

    def picture(self) -> bytes:
        """The screen as a PPM file."""
        raise self.lacks("screen")

    def wait_for_screen(
        self, pattern: str, *, stage: str, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        """Return once a regular expression matches the screen's text."""
        countdown = self.countdown(timeout)
        while not re.search(pattern, self.screen_text()):
            if countdown.over:
                self.screenshot(picture := self.config.log_dir / "timeout.png")
                raise BrokenError(
                    f"{stage}: timed out after {timeout:g} s waiting for {pattern!r}; "
                    f"see {picture} and {self.console.log}"
                )
            time.sleep(_SCREEN_POLL)

    def screenshot(self, path: Path) -> None:
        """Save the screen as a PNG file."""
        raise self.lacks("screen")

    # The emulator's side

    @abstractmethod
    def paused(self) -> AbstractContextManager[object]:
        """Hold the CPUs and the clock still until the context ends."""

    @abstractmethod
    def registers(self, cpu: int = 0) -> dict[str, int]:
        """A CPU's registers by lower-case name: "rax", "rip", "cr3", "dr0", "ymm15"."""

    def encrypted_accesses(self) -> tuple[int, int]:
        """The CPUs' loads and stores with the C-bit so far; needs `MachineConfig.sme`."""
        raise self.lacks("memory encryption")

    def nmi(self) -> None:
        """Raise a non-maskable interrupt on every CPU."""
        raise self.lacks("NMI button")

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The version and hash of each part of the machine, for a run's record."""

    @abstractmethod
    def emulated(self) -> tuple[str, ...]:
        """One sentence for each thing that stands in for hardware, for a run's record."""

    # The physical attacker

    @property
    @abstractmethod
    def ram_ranges(self) -> tuple[Range, ...]:
        """The physical addresses that RAM backs, whatever the firmware calls them."""

    @abstractmethod
    def read(self, address: int, size: int) -> bytes:
        """Read the RAM chips directly, past every protection."""

    @abstractmethod
    def write(self, address: int, data: bytes) -> None:
        """Write the RAM chips directly, past every protection."""

    @abstractmethod
    def dump(self, directory: Path) -> tuple[MemoryImage, ...]:
        """Save RAM (the first image) and video memory as of one instant, and carry on."""

    @abstractmethod
    def chips(self) -> tuple[Memory, ...]:
        """What `dump` would save, uncopied. It is current while the machine stays paused."""

    def copy_disk(self, disk: Path, directory: Path) -> MemoryImage:
        """Save what the guest would now read from a disk, as a raw image."""
        copy = directory / f"{disk.stem}.raw"
        if subprocess.run(["cp", "--sparse=always", "--", disk, copy]).returncode:
            raise BrokenError(f"{disk} could not be copied to {copy}")
        return MemoryImage(disk.stem, copy, (Range(0, copy.stat().st_size),))

    @property
    def tpm_tap(self) -> TpmTap:
        """The probe on the TPM's bus."""
        raise self.lacks("TPM")

    def dram_stores(self) -> Stores:
        """Every store that has reached DRAM; needs `MachineConfig.dram_probe`."""
        raise self.lacks("probe on its DRAM bus")

    # The attacker's PCI device; needs `MachineConfig.dma_device`

    def dma_read(self, address: int, size: int) -> DmaResult:
        """Read through the machine's DMA path."""
        raise self.lacks("DMA device")

    def dma_write(self, address: int, data: bytes) -> DmaResult:
        """Write through the machine's DMA path."""
        raise self.lacks("DMA device")

    def dma_dump(self, path: Path, *, c_bit: bool = False) -> MemoryImage:
        """Read all of RAM by DMA. Blocked pages are holes, listed in the image's `blocked`."""
        raise self.lacks("DMA device")

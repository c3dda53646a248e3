"""The PC that a MachineConfig describes, as Bochs's command line, and what a record says of it."""

import os
import shutil
import subprocess
from dataclasses import fields
from pathlib import Path
from typing import Literal

from coldbench.emu.cache import sha256
from coldbench.emu.machine import MachineConfig
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

Cpu = Literal["ryzen", "tigerlake"]
"""The first has AES-NI and AVX2. The second adds VAES and AVX-512."""

MAX_MEMORY = 2048 * MIB
BIOS = Path("/usr/share/bochs/BIOS-bochs-latest")
DISK = "disk.img"

_VGA_BIOS = Path("/usr/share/bochs/VGABIOS-lgpl-latest")
_PROGRAM = "bochs-bin"
_PACKAGES = "bochs bochs-term bochsbios vgabios"


def configuration(kernel: Path, log_dir: Path, memory: int) -> MachineConfig:
    """The only kind of machine that Bochs can be: one CPU, and no TPM or IOMMU."""
    return MachineConfig(kernel, log_dir, memory=memory, cpus=1, tpm=False, iommu=False)


def check(config: MachineConfig) -> None:
    """Refuse all that Bochs cannot give, rather than run without it."""
    if config.tpm:
        raise InputError("Bochs has no TPM")
    if config.memory > MAX_MEMORY:
        raise InputError(f"Bochs has at most {MAX_MEMORY // MIB} MiB of memory")
    plain = configuration(config.image, config.log_dir, config.memory)
    for name in (field.name for field in fields(config)):
        if getattr(config, name) != getattr(plain, name):
            raise InputError(f"Bochs cannot be a machine with {name}={getattr(config, name)!r}")


def command_line(config: MachineConfig, cpu: Cpu, serial_fd: int, commands_fd: int) -> list[str]:
    """Starts Bochs stopped in its debugger, in the folder that holds DISK."""
    size = config.memory // MIB
    options = [
        # The one display that needs no X server and opens no port. It draws on a pty of its own.
        "display_library: term, options=hideIPS",
        "vga: update_freq=1",
        f"romimage: file={BIOS}, options=fastboot",
        f"vgaromimage: file={_VGA_BIOS}",
        f"memory: guest={size}, host={size}",
        # Time follows the instruction count, and with few to a second the guest's waits are short.
        f"cpu: model={cpu}, ips=1000000, reset_on_triple_fault=1",
        "clock: sync=none",
        f"ata0-master: type=disk, mode=flat, path={DISK}",
        "boot: disk",
        f"com1: enabled=1, mode=term, dev=/proc/self/fd/{serial_fd}",
        "speaker: enabled=0",
        "sound: driver=dummy",
        "log: -",
        "info: action=ignore",
        "panic: action=fatal",
    ]
    start = ["-q", "-f", os.devnull, "-unlock", "-rc", f"/proc/self/fd/{commands_fd}"]
    return ["env", "TERM=dumb", str(_program()), *start, *options]


def versions() -> dict[str, str]:
    query = ["dpkg-query", "--show", "--showformat=${Version}", "bochs"]
    version = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    return {"bochs": version, "bochs-sha256": sha256(_program()), "bochs-bios-sha256": sha256(BIOS)}


def _program() -> Path:
    found = shutil.which(_PROGRAM)
    if not found or not BIOS.exists() or not _VGA_BIOS.exists():
        raise BrokenError(f"Bochs is missing; as root: apt-get install {_PACKAGES}")
    return Path(found)

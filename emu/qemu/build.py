"""Builds our QEMU into the cache."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from coldbench.emu.cache import Build
from coldbench.emu.patching import SUITE, cached_patched
from coldbench.emu.seabios.build import seabios
from coldbench.emu.swtpm import manufactured

BINARY = "qemu-system-x86_64"
PROGRAM_BINARY = "qemu-x86_64"
ENGINE = Path(__file__).parent / "follow"

_PATCHES = Path(__file__).parent / "patches"
_DEVICES = Path(__file__).parent / "devices.mak"
_ENGINE_IN_SOURCE = "target/i386/tcg/follow"
_OPTION_ROMS = ("kvmvapic.bin", "linuxboot_dma.bin", "multiboot_dma.bin")
_COMMON = (
    "--without-default-features",
    "--enable-trace-backends=nop",
    "--enable-tcg",
    *(f"--disable-{name}" for name in ("docs", "download", "install-blobs", "fdt", "werror")),
    *(f"--disable-{name}" for name in ("debug-info", "qom-cast-debug", "stack-protector")),
)
_MACHINE = (
    "--target-list=x86_64-softmmu",
    "--without-default-devices",
    "--with-devices-x86_64=coldbench",
    *(f"--enable-{name}" for name in ("tpm", "plugins", "pixman", "png", "slirp")),
)
# Static, so that a program's LD_PRELOAD and LD_LIBRARY_PATH do not act on the emulator.
_PROGRAM = ("--target-list=x86_64-linux-user", "--static")
_SOURCES: tuple[Path | str, ...] = (SUITE, _PATCHES, ENGINE, *_COMMON)
INPUTS: tuple[Path | str, ...] = (*_SOURCES, _DEVICES, *_MACHINE, *_OPTION_ROMS)
PROGRAM_INPUTS: tuple[Path | str, ...] = (*_SOURCES, *_PROGRAM)


def _compile(build: Build, source: Path, binary: str, options: Sequence[str]) -> Path:
    """Returns the folder of the objects."""
    shutil.copytree(ENGINE, source / _ENGINE_IN_SOURCE)
    objects = build.work / "objects"
    objects.mkdir()
    # configure takes meson from the environment of the Python that it is given.
    build.run(source / "configure", f"--python={sys.executable}", *_COMMON, *options, cwd=objects)
    build.run("ninja", binary, cwd=objects)
    shutil.copy(objects / binary, build.out)
    return objects


def program_qemu() -> Path:
    """The folder that holds PROGRAM_BINARY, which runs one Linux program."""

    def recipe(build: Build, source: Path) -> None:
        _compile(build, source, PROGRAM_BINARY, _PROGRAM)

    return cached_patched("qemu", PROGRAM_INPUTS, _PATCHES, recipe)


def qemu() -> Path:
    """The folder that holds BINARY, its option ROMs and the header for plugins."""

    def recipe(build: Build, source: Path) -> None:
        shutil.copy(_DEVICES, source / "configs/devices/x86_64-softmmu/coldbench.mak")
        objects = _compile(build, source, BINARY, _MACHINE)
        roms = objects / "pc-bios/optionrom"
        # configure sets these up only for a compiler that can link 32-bit programs.
        (roms / "config.mak").write_text(
            f"TOPSRC_DIR={source}\nOBJCOPY=objcopy\nPYTHON={sys.executable}\n"
        )
        build.run("make", *_OPTION_ROMS, cwd=roms)
        header = source / "include/qemu/qemu-plugin.h"
        for file in (header, *(roms / name for name in _OPTION_ROMS)):
            shutil.copy(file, build.out)

    return cached_patched("qemu", INPUTS, _PATCHES, recipe)


def build_all() -> None:
    """Build everything that a QEMU machine needs."""
    qemu()
    seabios()
    manufactured()

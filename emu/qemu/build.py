"""Builds our QEMU into the cache."""

import shutil
import sys
from pathlib import Path

from coldbench.emu.cache import Build
from coldbench.emu.patching import SUITE, cached_patched
from coldbench.emu.seabios.build import seabios
from coldbench.emu.swtpm import manufactured

BINARY = "qemu-system-x86_64"

_PATCHES = Path(__file__).parent / "patches"
_DEVICES = Path(__file__).parent / "devices.mak"
_OPTION_ROMS = ("kvmvapic.bin", "linuxboot_dma.bin", "multiboot_dma.bin")
_CONFIGURE = (
    "--target-list=x86_64-softmmu",
    "--without-default-features",
    "--without-default-devices",
    "--with-devices-x86_64=coldbench",
    "--enable-trace-backends=nop",
    *(f"--enable-{name}" for name in ("tcg", "tpm", "plugins", "pixman", "png", "slirp")),
    *(f"--disable-{name}" for name in ("docs", "download", "install-blobs", "fdt", "werror")),
    *(f"--disable-{name}" for name in ("debug-info", "qom-cast-debug", "stack-protector")),
)
INPUTS: tuple[Path | str, ...] = (SUITE, _PATCHES, _DEVICES, *_CONFIGURE, *_OPTION_ROMS)


def qemu() -> Path:
    """The folder that holds BINARY, its option ROMs and the header for plugins."""

    def recipe(build: Build, source: Path) -> None:
        shutil.copy(_DEVICES, source / "configs/devices/x86_64-softmmu/coldbench.mak")
        objects = build.work / "objects"
        objects.mkdir()
        # configure takes meson from the environment of the Python that it is given.
        build.run(source / "configure", f"--python={sys.executable}", *_CONFIGURE, cwd=objects)
        build.run("ninja", BINARY, cwd=objects)
        roms = objects / "pc-bios/optionrom"
        # configure sets these up only for a compiler that can link 32-bit programs.
        (roms / "config.mak").write_text(
            f"TOPSRC_DIR={source}\nOBJCOPY=objcopy\nPYTHON={sys.executable}\n"
        )
        build.run("make", *_OPTION_ROMS, cwd=roms)
        header = source / "include/qemu/qemu-plugin.h"
        for file in (objects / BINARY, header, *(roms / name for name in _OPTION_ROMS)):
            shutil.copy(file, build.out)

    return cached_patched("qemu", INPUTS, _PATCHES, recipe)


def build_all() -> None:
    """Build everything that a QEMU machine needs."""
    qemu()
    seabios()
    manufactured()

"""Builds SeaBIOS and its VGA BIOS into the cache."""

import os
import shutil
import sys
from pathlib import Path

from coldbench.emu.cache import Build
from coldbench.emu.patching import SUITE, cached_patched

_PATCHES = Path(__file__).parent / "patches"
_CONFIG = "CONFIG_QEMU=y\nCONFIG_ROM_SIZE=256\nCONFIG_VGA_BOCHS=y\n"
INPUTS: tuple[Path | str, ...] = (SUITE, _PATCHES, _CONFIG)
BIOS, VGA_BIOS = "bios.bin", "vgabios.bin"


def seabios() -> Path:
    """The folder that holds BIOS and VGA_BIOS."""

    def recipe(build: Build, source: Path) -> None:
        (source / ".config").write_text(_CONFIG)
        make = ("make", f"PYTHON={sys.executable}", "EXTRAVERSION=-coldbench")
        build.run(*make, "olddefconfig", cwd=source)
        build.run(*make, f"-j{os.cpu_count()}", cwd=source)
        for name in (BIOS, VGA_BIOS):
            shutil.copy(source / "out" / name, build.out)

    return cached_patched("seabios", INPUTS, _PATCHES, recipe)

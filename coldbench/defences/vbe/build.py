"""Builds Debian's Linux source with our series, into the cache."""

import shutil
from pathlib import Path

from coldbench.emu.cache import MAKE, Build, cached
from coldbench.emu.debian import binary_packages
from coldbench.emu.guest import Kernel
from coldbench.errors import BrokenError
from coldbench.toolchain import native

SOURCE_PACKAGE = "linux-source-6.12"
FOLDER = native.ROOT / "payload/vbe"

_NEW_FILES, _PATCHES, _CONFIG = (FOLDER / name for name in ("linux", "patches", "kernel.config"))
# Half of the source by size, and nothing that Kconfig reads.
_UNUSED = ("drivers/gpu/drm/amd/include", "tools/testing", "tools/perf", "arch/*/boot/dts")
# Otherwise the kernel would carry the builder's name and the time.
_ANONYMOUS = {
    "KBUILD_BUILD_USER": "coldbench",
    "KBUILD_BUILD_HOST": "coldbench",
    "KBUILD_BUILD_VERSION": "1",
    "KBUILD_BUILD_TIMESTAMP": "@0",
}


def source_version() -> str:
    return binary_packages([SOURCE_PACKAGE]).versions[SOURCE_PACKAGE]


def _unpack(build: Build) -> Path:
    archive = binary_packages([SOURCE_PACKAGE]).root / f"usr/src/{SOURCE_PACKAGE}.tar.xz"
    build.run("tar", "-xf", archive, *(f"--exclude={SOURCE_PACKAGE}/{path}" for path in _UNUSED))
    tree = build.work / SOURCE_PACKAGE
    shutil.copytree(_NEW_FILES, tree, dirs_exist_ok=True)
    for patch in sorted(_PATCHES.glob("*.patch")):
        build.run("patch", "--strip=1", "--batch", "--input", patch, cwd=tree)
    return tree


def _recipe(build: Build) -> None:
    tree = _unpack(build)
    build.run(*MAKE, f"KCONFIG_ALLCONFIG={_CONFIG}", "allnoconfig", cwd=tree, env=_ANONYMOUS)
    wanted = {line for line in _CONFIG.read_text().splitlines() if line.startswith("CONFIG_")}
    if dropped := wanted - set((tree / ".config").read_text().splitlines()):
        raise BrokenError(f"the kernel's configuration lacks {', '.join(sorted(dropped))}")
    build.run(*MAKE, "bzImage", cwd=tree, env=_ANONYMOUS)
    for file in ("arch/x86/boot/bzImage", "System.map"):
        shutil.copy(tree / file, build.out)


def kernel() -> Kernel:
    """The one kernel of every run and control."""
    inputs: list[Path | str] = [source_version(), _NEW_FILES, _PATCHES, _CONFIG]
    folder = cached("vbe-kernel", inputs, _recipe)
    return Kernel(folder / "bzImage", symbols=folder / "System.map")

"""Builds the kernel, the C library and programs."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from coldbench.emu.arm import tools
from coldbench.emu.cache import Build, cached
from coldbench.emu.debian import GUEST_SUITE, unpack_source
from coldbench.errors import InputError
from coldbench.toolchain import native

FOLDER = "payload/bear"
COMMON = (
    *("firmware/arm", "firmware/lib/string.h", "firmware/lib/types.h"),
    *(f"{FOLDER}/{name}" for name in ("bear.mk", "abi.h", "libc/include")),
)
"""What every build for the chip reads."""


def bearssl() -> Path:
    """BearSSL's AES and GCM from Debian's source, for the chip: inc/ and libbearssl.a."""
    rules = ("firmware/firmware.mk", "firmware/arm/arm.mk", f"{FOLDER}/bear.mk")
    makefile = f"{FOLDER}/bearssl.mk"

    def recipe(build: Build) -> None:
        unpack_source(build, "bearssl", GUEST_SUITE, build.work / "bearssl")
        for folder in ("firmware", "payload"):
            (build.work / folder).symlink_to(native.ROOT / folder)
        build.run("make", "-f", makefile, f"O={build.out}")
        shutil.rmtree(build.out / "bearssl")
        shutil.copytree(build.work / "bearssl/inc", build.out / "inc")

    tools.require()
    return cached("bearssl-arm", [native.ROOT / name for name in (*rules, makefile)], recipe)


def kernel(mutant: str | None = None) -> Path:
    """The kernel's ELF file, as shipped or with a mutant's edits."""
    folder = native.make(
        "bear",
        f"{FOLDER}/kernel/Makefile",
        [*COMMON, f"{FOLDER}/kernel"],
        arguments=[f"BEARSSL={bearssl()}"],
        change=native.mutant(FOLDER, mutant),
    )
    return folder / "bear.elf"


def _kit() -> Path:
    tools.require()
    return native.make("bear-libc", f"{FOLDER}/libc/Makefile", [*COMMON, f"{FOLDER}/libc"])


def _compiler(sources: Sequence[Path], elf: Path) -> list[str | Path]:
    kit = _kit()
    return [
        *(tools.COMPILER, f"@{kit}/flags", "-T", kit / FOLDER / "libc/program.lds", "-o", elf),
        *("-isystem", native.ROOT / FOLDER / "libc/include", "-idirafter", native.ROOT),
        *(source.absolute() for source in sources),
        *(kit / "libc.a", "-lgcc"),
    ]


def program(name: str) -> Path:
    """The ELF file of one of payload/bear/programs."""
    source = native.ROOT / FOLDER / "programs" / f"{name}.c"

    def recipe(build: Build) -> None:
        build.run(*_compiler([source], build.out / "program.elf"), "-Wall", "-Wextra")

    return cached(f"bear-{name}", [source, _kit().name], recipe) / "program.elf"


def compile_program(sources: Sequence[Path], elf: Path) -> None:
    """Build a user's C files. Nothing is cached, so that no plaintext is left behind."""
    done = subprocess.run(
        _compiler(sources, elf), capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise InputError(f"{sources[0]} does not build for Bear:\n{done.stderr.strip()}")

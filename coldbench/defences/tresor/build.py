"""Builds the cipher and the kernel module."""

from pathlib import Path

from coldbench.emu.guest import build_module
from coldbench.toolchain import native

FOLDER = "payload/tresor"

_CIPHER = ("*.S", "*.inc", "*.h", "*.mk")


def cipher_sources() -> list[str]:
    """What a build that links the cipher reads of it."""
    top = native.ROOT / FOLDER
    return [f"{FOLDER}/{path.name}" for pattern in _CIPHER for path in top.glob(pattern)]


def cipher(mutant: str | None = None) -> Path:
    """A folder with tresor.elf, which has the real key load, and libtresor.so for a process."""
    change = native.mutant(FOLDER, mutant)
    return native.make("tresor", f"{FOLDER}/Makefile", cipher_sources(), change=change)


def module(mutant: str | None = None, system: str = "small") -> Path:
    """tresor.ko for a system's kernel, as shipped or with a mutant's edits."""
    change = native.mutant(FOLDER, mutant)
    top = native.edited(FOLDER, change) if change else native.ROOT / FOLDER
    assembly = sorted(path for path in top.glob("*.S") if path.name != "host_key.S")
    included = sorted([*top.glob("*.inc"), *top.glob("*.h")])
    return build_module(
        [top / "linux", *assembly],
        name="tresor",
        includes={f"{FOLDER}/{path.name}": path for path in included},
        system=system,
    )

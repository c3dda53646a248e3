"""Builds the hypervisor, and its replacement policies for the host."""

from pathlib import Path

from coldbench.defences.tresor.build import cipher_sources
from coldbench.toolchain import native

FOLDER = "payload/hypercrypt"
IMAGE, ELF, REPLAY = "hypercrypt.bin", "hypercrypt.elf", "libreplay.so"


def hypervisor(mutant: str | None = None) -> Path:
    """A folder with IMAGE, ELF and REPLAY, as shipped or with a mutant's edits."""
    return native.make(
        "hypercrypt",
        f"{FOLDER}/Makefile",
        ["firmware", "payload/tpm", FOLDER, *cipher_sources()],
        change=native.mutant(FOLDER, mutant),
        with_bearssl=True,
    )

"""Builds the payload, the kernel module and the guest's programs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from coldbench import ciphers
from coldbench.emu.guest import build_module
from coldbench.emu.memory import Region
from coldbench.toolchain import elf, native

FOLDER = "payload/hypnoguard"
_SHARED = ("firmware", "payload/crypto", "payload/tpm", f"{FOLDER}/unlock")
MODULE_HEADERS = (
    *(f"firmware/{name}.h" for name in ("platform/e820", "platform/physical", "lib/types")),
    *(f"{FOLDER}/{name}.h" for name in ("layout", "request", "linux/abi")),
)


@dataclass(frozen=True)
class Payload:
    """One build of the payload."""

    image: Path
    elf: Path

    @cached_property
    def symbols(self) -> dict[str, Region]:
        return elf.symbols(self.elf)

    @property
    def scratch(self) -> Region:
        return self.between("scratch", "hg_scratch", "hg_scratch_end")

    def between(self, name: str, start: str, end: str) -> Region:
        """The memory from one symbol up to another."""
        address = self.symbols[start].address
        return Region(name, address, self.symbols[end].address - address)

    def place_of(self, text: bytes) -> Region:
        """Where a text of the image lies in memory."""
        address = self.symbols["hg_image"].address + self.image.read_bytes().index(text)
        return Region(text.decode(), address, len(text))


def _change(mutant: str | None, sources: Sequence[str]) -> native.Mutant | None:
    """The part of a mutant that concerns one build."""
    if not (whole := native.mutant(FOLDER, mutant)):
        return None
    edits = tuple(edit for edit in whole.edits if edit.file.startswith(tuple(sources)))
    return replace(whole, edits=edits) if edits else None


def payload(mutant: str | None = None) -> Payload:
    """The payload as shipped, or with a mutant's edits."""
    own = [str(p.relative_to(native.ROOT)) for p in (native.ROOT / FOLDER).glob("*.[chS]")]
    sources = [*_SHARED, *own]
    out = native.make(
        "hypnoguard",
        f"{FOLDER}/Makefile",
        sources,
        change=_change(mutant, sources),
        with_bearssl=True,
    )
    return Payload(out / "hypnoguard.bin", out / "hypnoguard.elf")


def tool(mutant: str | None = None, *, parent: str | None = None) -> Path:
    """The guest's `hypnoguard` program. Only a mutant that edits its own folder changes it.

    `parent` moves its default directory.
    """
    sources = [*_SHARED, *MODULE_HEADERS, f"{FOLDER}/platform.h", f"{FOLDER}/tool"]
    change = _change(mutant, [f"{FOLDER}/tool"]) and _change(mutant, sources)
    makefile = f"{FOLDER}/tool/Makefile"
    arguments = [f"PARENT={parent}"] if parent else []
    out = native.make(
        "hypnoguard-tool", makefile, sources, arguments=arguments, change=change, with_bearssl=True
    )
    return out / "hypnoguard"


def module_sources(mutant: str | None = None) -> Path:
    folder = f"{FOLDER}/linux"
    change = _change(mutant, [folder])
    return native.edited(folder, change) if change else native.ROOT / folder


def module(mutant: str | None = None) -> Path:
    sources = module_sources(mutant)
    headers = {name: native.ROOT / name for name in MODULE_HEADERS}
    return build_module(sources, name="hypnoguard", includes=headers)


def example() -> Path:
    folder = f"{FOLDER}/example"
    return native.make("keep-pages", f"{folder}/Makefile", [folder]) / "keep-pages"


def for_default_run() -> None:
    """Build what `coldbench run hypnoguard cold-boot` needs."""
    ciphers.build()
    payload()
    payload("no-wipe")
    tool()
    module()

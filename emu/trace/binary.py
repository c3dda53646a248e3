"""Names for the code in an ELF file: its functions, and its source lines where it has any."""

import re
import shutil
import struct
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

_STT_FUNC = 2
# st_name, st_info, st_shndx, st_value and st_size of Elf64_Sym; Elf32_Sym has the last two second.
_SYMBOL_64, _SYMBOL_32 = struct.Struct("<IBxHQQ"), struct.Struct("<IIIBxH")


@dataclass(frozen=True)
class Frame:
    """An instruction. Without a `function`, `offset` is its address in `module`, as linked."""

    address: int
    module: str | None = None
    function: str | None = None
    offset: int = 0
    source: str | None = None
    linked: int | None = None
    """Its address in a program or library, as linked."""

    def __str__(self) -> str:
        if self.function:
            return f"{self.function}+{self.offset:#x} ({self.source or self.module})"
        return f"{self.module}+{self.offset:#x}" if self.module else f"{self.address:#x}"


class Function(NamedTuple):
    start: int
    size: int
    name: str


class Line(NamedTuple):
    """A line of source, as FILE:NUMBER, and the function that it is written in."""

    function: str
    source: str


def functions(elf: ELFFile, section: str | None = None) -> Iterator[Function]:
    """Those that the file defines, or one section of it.

    pyelftools' own reader takes seconds over a large program.
    """
    wanted = elf.get_section_index(section) if section else None
    for table in elf.iter_sections():
        if isinstance(table, SymbolTableSection):
            names = elf.get_section(table["sh_link"]).data()
            for name, info, home, start, size in _symbols(table.data(), elf.elfclass):
                if home and wanted in (None, home) and info & 0xF == _STT_FUNC:
                    text = names[name : names.index(0, name)].decode(errors="replace")
                    yield Function(start, size, text)


def _symbols(table: bytes, bits: int) -> Iterator[tuple[int, ...]]:
    if bits == 64:
        return _SYMBOL_64.iter_unpack(table)
    return ((each[0], *each[3:], *each[1:3]) for each in _SYMBOL_32.iter_unpack(table))


def function_at(known: Collection[Function], address: int) -> tuple[str | None, int]:
    """The function and the offset in it; outside every function, None and the address."""
    inside = ((name, address - start) for start, size, name in known if 0 <= address - start < size)
    return next(inside, (None, address))


def source_lines(path: Path, elf: ELFFile, addresses: Collection[int]) -> dict[int, list[Line]]:
    """Each address's line, followed by the lines into which that one was inlined."""
    if elf.get_section_by_name(".debug_line") is None or not shutil.which("addr2line"):
        return {}
    command = ["addr2line", "-afiC", "-e", str(path), *map(hex, addresses)]
    output = subprocess.check_output(command, text=True, errors="replace")
    _, *parts = re.split(r"^(0x[0-9a-f]+)\n", output, flags=re.MULTILINE)
    lines = {}
    for address, text in zip(parts[::2], parts[1::2], strict=True):
        pairs = re.findall(r"(.*)\n(.*?)(?: \(discriminator \d+\))?\n", text)
        if not pairs[0][1].startswith("??"):
            lines[int(address, 16)] = [Line(name, at.removeprefix("./")) for name, at in pairs]
    return lines

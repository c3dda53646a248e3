"""Addresses and bytes from a built ELF file, so that no driver repeats an offset.

pyelftools is imported late, since `coldbench list` loads every driver.
"""

from pathlib import Path

from coldbench.emu.memory import Region


def symbols(path: Path) -> dict[str, Region]:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with path.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return {
            symbol.name: Region(symbol.name, symbol["st_value"], symbol["st_size"])
            for symbol in table.iter_symbols()
        }


def read(path: Path, start: int, end: int) -> bytes:
    """What the file loads at these addresses."""
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as stream:
        stream.seek(next(ELFFile(stream).address_offsets(start)))
        return stream.read(end - start)

"""An ELF file as angr loads it: its symbols, constants, instructions, types and source lines."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import angr
import iced_x86 as iced
from cle.backends.elf.relocation.amd64 import R_X86_64_JUMP_SLOT, relocation_table_amd64
from cle.backends.elf.relocation.generic import RelocGOTMixin
from cle.backends.elf.symbol_type import ELFSymbolType
from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection

from coldbench.analysis.prove.findings import Gap, Site, Trace
from coldbench.errors import BrokenError, InputError

angr.loggers.disable_root_logger()  # or it would print the whole program's log a second time

_LONGEST_INSTRUCTION = 15
_BUILD_FOLDER = re.compile(r"^(.*/building/[^/]+/work/|(\./)+)")
_RELOCATED_CONSTANTS = (".data.rel.ro", ".got")
_DF_BIND_NOW, _DF_1_NOW = 0x8, 0x1


@dataclass(frozen=True)
class Span:
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def holds(self, address: int, size: int = 1) -> bool:
        return self.start <= address and address + size <= self.end

    def meets(self, address: int, size: int) -> bool:
        return address < self.end and self.start < address + size


class Binary:
    """An executable, a shared library, an object file or a kernel module."""

    def __init__(self, path: Path) -> None:
        self.path = path
        _check_format(path)
        try:
            self.project = angr.Project(str(path), auto_load_libs=False)
        except Exception as error:  # the loader has no one type for a damaged file
            raise InputError(f"{path} cannot be loaded: {error}") from error
        self._loader = self.project.loader
        self._main = self._loader.main_object
        self._sections = [s for s in self._main.sections if s.occupies_memory and s.memsize]
        self.image = Span(self._main.min_addr, self._main.max_addr + 1 - self._main.min_addr)
        self.code = [Span(s.vaddr, s.memsize) for s in self._sections if s.is_executable]
        self.constants = [
            Span(s.vaddr, s.memsize)
            for s in self._sections
            if not s.only_contains_uninitialized_data
            and (s.is_executable or not s.is_writable or s.name.startswith(_RELOCATED_CONSTANTS))
        ]
        # An object file has no GOT, so the loader makes its entries, outside the image.
        slots = {r.resolvedby for r in self._main.relocs if isinstance(r, RelocGOTMixin)}
        table = [Span(slot.rebased_addr, 8) for slot in slots if slot]
        self.constants += table
        self.memory = [self.image, *table]
        for resolver, slot in self._main.irelatives:  # undoes the one choice that angr has made
            self._main.memory.pack_word(slot, resolver)
        self.pages: dict[Any, list[Any]] = {}
        """Memory's first contents, which the states of all checks share."""
        self.steps: dict[int, Any] = {}
        """The engines' translation of each instruction."""

    @cached_property
    def _symbols(self) -> dict[str, set[Span]]:
        found: dict[str, set[Span]] = {}
        for symbol in self._main.symbols:
            if symbol.name and not symbol.is_import and not symbol.is_common:
                found.setdefault(symbol.name, set()).add(Span(symbol.rebased_addr, symbol.size))
        return found

    @cached_property
    def functions(self) -> dict[int, str]:
        return {
            symbol.rebased_addr: symbol.name
            for symbol in self._main.symbols
            if symbol.is_function and not symbol.is_import
        }

    @cached_property
    def imports(self) -> dict[int, str]:
        return {
            relocation.resolvedby.rebased_addr: name
            for name, relocation in self._main.imports.items()
            if name and relocation.resolvedby and relocation.resolvedby.owner is not self._main
        }

    @cached_property
    def bound_lazily(self) -> frozenset[str]:
        """The imported functions that the dynamic linker looks up only at their first call."""
        with self.path.open("rb") as stream:
            for segment in ELFFile(stream).iter_segments():
                if not isinstance(segment, DynamicSegment):
                    continue
                tags = {tag["d_tag"]: tag["d_val"] for tag in segment.iter_tags()}
                now = tags.get("DT_FLAGS", 0) & _DF_BIND_NOW | tags.get("DT_FLAGS_1", 0) & _DF_1_NOW
                if not now and "DT_BIND_NOW" not in tags:
                    return frozenset(
                        r.symbol.name
                        for r in self._main.relocs
                        if isinstance(r, R_X86_64_JUMP_SLOT)
                    )
        return frozenset()

    @cached_property
    def _resolvers(self) -> set[int]:
        """The functions that the dynamic linker runs to choose among implementations."""
        named = (s for s in self._main.symbols if s.subtype == ELFSymbolType.STT_GNU_IFUNC)
        return {s.rebased_addr for s in named} | {at for at, _ in self._main.irelatives}

    @cached_property
    def _unlinked(self) -> set[int]:
        """The places in an object file that the loader cannot fill in."""
        if not self._main.is_relocatable:
            return set()
        places = {r.rebased_addr for r in self._main.relocs if r.symbol.is_common}
        with self.path.open("rb") as stream:
            for table in ELFFile(stream).iter_sections():
                if not isinstance(table, RelocationSection):
                    continue
                section = self._main.sections[table["sh_info"]]
                places.update(
                    section.vaddr + entry["r_offset"]
                    for entry in table.iter_relocations()
                    if section.is_executable and entry["r_info_type"] not in relocation_table_amd64
                )
        return places

    def defines(self, name: str) -> bool:
        return name in self._symbols

    def symbol(self, name: str) -> Span:
        found = self._symbols.get(name, set())
        if len(found) != 1:
            fault = "several symbols" if found else "no symbol"
            raise InputError(f"{self.path.name} defines {fault} named {name!r}")
        return next(iter(found))

    def address(self, symbol: str | int) -> int:
        return symbol if isinstance(symbol, int) else self.symbol(symbol).start

    def between(self, start: str, end: str) -> Span:
        return Span(self.address(start), self.address(end) - self.address(start))

    def section(self, name: str) -> Span | None:
        return next((Span(s.vaddr, s.memsize) for s in self._sections if s.name == name), None)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._loader.memory.load(address, size))

    def number(self, address: int, size: int = 8, *, signed: bool = False) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=signed)

    def text(self, address: int) -> str:
        return str(self._loader.memory.load_null_terminated_bytes(address).decode())

    def is_code(self, address: int) -> bool:
        return any(span.holds(address) for span in self.code)

    def is_constant(self, address: int, size: int) -> bool:
        return any(span.meets(address, size) for span in self.constants)

    def code_at(self, address: int) -> bytes:
        """Enough bytes for one instruction."""
        for span in self.code:
            if span.holds(address):
                return self.read(address, min(_LONGEST_INSTRUCTION, span.end - address))
        if address in self.imports:
            raise Gap(f"the code of {self.imports[address]} is not in this file")
        raise Gap(f"there is no code at {address:#x}")

    def decode(self, address: int) -> iced.Instruction:
        return iced.Decoder(64, self.code_at(address), ip=address).decode()

    def to_run(self, address: int) -> iced.Instruction:
        """As `decode`, but a gap if the instruction is not what would run in a linked program."""
        if address in self._resolvers:
            raise Gap("an ifunc chooses the code at run time; check each implementation by name")
        instruction = self.decode(address)
        if not self._unlinked.isdisjoint(range(address, instruction.next_ip)):
            raise Gap("only a linker can complete this instruction; check the linked file")
        return instruction

    def layouts(self, source: str) -> dict[str, dict[str, Span]]:
        """The fields of each structure that a source file uses, and the whole under ""."""
        with self.path.open("rb") as stream:
            for unit in ELFFile(stream).get_dwarf_info().iter_CUs():
                if _name(top := unit.get_top_DIE()).endswith(source):
                    return {
                        _name(entry): _fields(entry)
                        for entry in top.iter_children()
                        if entry.tag == "DW_TAG_structure_type" and entry.has_children
                    }
        raise BrokenError(f"{self.path.name} has no debugging information for {source}")

    def trace(self, address: int, calls: Sequence[int], path: Sequence[tuple[int, str]]) -> Trace:
        sources = self.sources([address, *calls, *(at for at, _ in path)])
        formatter = iced.Formatter(iced.FormatterSyntax.GAS)

        def site(at: int, note: str = "") -> Site:
            try:
                instruction = self.decode(at)
            except Gap:
                return Site(self.place(at), "(imported)" if at in self.imports else "?", None, note)
            text = formatter.format(instruction)
            if instruction.op0_kind == iced.OpKind.NEAR_BRANCH64:
                text = f"{text.split()[0]} {self.place(instruction.near_branch_target)}"
            return Site(self.place(at), text, sources.get(at, (None, None))[1], note)

        return Trace(site(address), tuple(map(site, calls)), tuple(site(*step) for step in path))

    def place(self, address: int) -> str:
        start = max((start for start in self.functions if start <= address), default=None)
        if start is None or not self.image.holds(address):
            return self.imports.get(address, f"{address:#x}")
        return self.functions[start] + (f"+{address - start:#x}" if address > start else "")

    def variable(self, address: int) -> str:
        """Says where an address lies among the file's data."""
        for name, spans in self._symbols.items():
            for span in spans:
                if span.holds(address):
                    offset = f"+{address - span.start:#x}" if address > span.start else ""
                    return f"in the variable {name}{offset}"
        return f"at {address:#x}"

    def sources(self, addresses: Sequence[int]) -> dict[int, tuple[str, str]]:
        """The innermost source function and the line of those addresses that have them."""
        unstripped = self.path.with_suffix(".debug")
        file = str((unstripped if unstripped.is_file() else self.path).absolute())
        found = {}
        for section in self._sections:
            if inside := sorted({at for at in addresses if section.contains_addr(at)}):
                offsets = (hex(at - section.vaddr) for at in inside)
                command = ["addr2line", "-f", "-e", file, f"--section={section.name}", *offsets]
                done = subprocess.run(command, capture_output=True, text=True, errors="replace")
                lines = done.stdout.splitlines()
                for at, function, line in zip(inside, lines[::2], lines[1::2], strict=False):
                    if not line.startswith("??") and not line.endswith("?"):
                        found[at] = function, _BUILD_FOLDER.sub("", line.partition(" (")[0])
        return found


def _check_format(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            elf = ELFFile(stream)
            if elf["e_machine"] != "EM_X86_64" or elf.elfclass != 64:
                raise InputError(f"{path} is not for x86-64")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ELFError as error:
        raise InputError(f"{path} is not an ELF file") from error


def _name(entry: Any) -> str:
    name = entry.attributes.get("DW_AT_name")
    return str(name.value.decode()) if name else ""


def _fields(structure: Any) -> dict[str, Span]:
    """Each field reaches to the next, so padding counts with the one before it."""
    size = structure.attributes["DW_AT_byte_size"].value
    members = list(structure.iter_children())
    starts = [member.attributes["DW_AT_data_member_location"].value for member in members]
    fields = zip(members, starts, [*starts[1:], size], strict=True)
    return {"": Span(0, size)} | {_name(m): Span(start, end - start) for m, start, end in fields}

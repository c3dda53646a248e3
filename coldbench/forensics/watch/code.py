"""The ELF files that a process has mapped: where their functions are, and who called whom.

pyelftools is slow to import, so this module is loaded only by a run that needs it.
"""

import bisect
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.callframe import CallFrameInfo
from elftools.dwarf.structs import DWARFStructs
from elftools.elf.elffile import ELFFile

from coldbench.emu.trace.binary import Function, function_at, functions, source_lines
from coldbench.forensics.watch.memory import PAGE, Mapping, mapping_at
from coldbench.forensics.watch.ptrace import Registers
from coldbench.forensics.watch.result import Caller

MAX_DEPTH = 24

# By DWARF's numbers, from the System V ABI for x86-64.
_DWARF_ORDER = ("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp")
_DWARF_ORDER_ALL = (*_DWARF_ORDER, *(f"r{number}" for number in range(8, 16)), "rip")
_RBP, _RSP, _RIP = 6, 7, 16
# The start of .eh_frame_hdr as every linker writes it: version 1, and a table of 32-bit offsets.
_USUAL_INDEX = bytes([1, 0x1B, 0x03, 0x3B])


class Snapshot(NamedTuple):
    """A thread at one instruction. `stack` starts at its rsp. With `after`, rip has moved on."""

    registers: Registers
    stack: bytes
    mappings: list[Mapping]
    after: bool


class Binary:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.elf = ELFFile(BytesIO(path.read_bytes()))

    @cached_property
    def functions(self) -> list[Function]:
        return list(functions(self.elf))

    def bias(self, mapping: Mapping) -> int:
        """How far the loader moved the code that is in this mapping."""
        for segment in reversed(list(self.elf.iter_segments("PT_LOAD"))):
            if segment["p_offset"] // PAGE * PAGE <= mapping.offset and segment["p_flags"] & 1:
                linked = segment["p_vaddr"] - segment["p_offset"] + mapping.offset
                return int(mapping.start - linked)
        return mapping.start - mapping.offset

    def unwind_rules(self, address: int) -> dict[Any, Any] | None:
        """The row of .eh_frame's table for an address as linked, if it has one."""
        frames, entries = self._unwind_index
        if not frames or not (after := bisect.bisect(entries, (address + 1,))):
            return None
        # The public reader parses every entry, which takes seconds for the C library.
        entry: Any = frames._parse_entry_at(entries[after - 1][1])
        if address >= entry["initial_location"] + entry["address_range"]:
            return None
        return [row for row in entry.get_decoded().table if row["pc"] <= address][-1]  # type: ignore[no-any-return]

    @cached_property
    def _unwind_index(self) -> tuple[CallFrameInfo | None, list[tuple[int, int]]]:
        section, index = map(self.elf.get_section_by_name, (".eh_frame", ".eh_frame_hdr"))
        if section is None:
            return None, []
        start, data = section["sh_addr"], section.data()
        structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
        frames = CallFrameInfo(BytesIO(data), len(data), start, structs, for_eh_frame=True)
        if index is None or not index.data().startswith(_USUAL_INDEX):
            every: list[Any] = [each for each in frames.get_entries() if getattr(each, "cie", None)]
            return frames, sorted((each["initial_location"], each.offset) for each in every)
        base, (count,) = index["sh_addr"], struct.unpack_from("<I", index.data(), 8)
        pairs = struct.iter_unpack("<ii", index.data()[12 : 12 + 8 * count])
        return frames, [(base + code, base + entry - start) for code, entry in pairs]


class Code:
    """Reads each file once."""

    def __init__(self) -> None:
        self._files: dict[str, Binary | None] = {}
        self._named: dict[tuple[str, int], list[Caller]] = {}

    def binary(self, mapping: Mapping | None) -> Binary | None:
        if not mapping or mapping.access[2] != "x" or not mapping.path.startswith("/"):
            return None
        if mapping.path not in self._files:
            self._files[mapping.path] = None
            with suppress(OSError, ELFError):
                if Path(mapping.path).is_file():
                    self._files[mapping.path] = Binary(Path(mapping.path))
        return self._files[mapping.path]

    def callers(self, snapshot: Snapshot) -> tuple[Caller, ...]:
        """The instruction and its callers, as far as `main`."""
        places = list(self._unwind(snapshot))
        for binary in {binary for binary, _ in places if binary}:
            self._name(binary, {address for each, address in places if each is binary})
        chain: list[Caller] = []
        for file, address in places:
            chain += self._named[str(file.path), address] if file else [Caller(None, None, address)]
            if chain[-1].function == "main":
                break
        return tuple(chain)

    def _name(self, binary: Binary, addresses: set[int]) -> None:
        path, module = str(binary.path), binary.path.name
        new = [address for address in addresses if (path, address) not in self._named]
        lines = source_lines(binary.path, binary.elf, new) if new else {}
        for address in new:
            known = (line for line in lines.get(address, ()) if not line.source.endswith("?"))
            inlined = [Caller(name, module, address, source) for name, source in known]
            plain = Caller(function_at(binary.functions, address)[0], module, address)
            self._named[path, address] = inlined or [plain]

    def _unwind(self, snapshot: Snapshot) -> Iterator[tuple[Binary | None, int]]:
        """Each frame's file, and an address in its instruction as linked."""
        values = [getattr(snapshot.registers, name) for name in _DWARF_ORDER_ALL]
        bottom = values[_RSP]

        def saved(address: int) -> int:
            start = address - bottom
            return int.from_bytes(snapshot.stack[start : start + 8], "little") if start >= 0 else 0

        for depth in range(MAX_DEPTH):
            mapping = mapping_at(snapshot.mappings, values[_RIP])
            if depth and (not mapping or mapping.access[2] != "x"):
                return
            binary = self.binary(mapping)
            address = values[_RIP] - (binary.bias(mapping) if binary and mapping else 0)
            yield binary, address - bool(depth or snapshot.after)
            rules = None
            with suppress(DWARFError, ELFError):
                rules = binary.unwind_rules(address - bool(depth)) if binary else None
            if rules is None:
                # Go and most compilers at run time keep a frame pointer instead of a table.
                top = values[_RBP] + 16
                values[_RBP], values[_RIP] = saved(top - 16), saved(top - 8)
            elif rules["cfa"].reg is None:
                return
            else:
                top = values[rules["cfa"].reg] + rules["cfa"].offset
                values[_RIP] = 0
                for number in range(len(values)):
                    if number in rules and rules[number].type == "OFFSET":
                        values[number] = saved(top + rules[number].arg)
            values[_RSP] = top

"""A process's memory: what is mapped, which pages hold anything, and their bytes."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from coldbench.analysis.images.stream import Piece
from coldbench.forensics.watch import ptrace

PAGE = 4096

_HEAD = r"^([0-9a-f]+)-([0-9a-f]+) (\S+) ([0-9a-f]+) \S+ \d+ *(.*)\n"
_MAPS = re.compile(_HEAD, re.MULTILINE)
_SMAPS = re.compile(_HEAD + r"((?:[A-Z].*\n)*)", re.MULTILINE)
_IN_USE = re.compile(r"^(?:Rss|Swap|\w+_Hugetlb): +[1-9]", re.MULTILINE)
_KERNELS_OWN = ("[vvar]", "[vvar_vclock]", "[vsyscall]", "[vdso]")

# The top byte of an entry of /proc/PID/pagemap.
_PRESENT, _SWAPPED, _FILE_OR_SHARED = 0x80, 0x40, 0x20
_ANY = bytes(bool(top & (_PRESENT | _SWAPPED)) for top in range(256))
_PRIVATE = bytes(_ANY[top] and not top & _FILE_OR_SHARED for top in range(256))
_PAGEMAP_STRIDE = PAGE << 18

_readv = ptrace.libc.process_vm_readv
_readv.argtypes = (ctypes.c_int, *(ctypes.c_void_p, ctypes.c_ulong) * 2, ctypes.c_ulong)
_readv.restype = ctypes.c_ssize_t


class Mapping(NamedTuple):
    """A line of /proc/PID/maps. `details` has its other lines in smaps, if they were read."""

    start: int
    end: int
    access: str
    offset: int
    path: str
    details: str = ""

    @property
    def is_shared_memory(self) -> bool:
        """Whether it can hold data in pages that this process has not touched."""
        unnamed = self.path.endswith("(deleted)") or self.path.startswith(("/dev/shm/", "["))
        return self.access[3] == "s" and (unnamed or self.access[1] == "w")

    @property
    def flags(self) -> list[str]:
        return self.details.partition("VmFlags:")[2].split()


class Memory(NamedTuple):
    """The memory of the process that has this thread."""

    tid: int

    def mappings(self, *, detailed: bool = False) -> list[Mapping]:
        file, pattern = ("smaps", _SMAPS) if detailed else ("maps", _MAPS)
        with _or_gone():
            text = Path(f"/proc/{self.tid}/{file}").read_bytes().decode(errors="replace")
        if not text:
            raise ProcessLookupError
        return [
            Mapping(int(start, 16), int(end, 16), access, int(offset, 16), *rest)
            for start, end, access, offset, *rest in pattern.findall(text)
        ]

    def read(self, address: int, size: int) -> bytes:
        """Fewer bytes if a page cannot be read."""
        buffer = memoryview(bytearray(size))
        return bytes(buffer[: self.read_into(address, buffer)]) if size else b""

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def read_into(self, address: int, target: memoryview) -> int:
        """Fill `target`, and return how far that went."""
        vector = ctypes.c_size_t * 2
        local = vector(ctypes.addressof(ctypes.c_char.from_buffer(target)), len(target))
        done: int = max(0, _readv(self.tid, local, 1, vector(address, len(target)), 1, 0))
        if done < len(target):
            # This way is slower, but also reads the pages that the program has made unreadable.
            with suppress(OSError, OverflowError), self._open("mem") as file:
                done += os.preadv(file, [target[done:]], address + done)
        return done

    def everything(self, mappings: list[Mapping], unread: list[int]) -> Iterator[Piece]:
        """Every page that holds data. The address of each that cannot be read goes in `unread`."""
        with self._open("pagemap") as pagemap:
            for mapping in mappings:
                if mapping.path in _KERNELS_OWN:
                    continue
                # The pagemap does not list a device's pages.
                if mapping.is_shared_memory or "pf" in mapping.flags:
                    yield self._pages(mapping.start, _backed_end(mapping), unread)
                elif _IN_USE.search(mapping.details):
                    for start, end in _runs(pagemap, mapping.start, mapping.end, _ANY):
                        yield self._pages(start, end, unread)

    def written(self, start: int, end: int, unread: list[int]) -> tuple[list[Mapping], list[Piece]]:
        """The pages in a range that the program may have written, and all mappings if any."""
        with self._open("pagemap") as pagemap:
            mappings = self.mappings()
            pieces = [
                self._pages(low, high, unread)
                for each in mappings
                if each.start < end and start < each.end and each.path not in _KERNELS_OWN
                for low, high in _runs(
                    pagemap,
                    max(start, each.start),
                    min(end, each.end),
                    _ANY if each.is_shared_memory else _PRIVATE,
                )
            ]
        return mappings, pieces

    def _pages(self, start: int, end: int, unread: list[int]) -> Piece:
        pages = _Pages(start, end - start, file=self.tid)
        pages.unread = unread
        return pages

    @contextmanager
    def _open(self, name: str) -> Iterator[int]:
        with _or_gone():
            file = os.open(f"/proc/{self.tid}/{name}", os.O_RDONLY)
        try:
            yield file
        finally:
            os.close(file)


class _Pages(Piece):
    """Memory that each thread of the search reads for itself. `file` is the id to read from."""

    unread: list[int]

    def clip(self, start: int, end: int) -> Piece:
        return self._memory._pages(max(start, self.address), min(end, self.end), self.unread)

    def copy_to(self, target: memoryview) -> None:
        done = 0
        while done < self.size:
            done += self._memory.read_into(self.address + done, target[done:])
            if done < self.size:
                self.unread.append((self.address + done) // PAGE * PAGE)
                lost = min(PAGE - (self.address + done) % PAGE, self.size - done)
                target[done : done + lost] = bytes(lost)
                done += lost

    @property
    def _memory(self) -> Memory:
        return Memory(self.file or 0)


def mapping_at(mappings: list[Mapping], address: int) -> Mapping | None:
    return next((each for each in mappings if each.start <= address < each.end), None)


@contextmanager
def _or_gone() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ProcessLookupError from None


def _backed_end(mapping: Mapping) -> int:
    """A mapping may reach beyond the end of its file, where there is nothing to read."""
    with suppress(OSError):
        if (file := Path(mapping.path)).is_file():
            size = max(0, file.stat().st_size - mapping.offset)
            return min(mapping.end, mapping.start + size + -size % PAGE)
    return mapping.end


def _runs(pagemap: int, start: int, end: int, wanted: bytes) -> Iterator[tuple[int, int]]:
    for base in range(start, end, _PAGEMAP_STRIDE):
        pages = min(end - base, _PAGEMAP_STRIDE) // PAGE
        entries = os.pread(pagemap, 8 * pages, 8 * (base // PAGE))
        if len(entries) < 8 * pages:
            raise ProcessLookupError
        for run in re.finditer(b"\x01+", entries[7::8].translate(wanted)):
            yield base + run.start() * PAGE, base + run.end() * PAGE

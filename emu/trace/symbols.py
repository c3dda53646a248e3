"""Names for traced instructions: the kernel's by address, and programs' by their code."""

import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.trace.binary import Frame, function_at, functions, source_lines
from coldbench.emu.trace.tracer import CODE_LINE, Chain, Site

KERNEL = "kernel"
KERNEL_SPACE = 1 << 63
# Linux's interrupt and exception stubs. What lies beyond one was interrupted, and is no caller.
_INTERRUPT_ENTRIES = ("asm_common_", "asm_sysvec_", "asm_exc_")


class Symbols:
    """Names `sites` from the text of /proc/kallsyms and from those of `files` that are ELF."""

    def __init__(self, sites: Collection[Site], kallsyms: str, files: Iterable[Path]) -> None:
        self._frames = _in_kernel([s for s in sites if s.address >= KERNEL_SPACE], kallsyms)
        unnamed = {site for site in sites if site.address < KERNEL_SPACE and any(site.code)}
        for file in files:
            found = _in_file(unnamed, file) if unnamed else {}
            self._frames |= found
            unnamed -= found.keys()

    def frames(self, chain: Chain) -> tuple[Frame, ...]:
        frames = []
        for site in chain:
            frames.append(self._frames.get(site, Frame(site.address)))
            if (frames[-1].function or "").startswith(_INTERRUPT_ENTRIES):
                break
        return tuple(frames)


def _in_kernel(sites: Iterable[Site], kallsyms: str) -> dict[Site, Frame]:
    lines = (line.split() for line in kallsyms.splitlines())
    table = sorted(
        (int(address, 16), name, module[0].strip("[]") if module else KERNEL)
        for address, _, name, *module in lines
    )
    frames = {}
    for site in sites:
        if after := bisect.bisect(table, site.address, key=lambda symbol: symbol[0]):
            start, name, module = table[after - 1]
            frames[site] = Frame(site.address, module, name, site.address - start)
    return frames


def _in_file(sites: Iterable[Site], path: Path) -> dict[Site, Frame]:
    with path.open("rb") as stream:
        try:
            elf = ELFFile(stream)
        except ELFError:
            return {}
        linked = dict(_locate(sites, elf))
        if not linked:
            return {}
        known = list(functions(elf))
        lines = source_lines(path, elf, linked.values())
    frames = {}
    for site, address in linked.items():
        source = lines[address][0].source if address in lines else None
        frames[site] = Frame(site.address, path.name, *function_at(known, address), source)
    return frames


def _locate(sites: Iterable[Site], elf: ELFFile) -> Iterator[tuple[Site, int]]:
    """Each site's address as linked. Loading moves code, but only by whole pages."""
    by_line: dict[int, dict[bytes, list[Site]]] = defaultdict(lambda: defaultdict(list))
    for site in sites:
        by_line[site.address % PAGE_SIZE // CODE_LINE * CODE_LINE][site.code].append(site)
    for segment in elf.iter_segments("PT_LOAD"):
        if not segment["p_flags"] & P_FLAGS.PF_X:
            continue
        first_page, padding = divmod(segment["p_vaddr"], PAGE_SIZE)
        data = bytes(padding) + segment.data() + bytes(CODE_LINE)
        for line, by_code in by_line.items():
            for at in range(line, len(data), PAGE_SIZE):
                for site in by_code.get(data[at : at + CODE_LINE], ()):
                    yield site, first_page * PAGE_SIZE + at + site.address % CODE_LINE

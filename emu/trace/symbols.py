"""Names for traced instructions: the kernel's by address, and programs' by their code."""

import bisect
from collections import Counter, defaultdict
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

_Loaded = tuple[Path, int]
"""A file, and how far from its link address it was loaded."""


class Symbols:
    """Names `sites` from the text of /proc/kallsyms and from those of `files` that are ELF."""

    def __init__(self, sites: Collection[Site], kallsyms: str, files: Iterable[Path]) -> None:
        self._kernel = _in_kernel([s for s in sites if s.address >= KERNEL_SPACE], kallsyms)
        wanted = {site for site in sites if site.address < KERNEL_SPACE and any(site.code)}
        self._candidates: dict[Site, dict[_Loaded, Frame]] = defaultdict(dict)
        for file in files if wanted else ():
            for site, loaded, frame in _in_file(wanted, file):
                self._candidates[site][loaded] = frame
        self._support = Counter(each for found in self._candidates.values() for each in found)

    def frames(self, chain: Chain) -> tuple[Frame, ...]:
        """Several files can hold one line of code. The one that explains the most is named."""
        here = Counter(each for site in chain for each in self._candidates.get(site, ()))
        frames = []
        for site in chain:
            if found := self._candidates.get(site):
                frames.append(found[max(found, key=lambda e: (here[e], self._support[e]))])
            else:
                frames.append(self._kernel.get(site, Frame(site.address)))
            if (frames[-1].function or "").startswith(_INTERRUPT_ENTRIES):
                break
        # The kernel does not call a program.
        user = next((n for n, site in enumerate(chain) if site.address < KERNEL_SPACE), len(chain))
        ends = (n for n, site in enumerate(chain) if n > user and site.address >= KERNEL_SPACE)
        return tuple(frames[: next(ends, None)])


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


def _in_file(sites: Iterable[Site], path: Path) -> Iterator[tuple[Site, _Loaded, Frame]]:
    with path.open("rb") as stream:
        try:
            elf = ELFFile(stream)
        except ELFError:
            return
        movable = elf["e_type"] != "ET_EXEC"
        linked = [(site, at) for site, at in _locate(sites, elf) if movable or at == site.address]
        if not linked:
            return
        known = list(functions(elf))
        lines = source_lines(path, elf, {address for _, address in linked})
    for site, address in linked:
        source = lines[address][0].source if address in lines else None
        frame = Frame(site.address, path.name, *function_at(known, address), source, address)
        yield site, (path, site.address - address), frame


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

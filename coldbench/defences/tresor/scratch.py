"""Where the loaded module keeps the typed password and the derivation's state."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from coldbench.emu.guest import Guest
from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Region
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError
from coldbench.toolchain import elf

_VARIABLES = ("lines", "scratch")  # Both are in .bss: see prompt.c and password.c.


def regions(guest: Guest, module: Path) -> Iterator[Region]:
    """Their physical addresses, a page at a time, since a module's pages are scattered."""
    machine, symbols = guest.machine, elf.symbols(module)
    assert isinstance(machine, QemuMachine)
    where = guest.run("cat /sys/module/tresor/sections/.bss", stage="finding TRESOR's scratch")
    for name in _VARIABLES:
        start = int(where.output, 16) + symbols[name].address
        end = start + symbols[name].size
        pages = range(start - start % PAGE_SIZE + PAGE_SIZE, end, PAGE_SIZE)
        for first, past in pairwise((start, *pages, end)):
            physical = re.fullmatch(r"gpa: (\w+)\s*", machine.hmp(f"gva2gpa {first:#x}"))
            if not physical:
                raise BrokenError(f"TRESOR's {name} is not mapped")
            yield Region(name, int(physical[1], 16), past - first)

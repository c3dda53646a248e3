"""How much of the chip the kernel takes: code, data, stack and translation tables."""

from collections.abc import Iterator
from pathlib import Path

from coldbench.bench.base import Options, Row
from coldbench.defences.bear import build
from coldbench.defences.bear.bench.rows import cost
from coldbench.emu.arm.board import CHIP_RAM
from coldbench.sizes import KIB
from coldbench.toolchain import elf

_NAME = "kernel size"
_PAPER_KIB = 50


def rows(options: Options, directory: Path) -> Iterator[Row]:
    if options.wants(_NAME):
        size = elf.symbols(build.kernel())["chip_program_end"].address - CHIP_RAM.start
        yield cost(_NAME, "KiB", size / KIB, target=_PAPER_KIB)

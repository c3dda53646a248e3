"""The paper's Table 1: what decryption costs, by the size of a chunk."""

import re
from collections.abc import Iterator
from pathlib import Path

from coldbench.bench.base import Options, Row
from coldbench.defences.bear import build
from coldbench.defences.bear.bench.rows import INSTRUCTIONS, cost, ratio
from coldbench.defences.bear.layout import BLOCK_SIZE, MIN_DRAM
from coldbench.emu.arm.machine import ArmMachine
from coldbench.emu.machine import MachineConfig
from coldbench.toolchain import native

# The paper's cycles for 16 bytes, 32 bytes, and so on up to 128 KiB.
_PAPER_CYCLES = (
    *(9152, 9664, 10496, 11712, 14208, 19776, 30080),
    *(50688, 91776, 181632, 355584, 702720, 1397184, 2785792),
)
_PAPER = {BLOCK_SIZE << n: cycles for n, cycles in enumerate(_PAPER_CYCLES)}
_SET_UP, _BLOCK = "table 1: set-up", "table 1: one block, without a tag"
_PER_BIT, _RELATIVE = "table 1: cost per bit", "table 1: cost per bit against 128K chunks"


def _count(directory: Path) -> tuple[dict[int, int], int]:
    """The instructions for each size of chunk, and for one bare block."""
    edu = [f"{build.FOLDER}/kernel/edu.{suffix}" for suffix in "ch"]
    folder = native.make(
        "bench-bear",
        "defences/bear/bench/Makefile",
        [*build.COMMON, *edu, "defences/bear/bench"],
        arguments=[f"BEARSSL={build.bearssl()}"],
    )
    with ArmMachine(MachineConfig(folder / "chunks.elf", directory, memory=MIN_DRAM)) as machine:
        block = machine.expect(r"block (\d+)\n", stage="decrypting chunks", failures=["failed"])
        chunks = re.findall(r"chunk (\d+) (\d+)", machine.console.text)
    return {int(size): int(count) for size, count in chunks}, int(block[1])


def rows(options: Options, directory: Path) -> Iterator[Row]:
    if not any(map(options.wants, (_SET_UP, _BLOCK, _PER_BIT, _RELATIVE))):
        return
    ours, block = _count(directory)
    yield cost(_SET_UP, INSTRUCTIONS, ours[0])
    yield cost(_BLOCK, f"{INSTRUCTIONS}/bit", block / (8 * BLOCK_SIZE), size=BLOCK_SIZE)
    for size in _PAPER:
        yield cost(_PER_BIT, f"{INSTRUCTIONS}/bit", ours[size] / (8 * size), size=size)
    largest = max(_PAPER)
    for size in _PAPER:
        mine, theirs = (table[size] / size / (table[largest] / largest) for table in (ours, _PAPER))
        yield ratio(_RELATIVE, mine, theirs, size=size)

"""Bear's size, and the paper's Tables 1 to 3 in instructions.

An emulator has no true cycles, so only ratios stand beside the paper's. A count is the same in
every run, to within a few interrupts, and is taken once.
"""

import tempfile
from pathlib import Path

from coldbench.bench.base import Options, Result
from coldbench.defences.bear.bench import chunks, fft, footprint, switches


def measure(options: Options) -> Result:
    fft.check(options)  # Bad input is refused before any work.
    with tempfile.TemporaryDirectory() as folder:
        parts = enumerate((footprint, chunks, switches, fft))
        return Result(
            tuple(row for n, part in parts for row in part.rows(options, Path(folder) / str(n)))
        )

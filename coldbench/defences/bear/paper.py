"""Bear's paper beside our results, and its costs."""

from collections.abc import Callable, Iterator

from coldbench.defences.bear.claims import KEYS, PART_SECRETS
from coldbench.reports.bars import bars
from coldbench.reports.blocks import Chart, number
from coldbench.reports.claims import Claim, Judge, Paper, measured, not_measurable, verdicts
from coldbench.reports.results import Measurement, Results
from coldbench.sizes import KIB, format_size

_PARTS = tuple(PART_SECRETS.values())
_RELATIVE = "table 1: cost per bit against 128K chunks"
_SOFTWARE = (
    "The paper's cipher is an engine, beside a CPU that waits on uncached memory. Ours is "
    "software, and an instruction counts as one."
)


def _near_the_paper(row: Measurement) -> bool:
    return row.ratio is not None and 1 / 1.5 <= row.ratio <= 1.5


def _overhead(table: int, case: str) -> Judge:
    return measured(
        "bear",
        f"table {table}: overhead, {case}",
        _near_the_paper,
        _SOFTWARE,
        pick=lambda rows: [row for row in rows if row.peer is not None],
        say=lambda row: f"{number(row.ours)} times, in instructions (emulated)",
    )


def _at(size: int) -> Callable[[list[Measurement]], list[Measurement]]:
    return lambda rows: [row for row in rows if row.size == size]


def _after_comma(row: Measurement) -> str:
    return row.name.partition(", ")[2]


def _costs(results: Results) -> Iterator[Chart]:
    yield from bars(
        results.measured("bear", _RELATIVE),
        "bear-chunks",
        "Bear's cost per bit, by the size of a chunk",
        "Against a chunk of 128K",
        "Ours counts instructions and the paper's cycles, so each is set against its own.",
        label=lambda row: format_size(row.size or 0),
        each="Chunk (bytes)",
        log=True,
    )
    yield from bars(
        results.measured("bear", "table 2: switch, .*"),
        "bear-switches",
        "Bear's context switch, by what is protected",
        "Cost of a switch",
        "Under paging, two small processes both stay on the chip.",
        label=_after_comma,
        log=True,
    )
    yield from bars(
        results.measured("bear", "table [23]: overhead, .*"),
        "bear-overheads",
        "Bear's overheads beside the paper's",
        "Against no protection",
        _SOFTWARE,
        label=lambda row: f"{'switch' if 'table 2' in row.name else 'FFT'}: {_after_comma(row)}",
        log=True,
    )
    yield from bars(
        results.measured("bear", "paging: .*"),
        "bear-paging",
        "The FFT under paging beside the paper's 16 bytes at a time",
        "Cost",
        "Both use the same AES. The unchanged FFT's bit reversal needs a new page at most swaps.",
        label=lambda row: row.name.removeprefix("paging: "),
        log=True,
    )


PAPER = Paper(
    "Bear",
    "Henson and Taylor, Beyond Full Disk Encryption: Protection on Security-Enhanced Commodity "
    "Processors, 2013. Its cycles are from an i.MX535 at 800 MHz.",
    [
        Claim(
            "Section 3",
            "Code and data never appear in the clear outside the chip.",
            verdicts("bear", "bus-snoop", "awake", protected=_PARTS),
        ),
        Claim(
            "Section 3",
            "Nor do keys.",
            verdicts("bear", "bus-snoop", "awake", protected=KEYS),
        ),
        Claim(
            "Section 1",
            "So a cold boot yields none of them.",
            verdicts("bear", "cold-boot", "awake", protected=(*_PARTS, *KEYS)),
        ),
        Claim(
            "Section 3",
            "The kernel takes under 50 KB.",
            measured("bear", "kernel size", lambda row: row.ours < 50, "Ours also pages."),
        ),
        Claim(
            "Table 1",
            "A bit costs 27 times as much in a chunk of 16 bytes as in one of 128 KB.",
            measured(
                "bear",
                _RELATIVE,
                _near_the_paper,
                "Starting the paper's engine costs as much as 380 bytes; starting ours, about 35.",
                pick=_at(16),
            ),
        ),
        Claim(
            "Table 1",
            "Chunks above 4 KB gain little: there a bit costs 1.05 times the least.",
            measured(
                "bear",
                _RELATIVE,
                lambda row: row.ours < 1.1,
                "Starting the cipher still counts at 4 KiB.",
                pick=_at(4 * KIB),
            ),
        ),
        Claim(
            "Table 2",
            "A switch costs 2.9 times as much with the control block and stack protected.",
            _overhead(2, "stack"),
        ),
        Claim("Table 2", "With the code protected, 1.5 times.", _overhead(2, "code")),
        Claim("Table 2", "With both, 3.4 times.", _overhead(2, "stack and code")),
        Claim(
            "Table 3",
            "The FFT costs 1.2 times as much with its bit reversal protected.",
            _overhead(3, "bit reversal only"),
        ),
        Claim("Table 3", "Fully protected, 2.2 times.", _overhead(3, "fully protected")),
        Claim(
            "Section 5",
            "Bringing in whole pages through the MMU should be much faster.",
            measured(
                "bear",
                "paging: (blocked|unchanged) fft",
                lambda row: (row.ratio or 0) >= 2,
                "It is for an FFT that keeps to a few pages at a time. The unchanged one thrashes.",
            ),
        ),
        Claim(
            "Section 4",
            "A protected switch takes 69 µs, and the protected FFT 46.5 s.",
            not_measurable("An emulator has no true cycles."),
        ),
    ],
    costs=_costs,
)

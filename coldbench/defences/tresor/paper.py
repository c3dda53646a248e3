"""TRESOR's paper beside our results, and its costs."""

from collections.abc import Iterator

from coldbench.defences.tresor.claims import DISK_KEY, PASSWORD, ROUND_KEYS
from coldbench.reports.bars import bars
from coldbench.reports.blocks import Chart
from coldbench.reports.claims import (
    Claim,
    Judge,
    Outcome,
    Paper,
    by_test,
    measured,
    not_measurable,
    to_run,
    verdicts,
)
from coldbench.reports.results import Measurement, Results

_KEYS = (DISK_KEY, ROUND_KEYS, PASSWORD)
_LEAK = 8  # Bytes of a key.


def _blind_search(results: Results) -> Outcome:
    """Whether a search that knows no key finds the disk's, with TRESOR and without."""
    runs = results.runs("tresor", "cold-boot", "awake")
    if not runs:
        return to_run("tresor", "cold-boot", "awake")
    found = {
        name: sum(
            any(key.hex in (secret.hex or "") for image in boot.images for key in image.keys)
            for boot in (run.boot(name) for run in runs)
            if (secret := boot.finding(DISK_KEY))
        )
        for name in ("defended", "control")
    }
    ours = (
        f"Found in {found['defended']} of {len(runs)} with TRESOR, and in {found['control']} of "
        f"{len(runs)} without (emulated)."
    )
    if found == {"defended": 0, "control": len(runs)}:
        return Outcome("reproduced", ours, run=runs[0])
    return Outcome("differs", ours, "See the keys found blind in these runs' records.", run=runs[0])


def _longest_match(state: str) -> Judge:
    return measured(
        "tresor",
        f"table 4: .*, {state}",
        lambda row: row.ours < _LEAK,
        "Eight bytes or more are no chance match.",
        say=lambda row: (
            f"{row.name.removeprefix('table 4: ')}: {row.ours:g} bytes, where chance gives "
            f"{row.limit or 0:g} (emulated)"
        ),
    )


def _keeps_up(row: Measurement) -> bool:
    return (row.ratio or 0) >= 0.95


def _costs(results: Results) -> Iterator[Chart]:
    yield from bars(
        results.measured("tresor", ".* vs OpenSSL"),
        "tresor-cipher",
        "TRESOR's cipher beside OpenSSL",
        "Speed on one core",
        "Sectors of 4 KiB in the cache. TRESOR makes its round keys anew for each sector.",
        label=lambda row: row.name.removesuffix(" vs OpenSSL"),
    )
    yield from bars(
        results.measured("tresor", ".* vs one block"),
        "tresor-section",
        "A sector at a time beside the paper's block at a time",
        "Speed on one core",
        label=lambda row: row.name.removesuffix(" vs one block"),
    )
    yield from bars(
        results.measured("tresor", "interrupts off for .*"),
        "tresor-interrupts",
        "How long TRESOR keeps interrupts off",
        "Time with interrupts off",
        label=lambda row: row.name.removeprefix("interrupts off for "),
        log=True,
    )
    yield from bars(
        results.measured("tresor", "dm-crypt .*"),
        "tresor-dm-crypt",
        "TRESOR under dm-crypt",
        "Speed in the emulator",
        "On a RAM disk in one guest. Only the ratios mean anything.",
        label=lambda row: row.name.removeprefix("dm-crypt "),
    )


def _leakage(results: Results) -> list[Chart]:
    return bars(
        results.measured("tresor", "table 4: .*"),
        "tresor-states",
        "The disk key's longest match under TRESOR, in four states",
        "Longest match",
        label=lambda row: row.name.removeprefix("table 4: "),
        limit="Chance",
    )


PAPER = Paper(
    "TRESOR",
    "Müller, Freiling and Dewald, TRESOR Runs Encryption Securely Outside RAM, 2011. Its times "
    "are from a Core i7-620M.",
    [
        Claim(
            "Section 3.1",
            "The cipher is standard AES, with all three key sizes.",
            by_test("nists_vectors_pass_with_the_key"),
        ),
        Claim(
            "Table 1",
            "Writing with dd is as fast as with AES-NI: 17.0 MB/s against 15.6, with AES-128.",
            measured(
                "tresor",
                "dm-crypt .* write, a sector per section",
                _keeps_up,
                "A real disk hid the cipher's cost. On an emulated RAM disk nothing does.",
            ),
        ),
        Claim(
            "Table 2",
            "Postmark is as fast as with AES-NI: 2.80 MB/s against 2.54 reading, 9.26 against 8.39 "
            "writing.",
            not_measurable("Small synchronous writes measure the disk, and ours is emulated."),
        ),
        Claim(
            "Section 4.1",
            "Making the round keys anew each time costs next to nothing.",
            measured(
                "tresor",
                "aes-128-xts encrypt with .* vs OpenSSL",
                _keeps_up,
                "OpenSSL, which keeps its round keys in RAM, is faster on this CPU.",
                pick=lambda rows: [max(rows, key=lambda row: row.ours)],
            ),
        ),
        Claim(
            "Section 4.2",
            "Interrupts are off for about 500 ns at a time.",
            measured(
                "tresor",
                "interrupts off for a sector of aes-128-xts",
                lambda row: row.ours <= 500,
                "Ours encrypts a sector with interrupts off, where the paper's does one block.",
            ),
        ),
        Claim(
            "Table 3",
            "Interbench's latencies are those of generic AES: on average 0.93 ms against 1.40.",
            not_measurable("In an emulator, latency is that of the host's scheduler."),
        ),
        Claim(
            "Table 4",
            "A search for key schedules finds generic AES's key, and not TRESOR's.",
            _blind_search,
        ),
        Claim(
            "Table 4",
            "A running machine has no more of the key in RAM than chance gives: 3 bytes.",
            verdicts("tresor", "cold-boot", "awake", protected=_KEYS),
        ),
        Claim(
            "Table 4",
            "Nor has a sleeping one.",
            verdicts("tresor", "cold-boot", "asleep", protected=_KEYS),
        ),
        Claim(
            "Table 4",
            "Nor have RAM and the disk after swapping.",
            _longest_match("after swapping"),
        ),
        Claim("Table 4", "Nor after hibernation.", _longest_match("hibernated")),
        Claim(
            "Section 5.1",
            "Reading memory, as DMA does, does not give the key.",
            verdicts("tresor", "dma", "awake", protected=_KEYS),
        ),
        Claim(
            "Section 5.2",
            "A program cannot reach the debug registers through ptrace.",
            by_test("ptrace_and_perf_get"),
        ),
        Claim(
            "Section 5.2",
            "Code in ring 0 can read the key.",
            verdicts("tresor", "dma", "awake", settings={"implant": True}, leaked=[DISK_KEY]),
        ),
        Claim(
            "Table 5",
            "In an emulator, a hard reset clears the registers.",
            verdicts("tresor", "warm-reboot", "awake", protected=[DISK_KEY]),
        ),
        Claim(
            "Table 5",
            "In QEMU and in Bochs, a soft reboot leaves the key in the registers.",
            measured(
                "tresor",
                "table 5: .* after int 0x19",
                lambda row: row.ours == 32,
                "The firmware reset the CPU on the way.",
            ),
        ),
        Claim(
            "Table 5",
            "On seven real machines, both kinds of reboot clear the registers.",
            not_measurable("An emulator clears what its authors chose to clear."),
        ),
        Claim(
            "Section 5.3",
            "The cipher's time does not depend on the key or the data.",
            not_measurable("It rests on the CPU's AES instructions."),
        ),
    ],
    costs=_costs,
    leakage=_leakage,
)

"""The paper on memory that is volatile by encryption, beside our results, and its costs."""

from collections.abc import Iterator

from coldbench.defences.vbe.use_case import DOCUMENT, TYPED
from coldbench.records.words import RECOVERED
from coldbench.reports.bars import bars
from coldbench.reports.blocks import Chart
from coldbench.reports.claims import (
    Claim,
    Paper,
    by_design,
    by_test,
    measured,
    not_measurable,
    verdicts,
)
from coldbench.reports.results import Results

_USE_CASE = {"workload": "use-case"}


def _costs(results: Results) -> Iterator[Chart]:
    for what, quantity in (("pages", "Pages allocated"), ("accesses", "Loads and stores")):
        yield from bars(
            results.measured("vbe", f"table 1: .*: encrypted {what}"),
            f"vbe-{what}",
            f"Encrypted {what} in the paper's workloads",
            quantity,
            "Counts, not times. Each read of a page of the volume encrypts it on the way in.",
            label=lambda row: row.name.split(": ")[1],
        )


PAPER = Paper(
    "Volatile by encryption (vbe)",
    "Sartakov and Kapitza, Protecting Secrets of Persistent Systems with Volatility. Its speeds "
    "are from an EPYC 7281.",
    [
        Claim(
            "Section II-A",
            "Encrypting a program's own memory is not enough: the kernel has its password too.",
            verdicts(
                "vbe",
                "cold-boot",
                "asleep",
                settings=_USE_CASE | {"protect": "user"},
                protected=["app-data"],
                leaked=["password"],
            ),
        ),
        Claim(
            "Section III-A",
            "After a power failure ordinary processes go on, and hooks remove the volatile ones.",
            verdicts("vbe", "cold-boot", "asleep", held=[RECOVERED]),
        ),
        Claim(
            "Section III-B",
            "A malicious device is outside the attacker model.",
            verdicts("vbe", "dma", "awake", settings={"c-bit": True}, leaked=["disk-key"]),
        ),
        Claim(
            "Section IV-B",
            "A marked process's memory is encrypted.",
            verdicts(
                "vbe",
                "cold-boot",
                "asleep",
                protected=["app-data", "private-key"],
            ),
        ),
        Claim(
            "Section IV-B",
            "Only a privileged user can set or remove the marker.",
            by_test("neither_set_nor_shed"),
        ),
        Claim(
            "Section V",
            "So are terminal input, dm-crypt's key and the volume's page cache.",
            verdicts(
                "vbe",
                "cold-boot",
                "asleep",
                protected=["password", "disk-key", "file-data"],
            ),
        ),
        Claim(
            "Section V-C",
            "A cached page is encrypted if a marked process caused it to be read.",
            by_design(
                "Ours goes by the volume. Otherwise an ordinary process would lose its libraries "
                "in a power failure."
            ),
        ),
        Claim(
            "Section VII-A",
            "Opening a volume, decrypting with GnuPG and editing leave no secret in RAM.",
            verdicts(
                "vbe",
                "cold-boot",
                "asleep",
                settings=_USE_CASE,
                protected=["password", "disk-key", DOCUMENT, TYPED],
            ),
        ),
        Claim(
            "Table I",
            "hdparm reads a plain disk at 427.5 MiB/s either way, since no encrypted page is used.",
            measured(
                "vbe",
                "table 1: hdparm, plain disk: encrypted pages",
                lambda row: row.ours < 1,
                "Reading a plain disk allocated encrypted pages.",
            ),
        ),
        Claim(
            "Table I",
            "hdparm on the volume, dd and GnuPG lose less than 0.6% of their speed.",
            not_measurable("That is the cost of AES in a memory controller. We count its uses."),
        ),
    ],
    costs=_costs,
)

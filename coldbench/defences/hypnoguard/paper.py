"""Hypnoguard's paper beside our results."""

from coldbench.attacks import dma, guess, tamper
from coldbench.defences.base import WIPED
from coldbench.defences.hypnoguard.claims import PAGE_DATA, SESSION_KEY, UNLOCK_KEY
from coldbench.reports.blocks import number
from coldbench.reports.claims import (
    Claim,
    Judge,
    Paper,
    by_design,
    by_test,
    measured,
    not_measurable,
    verdicts,
)
from coldbench.reports.performance import UNCACHED, widest
from coldbench.reports.results import Measurement
from coldbench.secrets import STANDARD
from coldbench.sizes import GIB

_EVERYTHING = (*STANDARD, SESSION_KEY, UNLOCK_KEY)
_OTHER_HOST = "The paper had four cores of an i7-4771; this host had fewer, slower or busier ones."


def _from_memory(rows: list[Measurement]) -> list[Measurement]:
    return widest([row for row in rows if (row.size or 0) >= UNCACHED])


def _at_least(cipher: str, seal: float, unseal: float, cores: str = r"\d+ cores?") -> Judge:
    return measured(
        "seal",
        f"{cipher} (un)?seal on {cores}",
        lambda row: row.ours >= (unseal if "unseal" in row.name else seal),
        _OTHER_HOST,
        pick=_from_memory,
        say=lambda row: f"{row.name}: {number(row.ours)} GB/s (native)",
    )


def _seconds_for_8_gib(row: Measurement) -> float:
    return 8 * GIB / 1e9 / row.ours


PAPER = Paper(
    "Hypnoguard",
    "Zhao and Mannan, Hypnoguard: Protecting Secrets across Sleep-wake Cycles, CCS 2016. Its "
    "speeds are from a Core i7-4771. Ours are from another CPU, and count as reproduced if they "
    "are at least the paper's.",
    [
        Claim(
            "Goal G1",
            "During sleep, RAM holds no data and neither key in the clear.",
            verdicts("hypnoguard", "cold-boot", "asleep", protected=_EVERYTHING, held=[WIPED]),
        ),
        Claim(
            "Goal G2",
            "Neither key can be found by brute force.",
            not_measurable("It rests on the key sizes: 128 bits or more, and RSA-2048."),
        ),
        Claim(
            "Goal G3",
            "Passwords can be tried only under the genuine program.",
            verdicts("hypnoguard", "guess", held=[guess.NO_ORACLE]),
        ),
        Claim(
            "Goal G4",
            "The owner needs no strong password, and no unusual effort.",
            not_measurable("It is about people. Every run does check that the owner gets back in."),
        ),
        Claim(
            "Goal G5",
            "Guessing at the prompt ends with the key deleted.",
            verdicts("hypnoguard", "guess", held=[guess.LIMITED, guess.NO_FREE_GUESS]),
        ),
        Claim(
            "Goal AG1",
            "A deletion can be proved to a coercer.",
            by_test("deletion_password_ends_in_a_proof"),
        ),
        Claim(
            "Table 1",
            "CTR on one core: 3.7 GB/s each way.",
            _at_least("aes-128-ctr", 3.7, 3.7, "1 core"),
        ),
        Claim(
            "Table 1", "CTR on all cores: 8.7 GB/s each way.", _at_least("aes-128-ctr", 8.7, 8.7)
        ),
        Claim(
            "Table 1",
            "CBC on all cores: 4.5 GB/s to encrypt, 8.4 to decrypt.",
            _at_least("aes-128-cbc", 4.5, 8.4),
        ),
        Claim(
            "Table 1",
            "The final GCM on all cores: 7.4 GB/s to encrypt, 6.8 to decrypt.",
            _at_least("aes-128-gcm", 7.4, 6.8),
        ),
        Claim(
            "Table 1",
            "Four earlier versions of GCM decrypt at 2.5 to 5 GB/s.",
            by_design("Those were steps in the authors' tuning. Ours has no counterpart to them."),
        ),
        Claim(
            "Section 5.2",
            "With all cores at work, CTR runs at the memory's speed.",
            measured(
                "seal",
                r"aes-128-ctr seal on \d+ cores?",
                lambda row: row.ours >= 0.85 * (row.limit or 0),
                "It is below 85% of a plain XOR's speed: here the cores are the limit.",
                pick=lambda rows: _from_memory([row for row in rows if row.limit]),
                say=lambda row: (
                    f"{row.name}: {row.ours / (row.limit or row.ours):.0%} of a plain XOR's speed "
                    "(native)"
                ),
            ),
        ),
        Claim(
            "Section 5.2",
            "8 GB of RAM adds under a second to a sleep or a wake.",
            measured(
                "seal",
                r"aes-128-ctr (un)?seal on \d+ cores?",
                lambda row: _seconds_for_8_gib(row) < 1,
                _OTHER_HOST,
                pick=_from_memory,
                say=lambda row: f"{row.name}: {_seconds_for_8_gib(row):.2f} s (native, projected)",
            ),
        ),
        Claim(
            "Section 6 (i)",
            "Only the pages of chosen processes can be encrypted.",
            verdicts(
                *("hypnoguard", "cold-boot", "asleep"),
                settings={"scope": "processes"},
                protected=["password", "app-data", "private-key"],
            ),
        ),
        Claim(
            "Section 6 (i)",
            "Listing a process's pages takes 5 to 253 microseconds.",
            not_measurable("The module runs only in a guest, whose time is not a real CPU's."),
        ),
        Claim(
            "Section 6 (ii)",
            "A program can map pages that are encrypted for it.",
            verdicts(
                *("hypnoguard", "cold-boot", "asleep"),
                settings={"scope": "pages"},
                protected=[PAGE_DATA],
            ),
        ),
        Claim(
            "Section 7 (a)",
            "DMA gets nothing from a sleeping machine.",
            verdicts("hypnoguard", "dma", "asleep", protected=_EVERYTHING),
        ),
        Claim(
            "Section 7 (a)",
            "DMA gets nothing while the password is typed.",
            verdicts(
                *("hypnoguard", "dma", "asleep"),
                settings={"moment": "typing"},
                protected=_EVERYTHING,
                held=[dma.CANNOT_WRITE],
            ),
        ),
        Claim(
            "Section 7 (b)",
            "Rebooting into the attacker's own code gets nothing.",
            verdicts("hypnoguard", "warm-reboot", "asleep", protected=_EVERYTHING),
        ),
        Claim(
            "Section 7 (d)",
            "GCM detects changes to the encrypted RAM.",
            verdicts(
                *("hypnoguard", "tamper"),
                settings={"cipher": "aes-128-gcm"},
                held=[tamper.FLIPPED, tamper.SWAPPED],
            ),
        ),
        Claim(
            "Section 7 (d)",
            "CTR does not.",
            verdicts(
                *("hypnoguard", "tamper"),
                settings={"cipher": "aes-128-ctr"},
                failed=[tamper.FLIPPED],
            ),
        ),
        Claim(
            "Section 2.3",
            "A running machine is not protected.",
            verdicts("hypnoguard", "cold-boot", "awake", leaked=STANDARD),
        ),
    ],
)

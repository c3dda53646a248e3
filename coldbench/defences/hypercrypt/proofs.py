"""What `coldbench prove` shows of HyperCrypt: each function through which the key passes."""

from collections.abc import Iterator
from pathlib import Path

from coldbench.analysis.prove.binary import Binary
from coldbench.analysis.prove.spec import (
    ADDRESSES,
    BRANCHES,
    PUBLIC,
    REGISTERS,
    STORES,
    Buffer,
    Proof,
    Property,
    Routine,
)
from coldbench.defences.hypercrypt import build
from coldbench.emu.machine import PAGE_SIZE


def _files(mutant: str | None) -> list[Path]:
    return [build.hypervisor(mutant) / build.ELF]


def _routines(binary: Binary) -> Iterator[Routine]:
    for direction in ("encrypt", "decrypt"):
        arguments = (PUBLIC, Buffer(PAGE_SIZE), Buffer(PAGE_SIZE, takes="output"))
        yield Routine(f"cipher_{direction}", arguments, f"{direction} a page", debug_registers=True)


PROOFS = (
    Proof(
        "hypercrypt-cipher",
        "The hypervisor's own binary: a page in either direction with either instruction set, "
        "with the saving of the guest's registers. For any key, page and address.",
        _files,
        _routines,
        (
            Property(
                STORES,
                "Nothing that depends on the key is stored but the page that comes out.",
                ("saved-round-keys", "key-on-stack"),
            ),
            Property(
                BRANCHES,
                "No branch depends on the key.",
                ("branch-on-key", "loop-by-key"),
            ),
            Property(
                ADDRESSES,
                "No address depends on the key.",
                ("load-by-key", "flush-by-key"),
            ),
            Property(
                REGISTERS,
                "No register that the guest could get, or an exit could save, holds any of it.",
                ("saved-round-keys", "key-in-register"),
            ),
        ),
    ),
)

"""The proof of deletion, as payload/hypnoguard/unlock/proof.c prints it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coldbench.defences.hypnoguard.deletion.text import read_text
from coldbench.errors import InputError

FORMAT = "1"
BEGIN = "-----BEGIN HYPNOGUARD DELETION PROOF-----"
END = "-----END HYPNOGUARD DELETION PROOF-----"

# A terminal program may put a timestamp before each line.
_FIELD = re.compile(r"\b(format|quote|signature) +(\S+)$")


@dataclass(frozen=True)
class Proof:
    quote: bytes
    """A TPMS_ATTEST."""
    signature: bytes
    """A TPMT_SIGNATURE."""


def _blocks(text: str) -> Iterator[list[str]]:
    for after in text.split(BEGIN)[1:]:
        block, ended, _ = after.partition(END)
        if ended:
            yield block.splitlines()


def _parse(lines: list[str]) -> Proof:
    fields: dict[str, list[str]] = {"format": [], "quote": [], "signature": []}
    for line in lines:
        if found := _FIELD.search(line.rstrip()):
            fields[found[1]].append(found[2])
    if missing := [name for name, parts in fields.items() if not parts]:
        raise ValueError(f"it has no {missing[0]}")
    if fields["format"] != [FORMAT]:
        raise ValueError(f"it has format {fields['format'][0]!r:.20}, and only {FORMAT} is known")
    try:
        return Proof(*(bytes.fromhex("".join(fields[name])) for name in ("quote", "signature")))
    except ValueError:
        raise ValueError("a hex digit is missing or mistyped") from None


def read_proofs(path: Path) -> list[Proof]:
    """Every legible proof in a file, which may be a whole serial log. There is at least one."""
    proofs, fault = [], f"{path} holds no proof of deletion from its BEGIN line to its END line"
    for lines in _blocks(read_text(path)):
        try:
            proofs.append(_parse(lines))
        except ValueError as error:
            fault = f"cannot read the proof in {path}: {error}"
    if not proofs:
        raise InputError(fault)
    return proofs

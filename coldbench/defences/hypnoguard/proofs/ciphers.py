"""The bulk ciphers keep the contract in payload/crypto/cipher.h."""

from collections.abc import Iterator

from coldbench.analysis.prove.binary import Binary
from coldbench.analysis.prove.spec import (
    ADDRESSES,
    BRANCHES,
    PUBLIC,
    REGISTERS,
    STORES,
    Buffer,
    Property,
    Routine,
)

_BLOCK, _TAG_SIZE, _PAGE, _STACK = 16, 16, 4096, 3 << 10

BOUNDS = (
    "Every cipher and instruction set, sealing and unsealing, with any key, address, data and tag. "
    "Four sizes: one block, a batch and a block, a block short of four batches, and a page. "
    "CBC also seals 2, 3 and the most adjacent chunks together, of 1, 13 and 2 blocks each."
)
PROPERTIES = (
    Property(
        STORES,
        "Secrets are stored only in the chunk, its tag and the 3 KiB of stack that are wiped.",
        ("static-schedule", "deep-state"),
    ),
    Property(
        BRANCHES,
        "No branch depends on key or data, but the one that accepts or refuses a tag.",
        ("early-tag-exit", "hash-key-branch"),
    ),
    Property(
        ADDRESSES,
        "No address depends on key or data.",
        ("hash-key-table", "data-indexed-prefetch"),
    ),
    Property(
        REGISTERS,
        "On return no vector register depends on key or data.",
        ("uncleared-xmm0", "uncleared-low-halves"),
    ),
)


def checks(binary: Binary) -> Iterator[Routine]:
    """The ciphers come from the payload's own tables, so a new one cannot be left out."""
    types = binary.layouts("crypto/cipher.c")
    fields, batch_at = types["cipher"], types["kernels"]["batch"].start

    def field(cipher: int, name: str, size: int = 8) -> int:
        return binary.number(cipher + fields[name].start, size)

    variants = binary.symbol("variants")
    table_size = binary.symbol("ciphers_aesni").size
    tables = [binary.number(at) for at in range(variants.start, variants.end, 8)]
    ciphers = [table + at for table in tables for at in range(0, table_size, fields[""].size)]
    for batches, extra in ((0, _BLOCK), (1, _BLOCK), (4, -_BLOCK), (0, _PAGE)):
        for cipher in ciphers:
            size = batches * binary.number(field(cipher, "kernels") + batch_at) + extra
            name, isa = (binary.text(field(cipher, part)) for part in ("name", "isa"))
            for direction in ("seal", "unseal"):
                sealing = direction == "seal"
                key = Buffer(field(cipher, "key_size"), secret=True)
                data = Buffer(size, secret=True, takes="output", discardable=not sealing)
                tag = Buffer(_TAG_SIZE, takes="output" if sealing else "nothing")
                judges = not sealing and field(cipher, "authenticated", 1)
                yield Routine(
                    field(cipher, direction),
                    (key, PUBLIC, data, size, tag),
                    f"{name} on {isa}, {direction}ing {size} bytes",
                    stack=_STACK,
                    cleared="vectors",
                    verdict_in="unseal" if judges else None,
                )
    for cipher in filter(lambda each: field(each, "seal_adjacent"), ciphers):
        name, isa = (binary.text(field(cipher, part)) for part in ("name", "isa"))
        for count, blocks in ((2, 1), (3, 13), (field(cipher, "most_adjacent"), 2)):
            size = blocks * _BLOCK
            key = Buffer(field(cipher, "key_size"), secret=True)
            data = Buffer(count * size, secret=True, takes="output")
            yield Routine(
                field(cipher, "seal_adjacent"),
                (cipher, key, PUBLIC, data, size, count),
                f"{name} on {isa}, sealing {count} chunks of {size} bytes",
                stack=_STACK,
                cleared="vectors",
            )

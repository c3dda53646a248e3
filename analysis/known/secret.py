"""A known secret, and the rule for when it has leaked."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from coldbench.analysis.keyfile import as_text, hex_bytes, read_small
from coldbench.analysis.known.surprise import surprise
from coldbench.errors import InputError

LEAK_BITS = 64
"""The evidence that proves a leak: one spilled register, and far beyond chance in any image."""

MIN_SECRET_SIZE = LEAK_BITS // 8
MAX_SECRET_SIZE = 16 * 1024
MAX_WEAK_SIZE = 256
BINARY_FORMS = 4
"""As it is, reversed, and swapped in 32-bit and 64-bit words: the forms that chance can match."""


@dataclass(frozen=True)
class Secret:
    """Bytes to search for.

    `bits_per_byte` is what each byte is worth as evidence, such as log2(62) for random letters
    and digits. Left out, it is 8, and less for text. Predictable stretches are worth nothing.
    """

    value: bytes = field(repr=False)
    name: str = ""
    bits_per_byte: float | None = None

    def __post_init__(self) -> None:
        label = f"the secret {self.name}".rstrip()
        if not MIN_SECRET_SIZE <= len(self.value) <= MAX_SECRET_SIZE:
            raise InputError(
                f"{label} has {len(self.value)} bytes; it needs at least {MIN_SECRET_SIZE}, to "
                f"tell a match from chance, and may have up to {MAX_SECRET_SIZE}"
            )
        if len(set(self.value)) == 1:
            raise InputError(f"{label} is one byte repeated, so a match would prove nothing")
        if self.bits_per_byte is not None and not 0 < self.bits_per_byte <= 8:
            raise InputError(f"{label} cannot carry {self.bits_per_byte} bits a byte")
        if len(self.value) > MAX_WEAK_SIZE and self.weak:
            raise InputError(f"{label} is a long pattern, so a match would prove nothing")

    @classmethod
    def from_hex(cls, text: str, name: str = "") -> "Secret":
        return cls(hex_bytes(text), name)

    @cached_property
    def weights(self) -> tuple[float, ...]:
        """The bits of evidence in each byte."""
        return surprise(self.value, self.bits_per_byte)

    @cached_property
    def bits(self) -> float:
        """The evidence in a whole copy."""
        return sum(self.weights)

    @property
    def weak(self) -> bool:
        """Whether it holds too little to prove a leak by a part. Then only a whole copy counts."""
        return self.bits < LEAK_BITS


def read_secret(path: Path) -> Secret:
    """The secret in a file. Text counts as UTF-8, without a BOM, CRs or a last newline."""
    value = read_small(path, MAX_SECRET_SIZE)
    if (text := as_text(value)) is not None:
        value = text.replace("\r\n", "\n").rstrip("\n").encode()
    return Secret(value, path.name)


def chance_level(secret: Secret, image_size: int) -> int:
    """The longest match, in bytes, that unrelated data of this size gives more often than not.

    For a secret of under 8 bits a byte this is a bound: it takes the data to be of the same kind.
    """
    size = len(secret.value)
    per_byte = max(secret.weights) or 8

    def expected(length: int) -> float:
        places = image_size * (size - length + 1) * BINARY_FORMS
        return places * math.exp2(-per_byte * length)

    return next((n - 1 for n in range(1, size + 1) if expected(n) < math.log(2)), size)

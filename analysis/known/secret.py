"""A known secret, and the rule for when it has leaked."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

from coldbench.analysis.keyfile import hex_bytes
from coldbench.analysis.keys import der
from coldbench.analysis.known.surprise import surprise
from coldbench.errors import InputError

LEAK_BITS = 64
"""The evidence that proves a leak: one spilled register, and far beyond chance in any image."""

MIN_SECRET_SIZE = LEAK_BITS // 8
MAX_SECRET_SIZE = 16 * 1024
MAX_WEAK_SIZE = 256
ED25519_SEED_SIZE = 32
BINARY_FORMS = 4
"""As it is, reversed, and swapped in 32-bit and 64-bit words: the forms that chance can match."""

SecretKind = Literal["bytes", "password", "rsa", "ec", "ed25519"]


@dataclass(frozen=True)
class Secret:
    """A value to search for, and with it all that gives it away (see `parts.py`).

    `kind` says what `value` is: any `bytes`; a `password` in UTF-8; an `rsa` key in DER (PKCS #1);
    the private scalar of an `ec` key; or the seed of an `ed25519` key. `equivalents` are further
    values whose finding counts as a leak of this one, such as the state of a cipher that uses it.

    `bits_per_byte` is what each byte is worth as evidence, such as log2(62) for random letters
    and digits. Left out, it is 8, and less for text. Predictable stretches are worth nothing.
    """

    value: bytes = field(repr=False)
    name: str = ""
    bits_per_byte: float | None = None
    kind: SecretKind = "bytes"
    equivalents: tuple["Secret", ...] = ()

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
        if self.kind not in get_args(SecretKind):
            kinds = ", ".join(get_args(SecretKind))
            raise InputError(f"{label} has the kind {self.kind!r}, which is not one of {kinds}")
        if self.kind == "ed25519" and len(self.value) != ED25519_SEED_SIZE:
            raise InputError(f"{label} is no Ed25519 seed, which has {ED25519_SEED_SIZE} bytes")
        if self.kind == "rsa":
            if not (key := der.parse(self.value)) or not key.consistent:
                raise InputError(f"{label} is no RSA private key in DER (PKCS #1)")
        elif len(self.value) > MAX_WEAK_SIZE and self.weak:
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


@dataclass(frozen=True)
class Computed(Secret):
    """What a program computes from a secret, such as round keys.

    Nobody prints or encodes it, so it is sought only as it is. If it stands byte for byte for
    another secret, `like` is that one.
    """

    like: Secret | None = None

    @cached_property
    def weights(self) -> tuple[float, ...]:
        if self.like:
            return self.like.weights
        if self.bits_per_byte is None:
            return surprise(self.value, None)
        return (self.bits_per_byte,) * len(self.value)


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

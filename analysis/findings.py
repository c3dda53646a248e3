"""What a scan finds. The fields are those of its JSON, and run records hold the same classes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Key:
    """A key that was found without being known.

    `kind` is `aes-128`, `aes-192`, `aes-256`, `chacha20`, `rsa`, `ec`, `ed25519`, `ed448`, `x25519`
    or `x448`. `hex` is the key with its errors corrected; for RSA it is in DER, or is a prime
    (big-endian), as `layout` says. `alternatives` are other keys that explain a decayed schedule
    nearly as well.
    """

    kind: str
    hex: str
    address: int
    layout: str
    bit_errors: int = 0
    certain: bool = True
    alternatives: tuple[str, ...] = ()

    @property
    def value(self) -> bytes:
        return bytes.fromhex(self.hex)


def every_aes_key(keys: Iterable[Key]) -> list[bytes]:
    """The AES keys, candidates too, and then the alternatives to those that were rebuilt."""
    aes = [key for key in keys if key.kind.startswith("aes")]
    others = (bytes.fromhex(other) for key in aes for other in key.alternatives)
    return [*(key.value for key in aes), *others]


@dataclass(frozen=True)
class XtsPair:
    """Two keys whose schedules lie side by side.

    Memory does not say which is the tweak key, so `candidates` has the XTS key in both orders.
    """

    kind: str
    candidates: tuple[bytes, bytes]
    addresses: tuple[int, int]


@dataclass(frozen=True)
class KeyGroup:
    """The addresses of keys that belong together.

    With `same key` they hold one key, perhaps in several layouts, or an RSA key's primes. With
    `xts` they hold the two keys of the next of a scan's `xts_pairs`.
    """

    kind: Literal["same key", "xts"]
    addresses: tuple[int, ...]


@dataclass(frozen=True)
class Match:
    """A place that holds `length` bytes of a secret, counted before encoding."""

    address: int
    length: int
    form: str
    bits: float
    bit_errors: int = 0
    image: str | None = None
    """In a run, which of the capture's images."""
    holder: str | None = None
    """In a run, the process, file or part of the kernel that has this memory, if it was named."""
    writer: tuple[str, ...] = ()
    """In a run that followed the secret, the code that stored it here, and then its callers."""


@dataclass(frozen=True)
class SecretFinding:
    """How much of a known secret an image holds.

    `longest_match` is the length of the best exact match. `bits` is the strongest evidence, which
    may come from a match through bit errors, from two pages, or from a schedule. `address` and
    `form` are those of the longest match, or of that evidence if it alone proves the leak.
    `copies` lists the places that prove a leak, strongest first, up to `MAX_COPIES`.
    `too_short_for` names the forms in which even a whole copy would carry too little evidence.
    """

    name: str
    hex: str = field(repr=False)
    longest_match: int
    address: int | None
    form: str | None
    bits: float
    leaked: bool
    chance_level: int
    copies: tuple[Match, ...] = ()
    too_short_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class EntropyBlock:
    """The entropy of a stretch of the image: 0 bits a byte for zeros, near 8 for ciphertext."""

    address: int
    size: int
    bits_per_byte: float


@dataclass(frozen=True)
class ScanResult:
    """All that one scan found. `secrets` are in the order in which they were given.

    `wrappers` names what was around the image, such as `zstd`, from the outside in. `reason` says
    why a part of the image was not searched, if one was not. `decay_coverage` estimates the share
    of decayed schedules that leave trace enough to be noticed.

    `left_out` names memory that the file says it lacks: a secret that was not found may be there.
    `notes` are other caveats. `bytes_scanned` counts memory, and `other_bytes_scanned` the rest of
    what is stored, such as registers.
    """

    image_format: str
    wrappers: tuple[str, ...]
    status: Literal["complete", "incomplete"]
    reason: str | None
    left_out: tuple[str, ...]
    notes: tuple[str, ...]
    bytes_scanned: int
    other_bytes_scanned: int
    decay_coverage: float | None
    keys: tuple[Key, ...]
    xts_pairs: tuple[XtsPair, ...]
    secrets: tuple[SecretFinding, ...]
    entropy: tuple[EntropyBlock, ...]
    groups: tuple[KeyGroup, ...] = ()
    test_patterns: tuple[int, ...] = ()
    """The addresses of keys that are nobody's secret, such as 00 01 02 ... 1f."""

    @property
    def incomplete(self) -> str | None:
        return self.reason

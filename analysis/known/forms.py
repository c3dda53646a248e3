"""The forms that a secret takes in memory.

Those here are spelt out. The scanner's C finds whole families around them without listing their
members: XOR masks, bit shifts, limbs, slips in typing, widened bytes, hex and lists of numbers.
"""

import binascii
import math
from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from coldbench.analysis.known.secret import LEAK_BITS, Computed, Secret
from coldbench.analysis.known.text import as_typed

WEIGHT_UNIT = 16
MAX_MASK = 8
"""As in index.h."""

NUMBER_SIZES = range(16, 1024 + 1)
"""The secrets that are also sought in limbs and in decimal: up to an RSA-8192 exponent."""

_TEXT_ENCODINGS = (
    ("utf-16", "utf-16-le", 2),
    ("utf-16", "utf-16-be", 2),
    ("utf-32", "utf-32-le", 4),
    ("utf-32", "utf-32-be", 4),
    ("latin-1", "latin-1", 1),
    ("windows-1252", "cp1252", 1),
)
_LEAKS, _EACH_WORD = 4, 8
"""How sparse seeds may be to notice every match of 64 bits, or every whole 64-bit word."""

_SHORTEST_TEXT = 6
_SLIP_WAYS = 8
"""Up to two characters lost and up to two typed in their place, as in slips.c."""

_BASE32_PAIRS = [
    bytes((first, second))
    for digits in [b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"]
    for first in digits
    for second in digits
]
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_ROUNDING = 1e-9
_HALF_DOWN = bytes(weight // 2 for weight in range(256))
_HALF_UP = bytes(weight - weight // 2 for weight in range(256))


class Form(NamedTuple):
    """A secret, encoded. Each of its bytes takes `step` bytes, of which the last `idle` are zero.

    `weights` is the evidence in each encoded byte; it adds up to that of the secret at most.
    `skipped` is how much of the encoding's start was left off. The fields from `sparse` on say how
    the form is sought; see `struct pattern` in index.h.
    """

    name: str
    data: bytes
    weights: bytes
    step: float = 1
    idle: int = 0
    skipped: float = 0
    sparse: int = 0
    masked: bool = False
    shifted: bool = False
    limbs: bool = False
    character: int = 0
    slip: int = 0

    def secret_bytes(self, offset: int, size: int) -> int:
        """How many whole bytes of the secret a part of this form holds."""
        start = offset + self.skipped
        first = math.ceil(start / self.step - _ROUNDING)
        return max(0, math.floor((start + size + self.idle) / self.step + _ROUNDING) - first)


def forms_of(secret: Secret) -> list[Form]:
    """Each distinct form. On a tie, the earlier one names a match."""
    if isinstance(secret, Computed):
        return [Form("bytes", secret.value, _weights(secret), sparse=_EACH_WORD)]
    distinct: dict[bytes, Form] = {}
    for form in _forms(secret.value, _weights(secret)):
        distinct.setdefault(form.data, form)
    return list(distinct.values())


def usual_forms(secret: Secret) -> list[Form]:
    """Those that are worth watching every store for: no base32, decimal or base64 for URLs."""
    return [form for form in forms_of(secret) if form.step == 1 or not form.sparse]


@lru_cache(maxsize=256)
def too_short_for(secret: Secret) -> tuple[str, ...]:
    """The forms in which even a whole copy would not be reported."""
    weights, text = _weights(secret), as_typed(secret.value)
    spare = sum(weights) - LEAK_BITS * WEIGHT_UNIT
    missed = []
    for mask in range(1, MAX_MASK + 1):
        if sum(max(weights[first::mask]) for first in range(mask)) > spare:
            missed.append(f"XOR masks of {mask} or more bytes" if mask > 1 else "XOR masks")
            break
    if spare < 0:
        missed.append("bit shifts")
    if text and max(weights) + WEIGHT_UNIT * math.log2(_SLIP_WAYS * len(weights)) > spare:
        missed.append("typing mistakes")
    if not text and (spare < 0 or len(weights) < NUMBER_SIZES.start):
        missed += ["limbs", "decimal"]
    return tuple(missed)


def _weights(secret: Secret) -> bytes:
    weights = secret.weights
    if weights.count(weights[0]) == len(weights):
        return bytes([int(weights[0] * WEIGHT_UNIT)]) * len(weights)
    return bytes([int(bits * WEIGHT_UNIT) for bits in weights])


def _forms(value: bytes, weights: bytes) -> Iterator[Form]:
    text = as_typed(value)
    number = not text and len(value) in NUMBER_SIZES
    plain = Form("bytes", value, weights, masked=True, shifted=True, limbs=number)
    yield plain._replace(character=1, slip=2 if text.isascii() else 4) if text else plain
    yield plain._replace(name="reversed", data=value[::-1], weights=weights[::-1])
    yield Form("word-swapped", _swap(value, "I"), _swap(weights, "I"), masked=True)
    yield Form("word-swapped-64", _swap(value, "Q"), _swap(weights, "Q"), masked=True)
    wide = _utf16(Form("utf-16", value, weights))
    yield wide._replace(masked=True, character=2, slip=4) if text else wide
    nibbles = _interleave(weights.translate(_HALF_DOWN), weights.translate(_HALF_UP))
    for digits in (value.hex(), value.hex().upper()):
        yield Form("hex", digits.encode(), nibbles, 2)
        yield _utf16(Form("hex utf-16", digits.encode(), nibbles, 2))
    yield from _base64(value, weights)
    yield from _base32(value, weights)
    if number and min(weights):
        yield from (_decimal(each, min(weights)) for each in (value, value[::-1]))
    if text and not text.isascii():
        yield from _transcoded(text, weights)


def _utf16(form: Form) -> Form:
    # Without its last zero, the little-endian form is also found whole in big-endian text.
    zeros = bytes(len(form.data))
    data, weights = _interleave(form.data, zeros), _interleave(form.weights, zeros)
    return Form(form.name, data[:-1], weights[:-1], 2 * form.step, idle=1)


def _base64(value: bytes, weights: bytes) -> Iterator[Form]:
    """After each number of bytes of a group of three: the digits that no neighbour affects."""
    for before in range(3):
        first = math.ceil(8 * before / 6)
        lost_bits = 6 * first - 8 * before
        spread = _digit_weights(weights, 6, lost_bits)
        digits = binascii.b2a_base64(bytes(before) + value)[first : first + len(spread)]
        yield Form("base64", digits, spread, 8 / 6, 0, lost_bits / 6)
        yield Form("base64", digits.translate(_URL_SAFE), spread, 8 / 6, 0, lost_bits / 6, _LEAKS)


def _base32(value: bytes, weights: bytes) -> Iterator[Form]:
    """The same for groups of five, in either case."""
    number = int.from_bytes(value) << 10
    for lost_bits in range(5):
        spread = _digit_weights(weights, 5, lost_bits)
        shifts = range(8 * len(value) - lost_bits, 0, -10)
        digits = b"".join([_BASE32_PAIRS[number >> shift & 1023] for shift in shifts])
        for each in (digits, digits.lower()):
            yield Form("base32", each[: len(spread)], spread, 8 / 5, 0, lost_bits / 5, _LEAKS)


@lru_cache(maxsize=64)
def _digit_weights(weights: bytes, bits: int, lost_bits: int) -> bytes:
    starts = range(lost_bits, 8 * len(weights) - bits + 1, bits)
    return bytes([min(weights[at >> 3], weights[at + bits - 1 >> 3]) * bits >> 3 for at in starts])


def _decimal(value: bytes, least_weight: int) -> Form:
    """One long number. Each digit depends on many bytes, so it counts as the least of them."""
    digits = b"%d" % int.from_bytes(value)
    weights = bytes([int(least_weight * math.log2(10) / 8)]) * (len(digits) - 1)
    return Form("decimal", digits, b"\0" + weights, len(digits) / len(value), sparse=_LEAKS)


def _transcoded(text: str, weights: bytes) -> Iterator[Form]:
    """UTF-8 beyond ASCII, whose characters change their size in other encodings."""
    worth, start = [], 0
    for character in text:
        worth.append(sum(weights[start : (start := start + len(character.encode()))]))
    for name, encoding, unit in _TEXT_ENCODINGS:
        with suppress(UnicodeEncodeError):
            codes = [character.encode(encoding) for character in text]
            data, spread = b"".join(codes), b"".join(map(_spread, codes, worth))
            if len(data) >= _SHORTEST_TEXT:
                step = len(data) / len(weights)
                yield Form(name, data, spread, step, masked=True, character=unit, slip=2 * unit)


def _spread(code: bytes, weight: int) -> bytes:
    """A character's weight, shared among those of its bytes that are not zero."""
    share = min(weight // (len(code) - code.count(0)), 8 * WEIGHT_UNIT)
    return bytes(share if byte else 0 for byte in code)


def _swap(data: bytes, word: str) -> bytes:
    """Reverse each word, of an `array` type, and what is left after the last."""
    words = array(word)
    whole = len(data) - len(data) % words.itemsize
    words.frombytes(data[:whole])
    words.byteswap()
    return words.tobytes() + data[whole:][::-1]


def _interleave(even: bytes, odd: bytes) -> bytes:
    both = bytearray(2 * len(even))
    both[0::2], both[1::2] = even, odd
    return bytes(both)

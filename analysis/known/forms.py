"""The forms that a secret takes in memory."""

import binascii
import math
from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from coldbench.analysis.known.secret import Computed, Secret

WEIGHT_UNIT = 16
"""As in index.h."""

_ROUNDING = 1e-9
_HALF_DOWN = bytes(weight // 2 for weight in range(256))
_HALF_UP = bytes(weight - weight // 2 for weight in range(256))


class Form(NamedTuple):
    """A secret, encoded. Each of its bytes takes `step` bytes, of which the last `idle` are zero.

    `weights` is the evidence in each encoded byte; it adds up to that of the secret at most.
    `skipped` is how much of the encoding's start was left off.
    """

    name: str
    data: bytes
    weights: bytes
    step: float = 1
    idle: int = 0
    skipped: float = 0

    def secret_bytes(self, offset: int, size: int) -> int:
        """How many whole bytes of the secret a part of this form holds."""
        start = offset + self.skipped
        first = math.ceil(start / self.step - _ROUNDING)
        return max(0, math.floor((start + size + self.idle) / self.step + _ROUNDING) - first)


def forms_of(secret: Secret) -> list[Form]:
    """Each distinct form. On a tie, the earlier one names a match."""
    distinct: dict[bytes, Form] = {}
    for form in _forms(secret.value, bytes(int(bits * WEIGHT_UNIT) for bits in secret.weights)):
        distinct.setdefault(form.data, form)
        if isinstance(secret, Computed):
            break
    return list(distinct.values())


def _forms(value: bytes, weights: bytes) -> Iterator[Form]:
    yield Form("bytes", value, weights)
    yield Form("reversed", value[::-1], weights[::-1])
    yield Form("word-swapped", _swap(value, "I"), _swap(weights, "I"))
    yield Form("word-swapped-64", _swap(value, "Q"), _swap(weights, "Q"))
    yield _utf16(Form("utf-16", value, weights))
    nibbles = _interleave(weights.translate(_HALF_DOWN), weights.translate(_HALF_UP))
    for digits in (value.hex(), value.hex().upper()):
        yield Form("hex", digits.encode(), nibbles, 2)
        yield _utf16(Form("hex utf-16", digits.encode(), nibbles, 2))
    yield from (_base64(value, weights, before) for before in range(3))
    with suppress(UnicodeDecodeError):
        if not value.isascii():
            yield _transcoded(value.decode(), weights)


def _utf16(form: Form) -> Form:
    # Without its last zero, the little-endian form is also found whole in big-endian text.
    zeros = bytes(len(form.data))
    data, weights = _interleave(form.data, zeros), _interleave(form.weights, zeros)
    return Form(form.name, data[:-1], weights[:-1], 2 * form.step, idle=1)


def _base64(value: bytes, weights: bytes, before: int) -> Form:
    """As in PEM, after `before` bytes of a group of three: the digits that no neighbour affects."""
    first = math.ceil(8 * before / 6)
    lost_bits = 6 * first - 8 * before
    spread = _base64_weights(weights, lost_bits)
    digits = binascii.b2a_base64(bytes(before) + value)[first : first + len(spread)]
    return Form("base64", digits, spread, 4 / 3, skipped=lost_bits / 6)


@lru_cache(maxsize=32)
def _base64_weights(weights: bytes, lost_bits: int) -> bytes:
    starts = range(lost_bits, 8 * len(weights) - 5, 6)
    return bytes(min(weights[bit // 8], weights[(bit + 5) // 8]) * 6 // 8 for bit in starts)


def _transcoded(text: str, weights: bytes) -> Form:
    """UTF-8 beyond ASCII, whose characters change their size in UTF-16."""
    data, spread, start = text.encode("utf-16-le"), bytearray(), 0
    for character in text:
        end, size = start + len(character.encode()), len(character.encode("utf-16-le"))
        spread += bytes([min(sum(weights[start:end]) // size, 8 * WEIGHT_UNIT)]) * size
        start = end
    return Form("utf-16", data, bytes(spread), len(data) / len(weights))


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

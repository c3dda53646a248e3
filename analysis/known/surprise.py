"""How many bits of evidence each byte of a secret carries.

Each test here fires on random bytes about once in 100,000 secrets, so that a random key keeps its
full 8 bits a byte and any 8 bytes of it prove a leak.
"""

import base64
import math
import re
from collections import Counter
from itertools import pairwise

from coldbench.analysis.keys.der import private_part
from coldbench.analysis.known.text import as_typed, text_weights

TEXT = re.compile(rb"[\t\n\r -~]{16,}")
"""Text among other bytes."""

PEM = re.compile(rb"-----BEGIN [A-Z ]+-----([A-Za-z0-9+/=\s]+)-----END [A-Z ]+-----")
BASE64_DIGIT = re.compile(rb"[A-Za-z0-9+/]")
RARE = 1e-5


def surprise(value: bytes, bits_per_byte: float | None) -> tuple[float, ...]:
    """The worth of each byte of `value`: `bits_per_byte` at most, and 0 where it is predictable."""
    weights = [bits_per_byte or 8.0] * len(value)
    if bits_per_byte is None:
        if typed := as_typed(value):
            weights = text_weights(typed)
        else:
            for text in TEXT.finditer(value):
                weights[text.start() : text.end()] = text_weights(text[0].decode())
    bits = sum(weights) / len(weights) or 8.0
    for index in (*_public(value), *_repeated(value, bits), *_filler(value, bits)):
        weights[index] = 0.0
    return tuple(weights)


def is_predictable(value: bytes) -> bool:
    """Whether all of it is a pattern, as a test key is."""
    return len(set(_repeated(value, 8))) > len(value) * 3 // 4


def _public(value: bytes) -> list[int]:
    """Armour, headers and the public half of an RSA key."""
    if pem := PEM.search(value):
        digits = [digit.start() for digit in BASE64_DIGIT.finditer(value, *pem.span(1))]
        der = base64.b64decode(bytes(value[i] for i in digits[: len(digits) // 4 * 4]))
        private = private_part(der + bytes(2)) or range(len(der))
        kept = set(digits[-(-private.start * 4 // 3) :])
        return [i for i in range(*pem.span()) if i not in kept]
    if private_bytes := private_part(value):
        return list(range(private_bytes.start))
    return []


def _repeated(value: bytes, bits: float) -> list[int]:
    """Stretches that count up or down, or that repeat an earlier one."""
    size = len(value)
    repeat = math.ceil(math.log2(size * size / 2 / RARE) / bits)
    count = math.ceil(math.log2(size / RARE) / bits) + 2
    steps = bytes((b - a) % 256 for a, b in pairwise(value))
    found: list[int] = []
    for run in re.finditer(rb"(.)\1{%d,}" % (count - 2), steps, re.DOTALL):
        found += range(run.start(), run.end() + 1)
    first: dict[bytes, int] = {}
    for start in range(size - repeat + 1):
        if first.setdefault(value[start : start + repeat], start) != start:
            found += range(start, start + repeat)
    return found


def _filler(value: bytes, bits: float) -> list[int]:
    """Bytes of a value that is far too common, such as the zeros between small numbers."""
    size = len(value)
    filler = {
        byte
        for byte, times in Counter(value).items()
        if times > 3 and math.log2(math.comb(size, times)) - bits * (times - 1) < math.log2(RARE)
    }
    return [index for index, byte in enumerate(value) if byte in filler]

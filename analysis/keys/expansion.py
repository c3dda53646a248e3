"""Write an AES key schedule (FIPS 197, 5.2) as programs store it, to plant in an image.

It shares nothing with the scanner's C, so each checks the other.
"""

from functools import cache, reduce
from operator import xor

_ARRANGEMENTS = {
    # Whether the rounds, the columns of a round and the bytes of a column are reversed.
    "bytes": (False, False, False),
    "word-swapped": (False, False, True),
    "rounds-reversed": (True, False, False),
    "rounds-reversed word-swapped": (True, False, True),
    "columns-reversed": (False, True, False),
    "columns-reversed word-swapped": (False, True, True),
    "words-reversed": (True, True, False),
    "reversed": (True, True, True),
}
_DECRYPTION_NAMES = {
    "bytes": "decryption forward",
    "word-swapped": "decryption forward word-swapped",
    "rounds-reversed": "decryption",
    "rounds-reversed word-swapped": "decryption word-swapped",
}

LAYOUTS = {name: (False, *flags) for name, flags in _ARRANGEMENTS.items()} | {
    _DECRYPTION_NAMES.get(name, f"decryption {name}"): (True, *flags)
    for name, flags in _ARRANGEMENTS.items()
}
"""For each name: whether InvMixColumns was applied (FIPS 197, 5.3.5), and the arrangement."""


def schedule(key: bytes, layout: str = "bytes") -> bytes:
    """The round keys of a key of 16, 24 or 32 bytes."""
    mixed, *reversals = LAYOUTS[layout]
    rounds_step, columns_step, bytes_step = (-1 if reverse else 1 for reverse in reversals)
    words = _expand(key)
    if mixed:
        words[4:-4] = map(_inverse_mix, words[4:-4])
    rounds = [words[at : at + 4] for at in range(0, len(words), 4)]
    return b"".join(
        word[::bytes_step] for columns in rounds[::rounds_step] for word in columns[::columns_step]
    )


def _expand(key: bytes) -> list[bytes]:
    words = [key[at : at + 4] for at in range(0, len(key), 4)]
    size, constant = len(words), 1
    for i in range(size, 4 * (size + 7)):
        word = words[-1]
        if i % size == 0:
            word = (word[1:] + word[:1]).translate(_sbox())
            word, constant = bytes([word[0] ^ constant]) + word[1:], _times(constant, 2)
        elif size == 8 and i % size == 4:
            word = word.translate(_sbox())
        words.append(bytes(map(xor, word, words[-size])))
    return words


def _inverse_mix(column: bytes) -> bytes:
    rows = (column[row:] + column[:row] for row in range(4))
    return bytes(reduce(xor, map(_times, row, (14, 11, 13, 9))) for row in rows)


@cache
def _times(a: int, b: int) -> int:
    return 0 if b == 0 else a * (b & 1) ^ _times(a << 1 ^ 0x11B * (a >> 7), b >> 1)


@cache
def _sbox() -> bytes:
    powers = [1]
    while len(powers) < 255:
        powers.append(_times(powers[-1], 3))
    inverses = {0: 0} | {power: powers[-n] for n, power in enumerate(powers)}
    spread = (reduce(xor, (inverses[byte] << n for n in range(5))) for byte in range(256))
    return bytes((bits ^ bits >> 8 ^ 0x63) & 0xFF for bits in spread)

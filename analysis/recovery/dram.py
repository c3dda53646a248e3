"""What DRAM does to its contents without power: decay to a ground state, behind a scrambler."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from coldbench.errors import InputError

Bytes = NDArray[np.uint8]
Ground = Literal["stripes", "zeros", "ones"]

REVERSE = 0.001
STRIPE = 64 << 10

# A DDR3-style keystream: 16 lines of 64 bytes on each of two channels, new at every boot.
SCRAMBLER_PERIOD = 2 * 16 * 64

_PIECE = 256 << 10
_DENSE_DIGITS = 10


@dataclass(frozen=True)
class Decay:
    """A loss of power.

    `fraction` is the share of charged bits that fall to the ground state, so half that share of
    random data changes. `reverse` is the share of discharged bits that flip the other way. With
    stripes, the ground state starts at zeros and alternates every `stripe` bytes.
    """

    fraction: float
    reverse: float = REVERSE
    ground: Ground = "stripes"
    stripe: int = STRIPE

    def __post_init__(self) -> None:
        for name, share in (("decay", self.fraction), ("reverse", self.reverse)):
            if not 0 <= share <= 1:
                raise InputError(f"{name} is a share of bits from 0 to 1, such as 0.3, not {share}")
        if self.ground not in get_args(Ground):
            raise InputError(f"the ground state is stripes, zeros or ones, not {self.ground!r}")
        if self.stripe < 1:
            raise InputError(f"a stripe is at least one byte long, not {self.stripe}")

    def apply(self, data: Bytes, address: int = 0, seed: int = 0) -> None:
        """Decay `data`, which lies at `address`, in place."""
        for start in range(0, len(data), _PIECE):
            piece = data[start : start + _PIECE]
            random = np.random.Generator(np.random.SFC64([seed % 2**64, address + start]))
            charged = piece ^ self._ground(address + start, len(piece))
            piece ^= charged & _random_bits(random, len(piece), self.fraction)
            piece ^= ~charged & _random_bits(random, len(piece), self.reverse)

    def _ground(self, address: int, size: int) -> Bytes:
        if self.ground != "stripes":
            return np.full(size, 0xFF * (self.ground == "ones"), np.uint8)
        stripes = np.arange(address // self.stripe, (address + size - 1) // self.stripe + 2)
        lengths = np.diff(np.clip(stripes * self.stripe - address, 0, size)).astype(np.int64)
        return np.repeat((stripes[:-1] % 2 * 0xFF).astype(np.uint8), lengths)


def _random_bits(random: np.random.Generator, size: int, share: float) -> Bytes:
    """`size` bytes in which each bit is set with probability `share`."""
    words = np.zeros(-(-size // 8), np.uint64)
    bits = words.view(np.uint8)[:size]
    if share == 1:
        return ~bits
    # ANDing with random words halves the share, and ORing halves the rest: one binary digit each.
    digits = int(share * 2**_DENSE_DIGITS)
    for place in range(_DENSE_DIGITS):
        if digits % (2 << place):
            combine = np.bitwise_or if digits >> place & 1 else np.bitwise_and
            combine(words, random.bit_generator.random_raw(len(words)), out=words)
    rate = math.log((1 - digits / 2**_DENSE_DIGITS) / (1 - share))
    places = random.integers(8 * size, size=random.poisson(8 * size * rate))
    np.bitwise_or.at(bits, places >> 3, (1 << (places & 7)).astype(np.uint8))
    return bits


def apply_keystream(data: Bytes, address: int, keystream: Bytes) -> None:
    """XOR `data`, which lies at `address`, with a keystream that repeats from address 0."""
    data ^= np.resize(np.roll(keystream, -(address % len(keystream))), len(data))


def scrambler_keystream(seed: int, boot: int) -> Bytes:
    """The keystream that the memory controller chose at one boot."""
    random = np.random.default_rng([seed % 2**64, boot])
    return random.integers(256, size=SCRAMBLER_PERIOD, dtype=np.uint8)


def cut_power(
    source: Path, destination: Path, decay: Decay, *, scrambled: bool = False, seed: int = 0
) -> None:
    """Write what the next boot reads from RAM that held the raw image `source`.

    If `scrambled`, it is the scrambled bits that decay, and the next boot reads them through a
    keystream of its own.
    """
    written, read = scrambler_keystream(seed, 0), scrambler_keystream(seed, 1)
    if destination.exists() and destination.samefile(source):
        raise InputError(f"{destination} is the image itself; name another file")
    with source.open("rb") as before, destination.open("wb") as after:
        address = 0
        while len(piece := np.fromfile(before, np.uint8, _PIECE)):
            if scrambled:
                apply_keystream(piece, address, written)
            decay.apply(piece, address, seed)
            if scrambled:
                apply_keystream(piece, address, read)
            after.write(piece.data)
            address += len(piece)

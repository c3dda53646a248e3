"""Undo DDR3-style scrambling from known plaintext.

The memory controller XORs data with a short keystream that is new at each boot, so an image read
after a reboot is the old data under one repeating pattern. Wherever the data is known, the pattern
shows; decay only adds noise, which a vote removes.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from coldbench.analysis.images.chunks import Chunk, map_chunks
from coldbench.analysis.images.flatten import flatten
from coldbench.analysis.images.image import open_image
from coldbench.analysis.recovery.dram import Bytes, apply_keystream
from coldbench.errors import BrokenError, InputError

PERIOD = 4096
MIN_PERIOD = 64
MAX_PERIOD = 256 << 10

# Blocks that vote, at most: by size, but no fewer than noise calls for.
_BALLOT_BYTES = 8 << 20
_LEAST_BALLOTS = 128

# Two blocks hold the same data if their distance is this many standard deviations below chance.
_ALIKE_SIGMAS = 6

# Distances within this many standard deviations of the least count as equally good.
_TIE_SIGMAS = 8


@dataclass(frozen=True)
class Known:
    """Plaintext that lay at an address: at least one period of it."""

    address: int
    data: bytes


@dataclass(frozen=True)
class Keystream:
    """The shortest repeat of the pattern, from address 0, and the vote that gave it.

    `noise` is the share of bits that voted against it, which is the share that decay flipped.
    """

    pattern: bytes
    blocks: int
    noise: float


def find_keystream(
    path: str | Path, *, period: int = PERIOD, known: Known | None = None, raw: bool = False
) -> Keystream:
    """Read the pattern off `known`, or else off the image's runs of zeros.

    `period` is the pattern's length or any multiple of it. Raises BrokenError if the plaintext does
    not settle the pattern.
    """
    if period.bit_count() != 1 or not MIN_PERIOD <= period <= MAX_PERIOD:
        raise InputError(
            f"the period is a power of two from {MIN_PERIOD} to {MAX_PERIOD} bytes, not {period}"
        )
    ballots = _known_blocks(path, period, known, raw) if known else _zero_blocks(path, period, raw)
    # A first vote shows up the blocks that held something else, such as all ones.
    draft = np.packbits(2 * _count_ones(ballots) > len(ballots))
    distances = [int(np.bitwise_count(ballot ^ draft).sum()) for ballot in ballots]
    usual = sorted(distances)[len(distances) // 2]
    ballots = [b for b, far in zip(ballots, distances, strict=True) if _ties(far, usual)]
    ones, total = _count_ones(ballots), len(ballots)

    # Halves that agree are two copies of a shorter pattern, and vote together.
    while len(ones) > 8 * MIN_PERIOD:
        first, second = 2 * ones.reshape(2, -1) - total
        opposed = (first * second < 0) & (np.abs(first - second) > min(1.5 * total, 8 * total**0.5))
        if opposed.any() or np.mean(first * second < 0) > 0.25:
            break
        ones, total = ones.reshape(2, -1).sum(axis=0), 2 * total

    against = np.minimum(ones, total - ones)
    noise = float(against.mean() / total)
    if noise and (total - 2 * against.max()) < 3 * total**0.5:
        raise BrokenError(
            f"{path}: {len(ballots)} blocks of known plaintext do not settle the keystream "
            "at this much decay"
        )
    return Keystream(np.packbits(2 * ones > total).tobytes(), len(ballots), noise)


def descramble(
    source: str | Path,
    destination: str | Path,
    *,
    period: int = PERIOD,
    known: Known | None = None,
    raw: bool = False,
) -> Keystream:
    """Write `source`, in any format that we read, as a raw image without its scrambling.

    `destination` must not exist. Its offsets are the source's addresses.
    """
    destination = Path(destination)
    if destination.exists():
        raise InputError(f"{destination} exists already; name a new file")
    if not destination.parent.is_dir():
        raise InputError(f"cannot write {destination}: there is no such folder")
    keystream = find_keystream(source, period=period, known=known, raw=raw)
    pattern = np.frombuffer(keystream.pattern, np.uint8)
    with open_image(source, raw=raw) as image, destination.open("xb") as out:
        try:
            flatten(image, out, lambda data, address: apply_keystream(data, address, pattern))
        except BaseException:
            destination.unlink()
            raise
    return keystream


def _ties(distance: int, best: int) -> bool:
    return distance <= best + _TIE_SIGMAS * math.sqrt(best)


def _count_ones(blocks: list[Bytes]) -> NDArray[np.int64]:
    ones = np.zeros(8 * len(blocks[0]), np.int64)
    for block in blocks:
        ones += np.unpackbits(block)
    return ones


def _known_blocks(path: str | Path, period: int, known: Known, raw: bool) -> list[Bytes]:
    size = len(known.data) // period * period
    if not size:
        raise InputError(f"{len(known.data)} bytes of plaintext are less than a period of {period}")
    seen, missing = np.empty(size, np.uint8), size
    with open_image(path, raw=raw) as image:
        for piece in image:
            if piece.address < known.address + size and known.address < piece.end:
                part = piece.clip(known.address, known.address + size)
                part.copy_to(seen[part.address - known.address :][: part.size].data)
                missing -= part.size
    if missing > 0:
        raise InputError(f"{path} does not hold {size} bytes at {known.address:#x}")
    stream = seen ^ np.frombuffer(known.data[:size], np.uint8)
    return list(np.roll(stream.reshape(-1, period), known.address % period, axis=1))


def _zero_blocks(path: str | Path, period: int, raw: bool) -> list[Bytes]:
    """An even sample of the blocks that repeat their neighbour best: mostly zeros."""
    bits, wanted = 8 * period, max(_BALLOT_BYTES // period, _LEAST_BALLOTS)

    def repeats(chunk: Chunk) -> list[tuple[int, int, Bytes]]:
        skip = -chunk.address % period
        count = max(len(chunk.data) - skip, 0) // period
        data = np.frombuffer(chunk.data, np.uint8)[skip : skip + count * period]
        blocks = data.view(np.uint64).reshape(count, period // 8)
        distances = np.bitwise_count(blocks[1:] ^ blocks[:-1]).sum(axis=1, dtype=np.int64)
        (alike,) = np.nonzero(distances < (bits - _ALIKE_SIGMAS * bits**0.5) / 2)
        # The ticket draws the sample, the same one each time.
        tickets = np.random.default_rng(chunk.address).integers(1 << 62, size=len(alike))
        return [
            (int(distances[i]), int(ticket), blocks[i].view(np.uint8).copy())
            for i, ticket in zip(alike, tickets, strict=True)
        ]

    def keep_best() -> None:
        least = min(distance for distance, _, _ in sample)
        good = (each for each in sample if _ties(each[0], least))
        sample[:] = sorted(good, key=lambda each: each[1])[:wanted]

    sample: list[tuple[int, int, Bytes]] = []
    with open_image(path, raw=raw) as image:
        for found in map_chunks(image, repeats, overlap=period):
            sample += found
            if len(sample) > 2 * wanted:
                keep_best()
    if not sample:
        raise BrokenError(
            f"{path} has no run of zeros that repeats every {period} bytes; "
            "give known plaintext, or a longer period"
        )
    keep_best()
    return [block for _, _, block in sample]

"""Find the volumes in a file or a disk, and try keys on them."""

import time
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from coldbench.analysis.luks.disk import Region, partitions
from coldbench.analysis.luks.header import Header, NoHeader, read_header
from coldbench.analysis.luks.volume import Volume
from coldbench.errors import BrokenError, InputError

MAX_KEYS = 512
TIME_LIMIT = 120


class Locked:
    """The volumes at `path`: itself, or those in its partitions, or in one `partition` only.

    `header` is a detached header, for which `path` holds the data.
    """

    def __init__(
        self, path: str | Path, header: str | Path | None = None, partition: int | None = None
    ) -> None:
        self._volumes: list[tuple[Region, Header]] = []
        self._refusals: list[str] = []
        disk = Region.whole(Path(path))
        if partition is not None:
            numbered = {each.partition: each for each in partitions(disk)}
            if partition not in numbered:
                raise InputError(f"{disk} has no partition {partition}")
            disk = numbered[partition]
        if header is None:
            self._find(disk)
        elif not disk.partition and partitions(disk):
            raise InputError(f"{disk} has partitions; say with --partition which one has the data")
        else:
            self._volumes.append((disk, read_header(Region.whole(Path(header)))))

    def _find(self, disk: Region) -> None:
        try:
            return self._add(disk)
        except NoHeader:
            if disk.partition or not (regions := partitions(disk)):
                raise
        for region in regions:
            try:
                self._add(region)
            except NoHeader:
                continue
            except InputError as error:
                self._refusals.append(str(error))
        if not self._volumes:
            raise InputError("; ".join(self._refusals) or f"no partition of {disk} holds LUKS")

    def _add(self, region: Region) -> None:
        header = read_header(region)
        # Data cannot start where the header is, so it is in another file.
        self._volumes.append((region if header.offset else replace(region, size=0), header))

    def open(self, keys: Iterable[bytes], time_limit: float = TIME_LIMIT) -> Volume | None:
        """The first volume whose key is among these AES keys, or is made of two of them.

        None means that every key was tried on every volume. If time runs out first, that is a
        BrokenError; if a partition could not be tried, an InputError.
        """
        distinct = list(dict.fromkeys(keys))
        end, later = time.monotonic() + time_limit, []
        candidates = [each for found in self._volumes for each in _candidates(*found, distinct)]

        def check_time() -> None:
            if time.monotonic() > end:
                raise BrokenError(
                    f"trying {len(candidates)} keys ran out of time after {time_limit:.0f} s"
                )

        # The digest is slow by design, so a key that turns a sector into structure goes first.
        for volume in candidates:
            check_time()
            first = next(volume.sectors(), b"")
            if len(zlib.compress(first, 1)) >= len(first):
                later.append(volume)
            elif volume.header.digest.fits(volume.key):
                return volume
        for volume in later:
            check_time()
            if volume.header.digest.fits(volume.key):
                return volume
        if self._refusals:
            raise InputError(f"no key opens the other partitions, and {'; '.join(self._refusals)}")
        return None


def _candidates(region: Region, header: Header, keys: Sequence[bytes]) -> list[Volume]:
    if header.cipher.mode == "xts" and len(keys) > MAX_KEYS:
        raise InputError(f"{len(keys)} keys make too many pairs; the limit is {MAX_KEYS} keys")
    made = (key for size in header.key_sizes for key in header.cipher.candidates(keys, size))
    return [Volume(region, header, key) for key in made]


def unlock(
    path: str | Path, keys: Iterable[bytes], *, time_limit: float = TIME_LIMIT
) -> Volume | None:
    """`Locked.open`, for a volume that needs no options."""
    return Locked(path).open(keys, time_limit)

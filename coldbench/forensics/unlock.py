"""Proof of a break: open the encrypted volume on the host, with keys taken from memory alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coldbench.analysis import luks
from coldbench.analysis.deadline import Deadline
from coldbench.analysis.findings import every_aes_key
from coldbench.analysis.scan import GRACE_SECONDS, DecaySearch, scan
from coldbench.emu.guest.image import VOLUME_FILE
from coldbench.emu.guest.planting import FILE_DATA
from coldbench.errors import BrokenError, InputError
from coldbench.records.run import folder_of, load_run


@dataclass(frozen=True)
class Break:
    """One try at a volume. `key` is None if it stayed shut; `content` is that of `file`.

    On a partitioned disk, `partition` is the one that opened.
    """

    volume: Path
    keys_tried: int
    opened: bool
    key: bytes | None = field(default=None, repr=False)
    file: str | None = None
    content: bytes | None = field(default=None, repr=False)
    partition: int | None = None


def unlock(
    image: str | Path,
    volume: str | Path,
    *,
    decay: DecaySearch | None = None,
    read: str | None = None,
    header: str | Path | None = None,
    partition: int | None = None,
    time_limit: float | None = None,
) -> Break:
    """Open a LUKS `volume` with the AES keys in a memory `image`, and `read` a file from it.

    On a partitioned disk, each partition is tried unless one is named. `header` is a detached one.
    """
    deadline = Deadline(time_limit)
    locked = luks.Locked(volume, header, partition)
    result = scan(image, decay=decay, time_limit=time_limit)
    lacking = f"the image lacks {'; '.join(result.left_out)}" if result.left_out else None
    seconds = luks.TIME_LIMIT if time_limit is None else max(deadline.left, GRACE_SECONDS)
    keys = every_aes_key(result.keys)
    opened = locked.open(keys, seconds)
    return _outcome(Path(volume), opened, keys, read, result.incomplete or lacking)


def unlock_run(
    directory: str | Path, *, read: str | None = FILE_DATA, time_limit: float | None = None
) -> dict[str, Break]:
    """Try each boot's kept volume with the keys that the run found blind in that boot.

    If the run's memory decayed, only the keys that were rebuilt afterwards are used.
    """
    breaks, deadline = {}, Deadline(time_limit)
    for boot in load_run(directory).boots:
        volume = folder_of(directory) / boot.directory / VOLUME_FILE
        if boot.error or not volume.is_file():
            continue
        found = boot.decay.keys if boot.decay else [k for each in boot.images for k in each.keys]
        keys = every_aes_key(found)
        incomplete = boot.decay.incomplete if boot.decay else None
        opened = luks.unlock(
            volume, keys, time_limit=deadline.left if time_limit else luks.TIME_LIMIT
        )
        breaks[boot.name] = _outcome(volume, opened, keys, read, incomplete)
    if not breaks:
        raise InputError(f"{directory} kept no volume; run again with --keep-images")
    return breaks


def _outcome(
    path: Path,
    volume: luks.Volume | None,
    keys: Sequence[bytes],
    read: str | None,
    incomplete: str | None,
) -> Break:
    if volume:
        content = None if read is None else volume.read(read)
        return Break(path, len(set(keys)), True, volume.key, read, content, volume.region.partition)
    if incomplete:
        raise BrokenError(f"no key opens {path}, but the search was incomplete: {incomplete}")
    return Break(path, len(set(keys)), False)

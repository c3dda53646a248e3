"""Proof of a break: open the encrypted volume on the host, with keys taken from memory alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coldbench.analysis import luks
from coldbench.analysis.findings import every_aes_key
from coldbench.analysis.scan import DecaySearch, scan
from coldbench.emu.guest.image import VOLUME_FILE
from coldbench.emu.guest.planting import FILE_DATA
from coldbench.errors import BrokenError, InputError
from coldbench.records.run import folder_of, load_run


@dataclass(frozen=True)
class Break:
    """One try at a volume. `key` is None if it stayed shut; `content` is that of `file`."""

    volume: Path
    keys_tried: int
    opened: bool
    key: bytes | None = field(default=None, repr=False)
    file: str | None = None
    content: bytes | None = field(default=None, repr=False)


def unlock(
    image: str | Path,
    volume: str | Path,
    *,
    decay: DecaySearch | None = None,
    read: str | None = None,
) -> Break:
    """Open a LUKS2 `volume` with the AES keys in a memory `image`, and `read` a file from it."""
    luks.unlock(volume, ())  # so that a bad volume is refused before the search
    result = scan(image, decay=decay)
    return _try(Path(volume), every_aes_key(result.keys), read, result.incomplete)


def unlock_run(directory: str | Path, *, read: str | None = FILE_DATA) -> dict[str, Break]:
    """Try each boot's kept volume with the keys that the run found blind in that boot.

    If the run's memory decayed, only the keys that were rebuilt afterwards are used.
    """
    breaks = {}
    for boot in load_run(directory).boots:
        volume = folder_of(directory) / boot.directory / VOLUME_FILE
        if boot.error or not volume.is_file():
            continue
        found = boot.decay.keys if boot.decay else [k for each in boot.images for k in each.keys]
        keys = every_aes_key(found)
        breaks[boot.name] = _try(volume, keys, read, boot.decay.incomplete if boot.decay else None)
    if not breaks:
        raise InputError(f"{directory} kept no volume; run again with --keep-images")
    return breaks


def _try(path: Path, keys: Sequence[bytes], read: str | None, incomplete: str | None) -> Break:
    if volume := luks.unlock(path, keys):
        content = None if read is None else volume.read(read)
        return Break(path, len(set(keys)), True, volume.key, read, content)
    if incomplete:
        raise BrokenError(f"no key opens {path}, but the search was incomplete: {incomplete}")
    return Break(path, len(set(keys)), False)

"""The list of a cache entry's files, by which one that was deleted or cut short is noticed.

It holds sizes and no hashes, since it is checked at every use. It lies outside the entry, because
some entries are copied whole into a guest. Its own time says when the entry was last used.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def path_of(entry: Path) -> Path:
    return entry.parent / "manifests" / f"{entry.name}.json"


def files(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Every file and link below a folder."""
    with os.scandir(folder) as items:
        for item in items:
            if item.is_dir(follow_symlinks=False):
                yield from files(item.path)
            else:
                yield item


def write(entry: Path, content: Path) -> None:
    """Record that `entry` must hold what the folder `content` holds now."""
    start = len(f"{content}/")
    sizes = {file.path[start:]: file.stat(follow_symlinks=False).st_size for file in files(content)}
    manifest = path_of(entry)
    manifest.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=manifest.parent) as scratch:
        draft = Path(scratch, manifest.name)
        draft.write_text(json.dumps(sizes))
        draft.replace(manifest)


def damage(entry: Path) -> str | None:
    """What is wrong with an entry, or None. One with no manifest is trusted if it has any file."""
    try:
        sizes: dict[str, int] = json.loads(path_of(entry).read_bytes())
    except FileNotFoundError:
        filled = any(file.is_file(follow_symlinks=False) for file in files(entry))
        return None if filled else "its files are missing"
    except ValueError:
        return "its list of files cannot be read"
    folder = os.open(entry, os.O_RDONLY)
    try:
        for name, size in sizes.items():
            try:
                found = os.lstat(name, dir_fd=folder).st_size
            except (FileNotFoundError, NotADirectoryError):
                return f"{name} is missing"
            if found != size:
                return f"{name} has {found} bytes, not {size}"
    finally:
        os.close(folder)
    return None


def note_use(entry: Path) -> None:
    """Mark a whole entry as used now."""
    with suppress(OSError):  # A cache that is read-only still serves.
        try:
            os.utime(path_of(entry))
        except FileNotFoundError:
            write(entry, entry)


def last_use(entry: Path) -> float:
    manifest = path_of(entry)
    return (manifest if manifest.exists() else entry).stat().st_mtime

"""What the build cache holds, and removing what is no longer wanted."""

import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from coldbench.emu import manifest
from coldbench.emu.cache import cache_root, locked, scratch_of
from coldbench.errors import InputError

UNUSED_DAYS = 30

# The user chooses the cache's folder, which may hold other things: we touch only these names.
_ENTRY = re.compile(r".+-[0-9a-f]{16}")
_APT_STATE = re.compile(r"\w+-deb(-src)?")
_DAY = 24 * 3600


@dataclass(frozen=True)
class Entry:
    """One folder of the cache."""

    name: str
    bytes: int
    unused_days: float
    damage: str | None = None


def _folders(parent: Path, names: re.Pattern[str] = _ENTRY) -> list[Path]:
    found = (path for path in parent.glob("*") if names.fullmatch(path.name))
    return sorted(path for path in found if path.is_dir() and not path.is_symlink())


def _describe(folder: Path, used: float, damage: str | None = None) -> Entry:
    size = sum(file.stat(follow_symlinks=False).st_blocks for file in manifest.files(folder)) * 512
    name = str(folder.relative_to(cache_root()))
    return Entry(name, size, max(time.time() - used, 0) / _DAY, damage)


def _built(folder: Path) -> Entry:
    return _describe(folder, manifest.last_use(folder), manifest.damage(folder))


def _plain(folder: Path) -> Entry:
    return _describe(folder, folder.stat().st_mtime)


def _apt_lists() -> list[Path]:
    states = _folders(cache_root() / "apt", _APT_STATE)
    return [state / "lists" for state in states if (state / "lists").is_dir()]


def _unfinished() -> list[Path]:
    return _folders(cache_root() / "building")


def show_cache() -> list[Entry]:
    """The cache's builds, apt's lists, and builds that are under way or were killed."""
    entries = []
    for describe, folders in (
        (_built, _folders(cache_root())),
        (_plain, [*_apt_lists(), *_unfinished()]),
    ):
        for folder in folders:
            with suppress(FileNotFoundError):  # Another process has just moved it.
                entries.append(describe(folder))
    return entries


def damaged() -> dict[str, str]:
    """What is wrong with each damaged entry, by its name."""
    found = {folder.name: manifest.damage(folder) for folder in _folders(cache_root())}
    return {name: damage for name, damage in found.items() if damage}


def remove(folder: Path) -> None:
    """Remove one entry, unless it is being built or is gone."""
    scratch = scratch_of(folder)
    with suppress(BlockingIOError, FileNotFoundError), locked(Path(f"{scratch}.lock"), wait=False):
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(folder.rename(scratch))
        manifest.path_of(folder).unlink()


def keep_newest(name: str, count: int) -> None:
    """Of the entries with this name, remove all but those that were used last."""
    used = {}
    for folder in _folders(cache_root(), re.compile(rf"{re.escape(name)}-[0-9a-f]{{16}}")):
        with suppress(FileNotFoundError):  # Another process has just removed it.
            used[folder] = manifest.last_use(folder)
    for folder in sorted(used, key=used.__getitem__, reverse=True)[count:]:
        remove(folder)


def prune_cache(unused_days: float = UNUSED_DAYS) -> list[Entry]:
    """Remove what is damaged, was left by a killed build, or is unused for so long; return it.

    A build that is under way is left alone. Whatever is needed later is built again.
    """
    if not unused_days >= 0:
        raise InputError(f"the number of days must be 0 or more, not {unused_days}")
    removed = []
    for name in sorted({folder.name for folder in (*_folders(cache_root()), *_unfinished())}):
        folder = cache_root() / name
        scratch = scratch_of(folder)
        with suppress(BlockingIOError), locked(Path(f"{scratch}.lock"), wait=False):
            if scratch.is_dir():
                removed.append(_plain(scratch))
                shutil.rmtree(scratch)
            if folder.is_dir():
                entry = _built(folder)
                if not entry.damage and entry.unused_days < unused_days:
                    continue
                removed.append(entry)
                shutil.rmtree(folder.rename(scratch))  # It never looks half there.
            manifest.path_of(folder).unlink(missing_ok=True)
            Path(f"{scratch}.log").unlink(missing_ok=True)
    for lists in _apt_lists():
        with suppress(BlockingIOError), locked(lists.with_name("lock"), wait=False):
            if (entry := _plain(lists)).unused_days >= unused_days:
                removed.append(entry)
                shutil.rmtree(lists)
                lists.with_name("pkgcache.bin").unlink(missing_ok=True)
    return removed

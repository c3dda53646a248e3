"""Archives of files for the guest: the initramfs, and the parcel that is added to its root."""

import stat
from collections.abc import Iterable
from pathlib import Path

from coldbench.emu.guest.spec import GuestFile
from coldbench.errors import InputError


def write_archive(path: Path, files: Iterable[GuestFile], folders: Iterable[str] = ()) -> None:
    """Write an uncompressed archive; of two files with one path the later wins.

    The format is in Linux's Documentation/driver-api/early-userspace/buffer-format.rst.
    """
    by_path = {file.parts: file for file in files}
    parents = {parts[:depth] for parts in by_path for depth in range(1, len(parts))}
    for clash in parents & by_path.keys():
        raise InputError(f"/{'/'.join(clash)} in the guest is both a file and a folder")
    with path.open("wb") as archive:

        def add(name: str, mode: int, content: bytes = b"") -> None:
            encoded = name.encode() + b"\0"
            fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(encoded), 0)
            header = b"070701" + b"".join(b"%08x" % field for field in fields)
            for piece in (header + encoded, content):
                archive.write(piece + bytes(-len(piece) % 4))

        for folder in folders:
            add(folder, stat.S_IFDIR | 0o755)
        for parts, file in by_path.items():
            add("/".join(parts), stat.S_IFREG | file.mode, file.read())
        add("TRAILER!!!", 0)

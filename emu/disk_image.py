"""A disk image from outside: its format, and that it leads the emulator to no other file."""

import stat
import struct
from pathlib import Path

from coldbench.emu.machine import Disk
from coldbench.errors import InputError
from coldbench.sizes import GIB, format_size

MAX_SIZE = 256 * GIB
"""Of the disk as the guest sees it, all of which is searched at each look."""

_SECTOR = 512
_ISO_MARK_AT, _ISO_MARK = 0x8001, b"CD001"  # ECMA-119, 8.1.2
# QEMU, docs/interop/qcow2.rst
_QCOW2 = b"QFI\xfb"
_QCOW2_HEADER = struct.Struct(">4xIQ8xQI36xQ")
_EXTERNAL_DATA_FILE, _OTHER_COMPRESSION = 1 << 2, 1 << 3
_CONVERT = "convert it with `qemu-img convert -O qcow2`"
_OTHERS = {
    (0, b"KDMV"): f"is a VMDK image; {_CONVERT}",
    (0, b"# Disk DescriptorFile"): f"is a VMDK image; {_CONVERT}",
    (0, b"vhdxfile"): f"is a VHDX image; {_CONVERT}",
    (0, b"conectix"): f"is a VHD image; {_CONVERT}",
    (0x40, b"\x7f\x10\xda\xbe"): f"is a VDI image; {_CONVERT}",
    (0, b"\x1f\x8b\x08"): "is compressed with gzip; unpack it",
    (0, b"\xfd7zXZ\0"): "is compressed with xz; unpack it",
    (0, b"\x28\xb5\x2f\xfd"): "is compressed with zstd; unpack it",
    (0, b"BZh"): "is compressed with bzip2; unpack it",
    (0, b"PK\x03\x04"): "is a zip file; unpack it",
}


def foreign_disk(path: Path) -> Disk:
    """A raw, qcow2 or ISO image, by its content, as a disk that leaves the file as it is.

    The emulator is told the format and never guesses, so only a qcow2 header could name a file.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is not a file")
        with path.open("rb") as file:
            start = file.read(_ISO_MARK_AT + len(_ISO_MARK))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(start) < _SECTOR:
        raise InputError(f"{path} has {len(start)} bytes, which is less than a sector")
    for (offset, mark), what in _OTHERS.items():
        if start.startswith(mark, offset):
            raise InputError(f"{path} {what}")
    if start.startswith(_QCOW2):
        size, disk = _qcow2_size(path, start), Disk(path, overlaid="qcow2")
    elif start.startswith(_ISO_MARK, _ISO_MARK_AT):
        size, disk = status.st_size, Disk(path, read_only=True, cdrom=True)
    else:
        size, disk = status.st_size, Disk(path, overlaid="raw")
    if size > MAX_SIZE:
        raise InputError(f"{path} is a disk of more than the limit of {format_size(MAX_SIZE)}")
    return disk


def _qcow2_size(path: Path, start: bytes) -> int:
    version, backing_file, size, encryption, features = _QCOW2_HEADER.unpack_from(start)
    if version not in (2, 3):
        raise InputError(f"{path} is a qcow image of version {version}; {_CONVERT}")
    features = features if version == 3 else 0
    faults = {
        "has a backing file, and no file but the image is opened": backing_file,
        "has a data file, and no file but the image is opened": features & _EXTERNAL_DATA_FILE,
        "is compressed with zstd": features & _OTHER_COMPRESSION,
        "is encrypted by QEMU": encryption,
    }
    for fault in filter(faults.get, faults):
        raise InputError(f"{path} {fault}; {_CONVERT}")
    return int(size)

"""The computer that the harness runs on."""

import ctypes
import os

_MFD_CLOEXEC = 1


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0))


def memory_file(name: str) -> int:
    """The descriptor of a new, empty file that is on no disk. Child processes do not inherit it."""
    # conda-forge builds Python against a libc that is too old for os.memfd_create.
    fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(os.fsencode(name), _MFD_CLOEXEC)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)
    return fd

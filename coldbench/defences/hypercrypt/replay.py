"""Replays a trace on the host, through the very object code of the hypervisor's policies.

Record with FIFO and a small window: a page that stays in use then comes back into the trace every
so often, and the trace stands in for all the guest's accesses under any much larger window.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from coldbench.config.validation import unknown
from coldbench.defences.hypercrypt import build
from coldbench.defences.hypercrypt.claims import least_window
from coldbench.defences.hypercrypt.settings import POLICIES
from coldbench.errors import BrokenError, InputError

OPTIMUM = "optimum"
MAX_WINDOW = 1 << 24
# The flags of an entry of a trace, and its page number, as in ahead.h.
FETCH, PUBLIC, _PAGE = 1 << 31, 1 << 30, (1 << 29) - 1


@dataclass(frozen=True)
class Replay:
    faults: int
    pages: int
    """Brought into the window: one for each fault, and those that were read ahead."""


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build.hypervisor() / build.REPLAY))
    library.replay_policy.restype = library.replay_optimum.restype = ctypes.c_int64
    return library


def load(path: str | Path) -> list[int]:
    """Read a run's faults.trace: a little-endian 32-bit word for each fault."""
    data = Path(path).read_bytes()
    if len(data) % 4:
        raise InputError(f"{path} is no trace: its size is not a multiple of four bytes")
    numbers: list[int] = np.frombuffer(data, "<u4").tolist()
    return numbers


def replay(trace: Sequence[int], window: int, policy: str) -> Replay:
    """What a trace costs from an empty window. Belady's OPTIMUM brings in the fewest pages."""
    if policy not in (*POLICIES, OPTIMUM):
        raise InputError(unknown("policy", policy, (*POLICIES, OPTIMUM)))
    if not least_window(1) <= window <= MAX_WINDOW:
        raise InputError(f"a window has {least_window(1)} to {MAX_WINDOW} pages, not {window}")
    pages = np.ascontiguousarray(trace, np.uint32)
    given = (
        ctypes.c_void_p(pages.ctypes.data),
        ctypes.c_size_t(len(pages)),
        ctypes.c_uint32(int((pages & _PAGE).max(initial=0)) + 1),
        ctypes.c_uint32(window),
    )
    ahead = ctypes.c_uint64()
    if policy == OPTIMUM:
        count = _library().replay_optimum(*given)
    else:
        kind = [*map(str, POLICIES)].index(policy)
        count = _library().replay_policy(*given, kind, ctypes.byref(ahead))
    if count < 0:
        raise BrokenError("there is too little memory to replay the trace")
    return Replay(count, count + ahead.value)

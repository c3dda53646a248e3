"""The package's C library (scanner/, recovery/ and a part of `watch`), built with the package."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item", bound=ctypes.Structure)

PADDING = 2048
"""CHUNK_PADDING in scanner.h."""


@cache
def library() -> ctypes.CDLL:
    """The loaded library. A call into it lets other threads run."""
    return ctypes.CDLL(str(Path(__file__).with_name("_native" + EXTENSION_SUFFIXES[0])))


@cache
def function(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """A function of the library, with its C types."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, library()))


@cache
def instruction_sets() -> dict[str, int]:
    """The scanner's table of filters for each instruction set that this CPU has, best first."""
    named = function("filters_named", ctypes.c_void_p, ctypes.c_char_p)
    return {name: table for name in ("avx512", "avx2", "sse2") if (table := named(name.encode()))}


class _List(ctypes.Structure):
    _fields_ = (
        ("items", ctypes.c_void_p),
        ("count", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("failed", ctypes.c_bool),
    )


def collect(name: str, item: type[Item], *arguments: int) -> list[Item]:
    """Call a search that takes sizes and pointers and then a `struct list`, and copy that out."""
    found = _List()
    function(name, None, *[ctypes.c_size_t] * (len(arguments) + 1))(
        *arguments, ctypes.addressof(found)
    )
    if found.failed:
        raise MemoryError
    if not found.count:
        return []
    items = ctypes.string_at(found.items, found.count * ctypes.sizeof(item))
    function("list_free", None, ctypes.c_void_p)(ctypes.addressof(found))
    return [item.from_buffer_copy(items, at) for at in range(0, len(items), ctypes.sizeof(item))]

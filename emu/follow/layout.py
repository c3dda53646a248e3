"""The memory that is shared with the engine. It mirrors emu/qemu/follow/shared.h."""

from ctypes import (
    Structure,
    c_char,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    sizeof,
)
from dataclasses import dataclass

from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.trace.tracer import CODE_LINE

MAX_SECRETS = 7
DIRECT = 1 << MAX_SECRETS
TABLE_BITS, FILTER_BITS = 21, 16
MAX_PROBES = 32
MAX_ROUTINES, MAX_SOURCES = 4096, 16
CODE_WINDOW = 256
ARGUMENTS = 12
FROM_RESULT, FROM_NOTHING = ARGUMENTS, ARGUMENTS + 1
GUEST_END, PROGRAM_AREA = 1 << 40, 1 << 41
STORED = 0x100
FILTER_INPUT, FILTER_STORED = 1, 2

_TABLE = 1 << TABLE_BITS
_AREA_HEADER = 0x10000


def hash_of(key: int, bits: int) -> int:
    return key * 0x9E3779B97F4A7C15 % 2**64 >> 64 - bits


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class RawValue(Structure):
    _fields_ = _fields(c_int64, "at times plus") + _fields(c_uint8, "source indirect width given")


class RawBuffer(Structure):
    _fields_ = _fields(RawValue, "pointer size")


class RawRoutine(Structure):
    _fields_ = (
        ("address", c_uint64),
        *_fields(RawBuffer, "output message"),
        *_fields(c_uint16, "window_start window_size"),
        *_fields(c_uint8, "action mark on_entry met"),
        *_fields(c_uint64, "calls bytes"),
        ("window", c_uint8 * CODE_WINDOW),
    )


class _Unruled(Structure):
    _fields_ = (*_fields(c_uint64, "key count"), ("name", c_char * 48))


class _Site(Structure):
    _fields_ = (("address", c_uint64), ("code", c_uint8 * CODE_LINE))


class Shared(Structure):
    _fields_ = (
        ("cells", c_uint64),
        *_fields(c_uint32, "routine_count source_count known_count expecting active entered"),
        *_fields(c_uint32, "site_count forgotten escaped"),
        *_fields(c_uint32, "registers_at vectors_at floats_at marks_at"),
        ("sources", c_uint64 * 3 * MAX_SOURCES),
        ("unruled", _Unruled * 256),
        ("routines", RawRoutine * MAX_ROUTINES),
        ("filter", c_uint8 * (1 << FILTER_BITS)),
        ("known", c_uint64 * _TABLE),
        ("known_marks", c_uint16 * _TABLE),
        *_fields(c_uint64 * _TABLE, "calls writers"),
        ("causes", c_uint32 * _TABLE),
        ("site_keys", c_uint64 * _TABLE),
        ("site_numbers", c_uint32 * _TABLE),
        ("sites", _Site * _TABLE),
    )


SHARED_SIZE = -(-sizeof(Shared) // PAGE_SIZE) * PAGE_SIZE


class AreaHeader(Structure):
    _fields_ = (
        *_fields(c_uint32, "page_count stopped_at"),
        ("threads", c_uint64 * 2 * 1024),
        ("unfinished", c_uint64 * 3 * 1024),
    )


@dataclass(frozen=True)
class AreaLayout:
    """Where the parts of an area lie, if it begins at `start`."""

    start: int
    cells: int

    @property
    def page_list(self) -> int:
        return self.start + _AREA_HEADER

    @property
    def page_flags(self) -> int:
        return self.page_list + 4 * self.cells // PAGE_SIZE

    @property
    def marks(self) -> int:
        return self.page_flags + self.cells // PAGE_SIZE

    @property
    def writers(self) -> int:
        return self.marks + self.cells

    @property
    def end(self) -> int:
        return self.writers + 4 * self.cells

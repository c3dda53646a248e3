"""The PCI snapshot on the host, with what our QEMU lacks: conventional and sleeping bridges."""

import ctypes
import struct
import subprocess
from pathlib import Path

import pytest

from coldbench.toolchain import native

ACCESS = ctypes.CFUNCTYPE(
    ctypes.c_uint32, ctypes.c_uint16, ctypes.c_int, ctypes.c_bool, ctypes.c_uint32
)
COMMAND, BAR, BUSES, WINDOWS_END, POWER = 4, 0x10, 0x18, 0x30, 0x44
MEMORY, MASTER, D3 = 2, 4, 3
ROOT_PORT, EXPRESS_TO_PCI = 4, 7
BASE, SIZE = 0x8_FE00_0000, 0x4000


def function(class_code, express_type=None):
    """Configuration space with the power capability at 0x40, and the Express one at 0x50."""
    space = bytearray(256)
    struct.pack_into("<I4xI", space, 0, 0x1234, class_code << 8)
    space[0x34], space[0x40] = 0x40, 1
    if express_type:
        space[0x41], space[0x50], space[0x52] = 0x50, 0x10, express_type << 4
    return space


def bridge(secondary, subordinate, express_type=None):
    space = function(0x060400, express_type)
    space[0x0E] = 1
    struct.pack_into("<x2B5x4I", space, BUSES, secondary, subordinate, 0xFE10FE00, 5, 6, 7)
    return space


def controller():
    space = function(0x0C0330)
    struct.pack_into("<Q", space, BAR, BASE | 4)
    return space


class Bus:
    def __init__(self, library, functions):
        self.library, self.functions = library, functions
        self.snapshot = ctypes.create_string_buffer(b"\xff" * 360, 360)
        self.address = 0
        self.callback = ACCESS(self.access)
        pointer = ctypes.c_void_p.in_dll(library, "port_access")
        pointer.value = ctypes.cast(self.callback, ctypes.c_void_p).value

    def reachable(self, bus):
        return bus == 0 or any(
            space[0x0E] and space[BUSES + 1] == bus and not space[POWER] and self.reachable(at >> 8)
            for at, space in self.functions.items()
        )

    def access(self, port, size, write, value):
        if port == 0xCF8:
            self.address = value
            return 0
        at, offset = self.address >> 8 & 0xFFFF, (self.address & 0xFC) + port - 0xCFC
        space = self.functions.get(at)
        if not space or not self.reachable(at >> 8):
            return (1 << 8 * size) - 1
        if write and offset == BAR:
            value = value & -SIZE | 4
        if write:
            space[offset : offset + size] = value.to_bytes(size, "little")
        return int.from_bytes(space[offset : offset + size], "little")

    def save(self):
        """Return the base, size, address and requester of the first controller."""
        self.library.pci_state_save(self.snapshot)
        return struct.unpack_from("<QI2H", self.snapshot, 8 + 12 * 24)

    def reset_and_restore(self):
        for space in self.functions.values():
            space[BAR:WINDOWS_END] = bytes(WINDOWS_END - BAR)
        self.library.pci_state_restore(self.snapshot)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("pci") / "pci.so"
    includes = [f"-I{Path(__file__).parent / 'pci_host'}", "-I."]
    sources = ["firmware/platform/pci.c", "firmware/platform/pci_state.c"]
    command = ["gcc", "-shared", "-fPIC", *includes, *sources, "-o", path]
    subprocess.run(command, cwd=native.ROOT, check=True)
    return ctypes.CDLL(path)


@pytest.mark.parametrize(
    ("upper", "lower", "requester"),
    [
        (ROOT_PORT, ROOT_PORT, 0x218),
        (ROOT_PORT, EXPRESS_TO_PCI, 0x200),
        (EXPRESS_TO_PCI, None, 0x100),
        (None, None, 0x08),
    ],
)
def test_the_highest_conventional_bridge_lends_its_requester_id(library, upper, lower, requester):
    functions = {0x08: bridge(1, 2, upper), 0x110: bridge(2, 2, lower), 0x218: controller()}
    assert Bus(library, functions).save() == (BASE, SIZE, 0x218, requester)


def test_a_controller_behind_a_suspended_bridge_is_saved_and_all_is_left_as_it_was(library):
    functions = {0x08: bridge(1, 1, ROOT_PORT), 0x100: controller()}
    for space in functions.values():
        space[POWER] = D3
    before = {at: bytes(space) for at, space in functions.items()}
    bus = Bus(library, functions)
    assert bus.save() == (BASE, SIZE, 0x100, 0x100)
    assert functions == before

    bus.reset_and_restore()
    for at, space in functions.items():
        assert (space[BAR:WINDOWS_END], space[POWER]) == (before[at][BAR:WINDOWS_END], 0)
    assert [space[COMMAND] for space in functions.values()] == [MEMORY | MASTER, MEMORY]


def test_a_device_that_took_a_bridges_place_does_not_become_bus_master(library):
    bus = Bus(library, {0x08: bridge(1, 1, ROOT_PORT), 0x100: controller()})
    bus.save()
    bus.functions[0x08] = function(0x020000)
    bus.reset_and_restore()
    assert bus.functions[0x08] == function(0x020000)

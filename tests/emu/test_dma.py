import random
import struct

import pytest

from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Range
from coldbench.errors import InputError
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

DATA = 8 * MIB
SECRET = random.Random(2).randbytes(PAGE_SIZE)

# AMD I/O Virtualization Technology Specification: registers (3.4), table entries (2.2.2, 2.2.3).
IOMMU = 0xFED80000
DEVICE_TABLE, COMMAND_BASE, CONTROL, COMMAND_TAIL = 0, 8, 0x18, 0x2008
EXCLUSION_BASE, EXCLUSION_LIMIT = 0x20, 0x28
ENABLE, COMMANDS = 1, 1 << 12
VALID = PRESENT = 1
TRANSLATED, READ, WRITE = 2, 1 << 61, 1 << 62
BUFFER, UPPER, LOWER, TABLE = (4 * MIB + page * PAGE_SIZE for page in range(4))


def level(number):
    return number << 9


def program(machine, entry, upper=0, leaf=0):
    """Give every device on bus 0 this entry, over tables that map the first page of DATA."""
    machine.write(TABLE, struct.pack("<4Q", entry, 0, 0, 0) * 256)
    machine.write(UPPER + 8 * (DATA >> 21), struct.pack("<Q", upper))
    machine.write(LOWER, struct.pack("<Q", leaf))


def enable(machine, table_pages=2):
    machine.ask("w", IOMMU + DEVICE_TABLE, TABLE | table_pages - 1)
    machine.ask("w", IOMMU + COMMAND_BASE, BUFFER | 8 << 56)
    machine.ask("w", IOMMU + CONTROL, ENABLE | COMMANDS)


def rights(machine, address=DATA):
    """Read first, so that a write meets whatever the read left in the IOTLB."""
    machine.write(DATA, SECRET)
    read = machine.dma_read(address, PAGE_SIZE)
    written = machine.dma_write(address, b"changed")
    assert (read.data == SECRET) == (not read.blocked)
    assert (machine.read(DATA, 7) == b"changed") == (not written.blocked)
    return "r" * (not read.blocked) + "w" * (not written.blocked)


def test_device_reads_and_writes_awake_and_asleep(boot):
    machine = boot(dma_device=True)
    data = random.Random(3).randbytes(2 * MIB + 77)
    assert not machine.dma_write(DATA + 5, data).blocked
    assert machine.read(DATA + 5, len(data)) == data
    machine.sleep()
    assert machine.dma_read(DATA + 5, len(data)).data == data
    assert rights(machine) == "rw"


def test_device_reaches_no_registers(boot):
    machine = boot(dma_device=True)
    tpm = 0xFED40000
    assert machine.dma_read(tpm, 4).blocked == (Range(tpm, tpm + 4),)
    assert machine.dma_write(IOMMU, b"\0").blocked


def test_machine_without_the_device_says_so(boot):
    with pytest.raises(InputError, match="without the DMA device"):
        boot().dma_read(0, 1)


ROOT = VALID | TRANSLATED | level(2) | UPPER | READ | WRITE
DIRECTORY = PRESENT | level(1) | LOWER | READ | WRITE
PAGE = PRESENT | DATA | READ | WRITE


def test_iommu_grants_what_its_tables_grant(boot):
    cases = {
        "no entry": ((0,), "rw"),
        "no translation": ((VALID | READ | WRITE,), ""),
        "flat, closed": ((VALID | TRANSLATED,), ""),
        "flat, read-only": ((VALID | TRANSLATED | READ,), "r"),
        "mapped": ((ROOT, DIRECTORY, PAGE), "rw"),
        "page not present": ((ROOT, DIRECTORY, PAGE & ~PRESENT), ""),
        "page write-only": ((ROOT, DIRECTORY, PAGE & ~READ), "w"),
        "directory read-only": ((ROOT, DIRECTORY & ~WRITE, PAGE), "r"),
        "entry read-only": ((ROOT & ~WRITE, DIRECTORY, PAGE), "r"),
    }
    machine = boot(dma_device=True)
    enable(machine)
    found = {}
    for number, (name, (tables, _)) in enumerate(cases.items()):
        program(machine, *tables)
        machine.write(BUFFER + 16 * number, struct.pack("<2Q", 8 << 60, 0))  # Invalidate all.
        machine.ask("w", IOMMU + COMMAND_TAIL, 16 * (number + 1))
        found[name] = rights(machine)
    assert found == {name: expected for name, (_, expected) in cases.items()}
    assert rights(machine, DATA + (1 << 30)) == "", "an address wider than the tables wrapped"


def test_an_entry_applies_until_it_is_invalidated_even_across_a_restart(boot):
    machine = boot(dma_device=True)
    program(machine, 0)
    enable(machine)
    assert not machine.dma_read(0, 1).blocked
    program(machine, VALID | TRANSLATED)
    machine.ask("w", IOMMU + CONTROL, 0)
    enable(machine)
    assert rights(machine) == "rw"
    machine.write(BUFFER, struct.pack("<2Q", 2 << 60 | 0x80, 0))  # Invalidate the card's entry.
    machine.ask("w", IOMMU + COMMAND_TAIL, 16)
    assert rights(machine) == ""

    machine.ask("w", IOMMU + EXCLUSION_LIMIT, DATA)
    machine.ask("w", IOMMU + EXCLUSION_BASE, DATA | 3)  # Enabled, and for every device.
    assert rights(machine) == "rw"
    assert machine.dma_read(DATA + PAGE_SIZE, 1).blocked


def test_device_beyond_the_table_is_blocked(boot):
    machine = boot(dma_device=True)
    program(machine, 0)
    enable(machine, table_pages=1)  # The device is requester 128, just past the first page.
    assert rights(machine) == ""


def test_dump_tells_blocked_pages_from_zeros_and_a_wake_turns_the_iommu_off(boot, tmp_path):
    machine = boot(dma_device=True)
    machine.write(DATA, SECRET)
    program(machine, ROOT, DIRECTORY, PAGE)
    enable(machine)
    image = machine.dma_dump(tmp_path / "dma.raw")
    assert image.ranges == (Range(DATA, DATA + PAGE_SIZE),)
    assert image.blocked[-1] == Range(DATA + PAGE_SIZE, 32 * MIB)
    assert image.path.read_bytes()[DATA:].rstrip(b"\0") == SECRET

    machine.sleep()
    machine.wake()
    assert machine.dma_dump(tmp_path / "dma.raw").blocked == ()

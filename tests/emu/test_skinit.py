import hashlib
import random
import struct
import time

import pytest

from coldbench.emu.memory import Range

pytestmark = pytest.mark.guest

BASE, SIZE, ENTRY, LENGTH = 0x900000, 0x10000, 0x10, 0x2345
GO = BASE + 0x8000
MMIO_CONFIG_MSR, MMIO_CONFIG = 0xC0010058, 0xB0000000
PROTECTION = MMIO_CONFIG + (0x18 << 15) + 0x384  # The chipset's register that lifts the guard.
AFTER_STGI = BASE + ENTRY + 13
LOADER = bytes.fromhex(
    "36 80b8 00800000 00"  # 1: cmpb $0, %ss:0x8000(%eax)
    "74 f6"  # je 1b
    "0f01dc"  # stgi
    "36 80b8 00800000 01"  # 2: cmpb $1, %ss:0x8000(%eax)
    "74 f6"  # je 2b
    "36 8325 84030cb0 fe"  # andl $~1, %ss:PROTECTION
    "f4"  # hlt
)
HEADER = struct.pack("<HH", ENTRY, LENGTH).ljust(ENTRY, b"\0")
IMAGE = (HEADER + LOADER + random.Random(1).randbytes(LENGTH))[:LENGTH]


def wait_for_rip(machine, low, high):
    deadline = time.monotonic() + 60
    while not low <= (registers := machine.registers())["rip"] <= high:
        assert time.monotonic() < deadline, registers
    return registers


def launch(machine, eax=BASE):
    machine.write(BASE, IMAGE)
    machine.tell("k", eax)
    return wait_for_rip(machine, BASE + ENTRY, BASE + ENTRY + len(LOADER))


def pcr17(machine):
    read = "8001 00000014 0000017e 00000001 000b 03 000002"
    return machine.tpm.execute(bytes.fromhex(read))[-32:]


def after_launch_of(image):
    return hashlib.sha256(bytes(32) + hashlib.sha256(image).digest()).digest()


def test_loader_starts_in_the_state_that_the_manual_gives(boot):
    machine = boot()
    machine.write(BASE, bytes.fromhex("53 b801000000 0fa2 5b c3"))  # Returns EAX of CPUID 1.
    signature = machine.ask("x", BASE)
    found = launch(machine, BASE + 0x1234)
    assert found["rdx"] == signature
    expected = {"rax": BASE, "rsp": BASE + SIZE, "cs": 8, "ss": 16, "cr0": 0x11, "dr7": 0x400}
    expected |= dict.fromkeys(["cs.limit", "ss.limit"], 0xFFFFFFFF) | {"ds.limit": 0xFFFF}
    expected |= dict.fromkeys(["rbx", "rcx", "rsi", "rdi", "rbp", "efer", "cr3", "cr4", "ds"], 0)
    assert {name: found[name] for name in expected} == expected


def test_nmi_waits_while_the_loader_has_interrupts_held(boot):
    machine = boot()
    launch(machine)
    machine.nmi()
    assert all(BASE < machine.registers()["rip"] < GO for _ in range(20))


def test_pcr17_holds_the_hash_of_the_bytes_in_ram(boot):
    machine = boot(cpus=3)
    assert pcr17(machine) == b"\xff" * 32
    machine.ask("I")
    launch(machine)
    assert pcr17(machine) == after_launch_of(IMAGE)
    assert machine.tpm_tap.launches == [IMAGE]


def test_launch_beside_a_running_cpu_vouches_for_nothing(boot):
    machine = boot(cpus=2)
    launch(machine)
    assert pcr17(machine) == after_launch_of(b"")


def test_cpuid_offers_skinit_unless_it_is_removed(boot):
    def offered(machine):
        return machine.ask("c", 0x80000001) >> 12 & 1

    assert offered(boot("with"))
    assert not offered(boot("without", without_features=("skinit",)))


@pytest.mark.parametrize("iommu", [False, True])
def test_guard_blocks_exactly_the_block_until_the_chipset_lifts_it(boot, iommu):
    machine = boot(dma_device=True, iommu=iommu)
    assert machine.ask("m", MMIO_CONFIG_MSR) == MMIO_CONFIG | 8 << 2 | 1  # 256 buses, enabled.
    launch(machine)
    around = machine.dma_read(BASE - 5, SIZE + 10)
    assert around.blocked == (Range(BASE, BASE + SIZE),)
    assert LOADER not in around.data
    assert machine.dma_write(GO, b"\1").blocked == (Range(GO, GO + 1),)
    assert machine.read(GO, 1) == b"\0"

    machine.write(GO, b"\1")
    wait_for_rip(machine, AFTER_STGI, GO)
    assert machine.dma_read(BASE, LENGTH).blocked
    assert machine.hmp(f"xp /1wx {PROTECTION:#x}").endswith("0x00000001\r\n")

    machine.write(GO, b"\2")
    wait_for_rip(machine, BASE + ENTRY + len(LOADER), GO)
    assert machine.dma_read(BASE, LENGTH).data == IMAGE


def test_reset_lowers_the_guard_and_forgets_the_launch(boot):
    machine = boot(dma_device=True)
    launch(machine)
    machine.reset()
    machine.ready()
    assert machine.dma_read(BASE, LENGTH).data == IMAGE
    assert pcr17(machine) == b"\xff" * 32

"""Memory encryption in our QEMU, as a bare-metal guest and a physical attacker see it."""

import random

import pytest

from coldbench.emu.machine import C_BIT, MachineConfig
from coldbench.emu.trace.symbols import Symbols
from coldbench.emu.trace.tracer import Pattern, Tracer
from coldbench.errors import InputError
from coldbench.forensics.encrypted import PROGRAMS, track
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

SYSCFG, ENABLE, LEAF = 0xC0010010, 1 << 23, 0x8000001F
SECRET = random.Random(11).randbytes(32)
WORD = int.from_bytes(SECRET[:8], "little")
SOURCE, TARGET, BACK, TABLE = 8 * MIB, 9 * MIB, 10 * MIB, 11 * MIB
ENCRYPTED = 1 << 39  # Where `enable` maps the first GiB with the C-bit, and 4 GiB after it.
HIGH = 4 << 30


def enable(machine):
    def entry(address):
        return (address | 3).to_bytes(8, "little")

    machine.write(TABLE, entry(C_BIT | 0x80) + entry(C_BIT | HIGH | 0x80))
    machine.write(machine.ask("3") + 8, entry(TABLE))
    machine.write(SOURCE, SECRET)
    return machine


def test_cpu_has_sme_only_if_the_machine_asks_for_it(boot):
    with_sme, without = boot("with", sme=True), boot("without")
    assert with_sme.ask("C", 0x80000000) & 0xFFFFFFFF >= LEAF
    assert with_sme.ask("C", LEAF) == (47 | 1 << 6) << 32 | 1
    for machine, bit in ((with_sme, ENABLE), (without, 0)):
        assert machine.ask("m", SYSCFG) == bit
        machine.ask("M", SYSCFG, 0)
        assert machine.ask("m", SYSCFG) == 0
        machine.ask("M", SYSCFG, ENABLE)
        assert machine.ask("m", SYSCFG) == bit
    assert without.ask("C", 0x80000000) & 0xFFFFFFFF < LEAF or without.ask("C", LEAF) == 0
    with pytest.raises(InputError, match="no memory encryption"):
        without.encrypted_accesses()


def bit_of_second_cpu(machine):
    """mov $SYSCFG, %ecx; rdmsr; inc %ax; mov %eax, 0x8100; hlt"""
    machine.write(0x8000, bytes.fromhex("66b9100001c0 0f32 40 66a30081 f4").ljust(0x104, b"\0"))
    machine.ask("I")
    machine.ask("A", 0x8000)
    while not (answer := int.from_bytes(machine.read(0x8100, 4), "little")):
        machine.ask("c", 1)
    return answer - 1


def test_each_cpu_has_its_own_bit_which_the_firmware_sets_and_init_keeps(boot):
    machine = enable(boot(sme=True, cpus=2))
    machine.ask("w", ENCRYPTED + TARGET, WORD)
    chips = machine.read(TARGET, 16)
    machine.ask("M", SYSCFG, 0)
    assert bit_of_second_cpu(machine) == ENABLE
    assert machine.ask("r", ENCRYPTED + TARGET) == 0
    machine.ask("w", ENCRYPTED + TARGET, 1)
    assert machine.read(TARGET, 16) == chips
    machine.ask("M", SYSCFG, ENABLE)
    assert machine.ask("r", ENCRYPTED + TARGET) == WORD

    careless = ("-fw_cfg", "name=opt/org.seabios/sme,string=1")
    machine = boot("careless", sme=True, cpus=2, extra_args=careless)
    assert (machine.ask("m", SYSCFG), bit_of_second_cpu(machine)) == (ENABLE, 0)


def test_any_access_reads_back_with_the_c_bit_and_is_ciphertext_without(boot):
    machine = enable(boot(sme=True, dma_device=True))
    for command in "BVS":
        for offset in (0, 5, 4096 - 3, 4096 - 13, 4096 - 24):
            at = TARGET + offset
            machine.ask("w", ENCRYPTED + at - 8, 1)
            machine.ask("w", ENCRYPTED + at + 32, 2)
            machine.write(BACK, bytes(32))
            machine.ask(command, ENCRYPTED + at, SOURCE)
            machine.ask("V", BACK, ENCRYPTED + at)
            assert machine.read(BACK, 32) == SECRET
            assert machine.ask("r", ENCRYPTED + at) == WORD != machine.ask("r", at)
            assert [machine.ask("r", ENCRYPTED + at + n) for n in (-8, 32)] == [1, 2]
            chips = machine.read(at, 32)
            assert sum(a == b for a, b in zip(chips, SECRET, strict=True)) < 8
            assert machine.dma_read(at, 32).data == chips


def test_equal_blocks_differ_by_address_and_one_flipped_bit_ruins_its_block(boot):
    machine = enable(boot(sme=True))
    for at in range(0, 64, 8):
        machine.ask("w", ENCRYPTED + TARGET + at, WORD)
    blocks = [machine.read(TARGET + at, 16) for at in range(0, 64, 16)]
    assert len(set(blocks)) == 4
    machine.write(TARGET, bytes([blocks[0][0] ^ 1]))
    changed = [(machine.ask("r", ENCRYPTED + TARGET + at) ^ WORD).bit_count() for at in (0, 8, 16)]
    assert min(changed[:2]) > 8
    assert changed[2] == 0


def test_device_that_sets_the_c_bit_reads_and_writes_plaintext(boot):
    machine = enable(boot(sme=True, dma_device=True))
    machine.dma_write(C_BIT + TARGET + 3, SECRET)
    assert machine.ask("r", ENCRYPTED + TARGET + 3) == WORD
    assert machine.dma_read(C_BIT + TARGET + 3, 32).data == SECRET != machine.read(TARGET + 3, 32)


def test_reset_keeps_the_ciphertext_and_loses_the_key(boot):
    machine = enable(boot(sme=True))
    machine.ask("w", ENCRYPTED + TARGET, WORD)
    chips = machine.read(TARGET, 16)
    machine.reset()
    machine.ready()
    assert enable(machine).ask("r", ENCRYPTED + TARGET) != WORD
    assert machine.read(TARGET, 16) == chips


def test_ram_above_4_gib_is_encrypted_too(boot):
    machine = enable(boot(sme=True, memory=3 << 30))
    machine.ask("w", ENCRYPTED + (1 << 30), WORD)
    assert machine.ask("r", ENCRYPTED + (1 << 30)) == WORD
    assert machine.read(HIGH, 8) not in (bytes(8), SECRET[:8])


def test_only_accesses_with_the_c_bit_are_counted(boot):
    machine = enable(boot(sme=True))
    machine.ask("B", TARGET, SOURCE)
    assert machine.encrypted_accesses() == (0, 0)
    machine.ask("B", ENCRYPTED + TARGET, SOURCE)
    machine.ask("r", ENCRYPTED + TARGET)
    assert machine.encrypted_accesses() == (1, 32)


def test_tracker_names_the_code_that_copies_out_of_encrypted_memory(boot, puppet_image, tmp_path):
    with Tracer([Pattern(SECRET, 8)]) as tracer:
        config = tracer.equip(MachineConfig(puppet_image, tmp_path, memory=32 * MIB, sme=True))
        machine = enable(boot(plugin=config.plugin, sme=True))
        machine.ask("B", ENCRYPTED + TARGET, SOURCE)
        machine.ask("B", ENCRYPTED + TARGET + 64, ENCRYPTED + TARGET)
        assert not list(tracer.events())
        machine.ask("B", BACK, SOURCE)
        machine.ask("V", BACK + 4096, ENCRYPTED + TARGET)
        machine.ask("S", BACK + 8192, ENCRYPTED + TARGET)
        tallies = list(tracer.tallies())
    sites = {site for tally in tallies for site in tally.chain}
    tracked = track(tallies, Symbols(sites, "", [puppet_image.with_suffix(".elf")]))
    assert [(each.function, each.stores) for each in tracked.touchers] == [(PROGRAMS, 64)]
    copiers = {copier.chain[0].function: copier.size for copier in tracked.copiers}
    assert copiers == {"copy_vector": 32, "copy_string": 32}

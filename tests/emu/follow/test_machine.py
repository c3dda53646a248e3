"""Following data in a whole machine."""

import base64
import random
import re
import subprocess
from dataclasses import replace

import pytest

from coldbench.emu.follow.machine import MachineFollower
from coldbench.emu.follow.routines import Action, Routine, Value, code_in
from coldbench.emu.guest import Guest, GuestSpec, prepare
from coldbench.emu.machine import C_BIT, Disk, MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.emu.trace.symbols import Symbols
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

SECRET = random.Random(5).randbytes(32)
SOURCE, ZEROS, TARGET, CODE = 8 * MIB, 9 * MIB, 10 * MIB - 13, 11 * MIB  # The target has two pages.
SYSCFG, MEMORY_ENCRYPTION = 0xC0010010, 1 << 23


def marked(follower, secret=0):
    pieces = follower.pieces([secret])
    return {at for p in pieces if p.direct for at in range(p.address, p.address + p.size)}


def span(start, size=32):
    return set(range(start, start + size))


@pytest.fixture
def followed(boot, puppet_image, tmp_path):
    with MachineFollower() as follower:

        def start(**settings):
            config = follower.equip(MachineConfig(puppet_image, tmp_path, memory=32 * MIB))
            machine = boot(follow=config.follow, tpm=False, **settings)
            follower.attach(machine)
            machine.write(SOURCE, SECRET)
            return machine, follower

        yield start


def mark_source(machine, follower):
    with machine.paused():
        follower.mark(SOURCE, 32, 0)


def run(machine, folder, assembly):
    """Runs some instructions, with the source's address in RSI and the target's in RDI."""
    text = f".intel_syntax noprefix\nmov esi, {SOURCE}; mov edi, {TARGET}\n{assembly}\nret\n"
    subprocess.run(["as", "-o", folder / "code.o"], input=text, text=True, check=True)
    subprocess.run(["objcopy", "-Obinary", "-j.text", folder / "code.o"], check=True)
    machine.write(CODE, (folder / "code.o").read_bytes())
    machine.ask("x", CODE)


def test_copies_are_marked_with_their_path_and_a_wipe_clears_them(followed, puppet_image):
    machine, follower = followed()
    mark_source(machine, follower)
    machine.ask("V", SOURCE + 64, SOURCE)
    machine.ask("S", SOURCE + 128, SOURCE + 64)
    machine.ask("B", TARGET, SOURCE + 128)
    machine.ask("B", SOURCE + 64, ZEROS)
    machine.ask("V", SOURCE + 128, ZEROS)
    machine.power_off()
    assert marked(follower) == span(SOURCE) | span(TARGET)

    chains = follower.path(follower.pieces()[-1].writer).chains
    symbols = Symbols({site for c in chains for site in c}, "", [puppet_image.with_suffix(".elf")])
    names = [[frame.function for frame in symbols.frames(chain)][:2] for chain in chains]
    assert names == [[name, "obey"] for name in ("copy_vector", "copy_string", "copy_bytes")]


@pytest.mark.parametrize(
    ("put", "get"),
    [
        ("mov dr2, rax", "mov rax, dr2"),
        (
            "mov rdx, rax; shr rdx, 32; mov ecx, 0xc0000081; wrmsr",
            "mov ecx, 0xc0000081; rdmsr; shl rdx, 32; or rax, rdx",
        ),
        ("mov [rsi + 64], rax; fild qword ptr [rsi + 64]", "fistp qword ptr [rdi]; mov rax, [rdi]"),
    ],
)
def test_marks_rest_in_a_system_register_and_come_back(followed, tmp_path, put, get):
    machine, follower = followed()
    mark_source(machine, follower)
    run(machine, tmp_path, f"mov rax, [rsi]; {put}; xor eax, eax; xor edx, edx; mov [rsi+64], rax")
    assert marked(follower) == span(SOURCE)
    run(machine, tmp_path, f"{get}; mov [rdi], rax; xor eax, eax; xor edx, edx")
    assert machine.read(TARGET, 8) == SECRET[:8]
    assert marked(follower) == span(SOURCE) | span(TARGET, 8)


def test_a_value_is_marked_when_it_is_stored_only_if_that_was_asked_for(followed):
    machine, follower = followed()
    other = random.Random(6).randbytes(32)
    machine.write(SOURCE + 32, other)
    follower.know(SECRET, 0, stored=True)
    follower.know(other, 1)
    machine.ask("B", TARGET, SOURCE)
    machine.ask("V", ZEROS, SOURCE)
    machine.ask("V", ZEROS + 32, SOURCE + 32)
    assert marked(follower) == span(TARGET) | span(ZEROS)
    assert follower.entered() == {0}


def test_dma_marks_known_values_clears_the_rest_and_brings_back_what_it_took(followed, tmp_path):
    machine, follower = followed(dma_device=True)
    follower.know(SECRET, 0)
    machine.dma_write(SOURCE, SECRET)
    assert marked(follower) == span(SOURCE)
    assert follower.path(follower.pieces()[0].writer).entry == "DMA"
    run(
        machine, tmp_path, "vpcmpeqd xmm1, xmm1, xmm1; vpxor xmm1, xmm1, [rsi]; vmovdqu [rsi], xmm1"
    )
    masked = machine.dma_read(SOURCE, 16).data
    machine.dma_write(SOURCE, bytes(32))
    assert marked(follower) == set()
    machine.dma_write(ZEROS + 3, masked)
    assert marked(follower) == span(ZEROS + 3, 16)


def test_a_routine_found_by_its_code_makes_the_first_mark(followed, puppet_image):
    machine, follower = followed()
    elf = puppet_image.with_suffix(".elf")
    symbols = subprocess.check_output(["nm", elf], text=True).split()
    code = code_in(elf, int(symbols[symbols.index("copy_vector") - 2], 16))
    machine.ask("V", ZEROS, SOURCE)
    follower.add(Routine("copy_vector", code, Action.MARK, Value(0), Value(plus=16), secret=2))
    machine.ask("V", SOURCE + 64, SOURCE)
    machine.ask("B", TARGET, SOURCE + 64)
    assert marked(follower, 2) == span(SOURCE + 64, 16) | span(TARGET, 16)


def test_encrypted_memory_carries_marks_but_the_chips_hold_none(followed, tmp_path):
    machine, follower = followed(sme=True)
    mark_source(machine, follower)
    machine.ask("M", SYSCFG, MEMORY_ENCRYPTION)
    # The second 512 GiB become an encrypted view of the first, by one page of 1 GiB.
    top, table, view = machine.ask("3"), 12 * MIB, 1 << 39
    machine.ask("w", table, C_BIT | 0x83)
    machine.ask("w", top + 8, table | 3)
    machine.ask("V", view + SOURCE, SOURCE)
    assert machine.read(SOURCE, 32) != SECRET
    assert marked(follower) == set()
    machine.ask("B", TARGET, view + SOURCE)
    assert marked(follower) == span(TARGET)


def test_in_linux_marks_follow_a_file_through_pipes_and_other_processes(tmp_path):
    """The secret changes form on its way, so that only its marks can have found it."""
    secret = random.Random(7).randbytes(48)
    disk = tmp_path / "secret.img"
    disk.write_bytes(secret.ljust(MIB, b"\0"))
    image = prepare(GuestSpec(), None, tmp_path, memory=256 * MIB, cpus=2)
    with MachineFollower() as follower:
        config = replace(image.config, disks=(*image.config.disks, Disk(disk)))
        with QemuMachine(follower.equip(config)) as machine:
            guest = Guest(machine, image)
            guest.boot()
            follower.attach(machine)
            follower.know(secret, 0)
            device = f"/dev/vd{'abcdef'[len(image.config.disks)]}"
            guest.run(
                "echo 3 >/proc/sys/vm/drop_caches; "
                f"head -c 48 {device} | base64 | tr A-Za-z a-zA-Z >/run/kept"
            )
            with machine.paused():
                ram = machine.read(0, 256 * MIB)
                found = marked(follower)
        assert follower.unruled() == {}
    encoded = base64.b64encode(secret).swapcase()
    copies = [match.start() for match in re.finditer(re.escape(encoded), ram)]
    assert copies and all(span(at, len(encoded)) <= found for at in copies)
    assert len(found) < 4096

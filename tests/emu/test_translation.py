"""Our changes to how QEMU translates code, keeps it and forgets it."""

import random
import re
import subprocess

import pytest

from coldbench.emu.machine import PAGE_SIZE
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

CODE, DATA, TABLES = 8 * MIB, 10 * MIB, 16 * MIB
WINDOW = 1 << 39


@pytest.fixture
def assemble(tmp_path):
    def machine_code(text):
        elf, raw = tmp_path / "code.o", tmp_path / "code"
        subprocess.run(["as", "-o", elf], input=f"{text}\n".encode(), check=True)
        subprocess.run(["objcopy", "-O", "binary", "-j", ".text", elf, raw], check=True)
        return raw.read_bytes()

    return machine_code


def returning(number):
    """mov $number, %eax; ret"""
    return b"\xb8" + number.to_bytes(4, "little") + b"\xc3"


# The first CPU writes rising numbers into a function, and publishes each once it is there. The
# second, in real mode, reads what is published and then calls the function, as Intel's manual asks
# of cross-modifying code (volume 3, "Handling Self- and Cross-Modifying Code"). It counts the
# numbers that it has seen, and the calls that gave an older one than was published.
FUNCTION, PUBLISHED, STALE, SEEN = 0xA102, 0x9000, 0x9004, 0x9008
CALLER = f"""
    .code16
    ljmp $0, $0x8005
    mov $0x7000, %sp
    mov ${FUNCTION}, %bp
1:  mov {PUBLISHED}, %esi
    xor %eax, %eax
    cpuid
    call *%bp
    cmp %esi, %eax
    adcl $0, {STALE}
    cmp %eax, %edi
    adcl $0, {SEEN}
    mov %eax, %edi
    jmp 1b"""
WRITER = f"""
1:  cmpl $0, {SEEN}
    je 1b
    mov $1, %eax
2:  inc %eax
    {{first}}
    mov %eax, {FUNCTION + 2}
    mov %eax, {PUBLISHED}
    imul $7919, %eax, %ecx
    and $0xfff, %ecx
3:  sub $1, %ecx
    jnc 3b
    cmp $60000, %eax
    jb 2b
    cmpl $20, {SEEN}
    jb 2b
    ret"""


@pytest.mark.parametrize(
    "first", ["", "movq $0, 0xa000"], ids=["one store", "a page's start first"]
)
def test_a_cpu_never_runs_code_that_another_has_overwritten(boot, assemble, first):
    machine = boot(cpus=2, tpm=False)
    machine.write(0x8000, assemble(CALLER))
    machine.write(PUBLISHED, bytes(12))
    machine.write(FUNCTION, b"\x66" + returning(1))
    machine.write(CODE, assemble(WRITER.format(first=first)))
    machine.ask("I")
    machine.ask("A", 0x8000)
    machine.ask("x", CODE)
    assert machine.read(STALE, 4) == bytes(4)


def test_no_call_reaches_code_that_was_unmapped_or_overwritten(boot, assemble):
    """512 pages are enough to use each part of the cache that indirect calls look in."""
    machine = boot(tpm=False)
    for number, frame in ((1, DATA), (3, DATA + 2 * MIB)):
        machine.write(frame, returning(number).ljust(PAGE_SIZE) * 512)
    machine.write(machine.ask("3") + 8, (TABLES | 3).to_bytes(8, "little"))
    machine.write(TABLES, (TABLES + PAGE_SIZE | 3).to_bytes(8, "little"))
    program = f"""
        .macro map frame
        movq $\\frame | 0x83, {TABLES + PAGE_SIZE}
        mov %cr3, %rax
        mov %rax, %cr3
        .endm
        .macro each_page action:vararg
        mov ${WINDOW}, %rsi
    1:  \\action
        add ${PAGE_SIZE}, %rsi
        test ${2 * MIB - 1}, %esi
        jnz 1b
        .endm
        .macro call_and_add
        call *%rsi
        add %rax, %rdi
        .endm
        xor %edi, %edi
        map {DATA}
        each_page call_and_add
        shl $16, %rdi
        map {DATA + 2 * MIB}
        each_page call_and_add
        shl $16, %rdi
        each_page movb $5, 1(%rsi)
        each_page call_and_add
        mov %rdi, %rax
        ret"""
    machine.write(CODE, assemble(program))
    assert machine.ask("x", CODE) == 512 * (1 << 32 | 3 << 16 | 5)


def test_a_wide_store_to_a_pages_start_forgets_all_its_code_at_once(boot, assemble):
    machine = boot(tpm=False)

    def forgotten_by(*request):
        def count():
            return int(re.search(r"TB invalidate count +(\d+)", machine.hmp("info jit"))[1])

        before = count()
        machine.ask(*request)
        return count() - before

    functions = range(DATA + 64, DATA + PAGE_SIZE, 512)
    for function in functions:
        machine.write(function, returning(1))
    assert [machine.ask("x", function) for function in functions] == [1] * 8
    assert forgotten_by("w", DATA + 8) == 0
    assert forgotten_by("w", DATA) == 8
    assert machine.ask("x", functions[-1]) == 1
    machine.ask("w", functions[-1], int.from_bytes(returning(2), "little"))
    assert machine.ask("x", functions[-1]) == 2

    # The block that is running is forgotten too, and must go on with what it then writes.
    machine.write(
        DATA + 64, assemble(f"movq $0, {DATA}; movb $7, 1f+1(%rip); 1: mov $0, %eax; ret")
    )
    assert machine.ask("x", DATA + 64) == 7


def test_a_repeated_copy_or_fill_does_what_its_steps_would(boot, assemble):
    machine, draw, room = boot(tpm=False), random.Random(7), 48 * PAGE_SIZE
    memory = bytearray(draw.randbytes(room))
    machine.write(DATA, memory)
    for _ in range(150):
        suffix, width = draw.choice([("b", 1), ("w", 2), ("l", 4), ("q", 8)])
        step, verb = draw.choice([width, width, -width]), draw.choice(["movs", "stos"])
        count = draw.choice([0, 1, 2, 3, 100, 9000, 20 * PAGE_SIZE]) // draw.choice([1, width])
        count = min(count, 20 * PAGE_SIZE // width)
        source = room // 2 + draw.randrange(-PAGE_SIZE, PAGE_SIZE)
        target = source + draw.choice([-9000, -7, -1, 0, 1, 7, PAGE_SIZE, 9000])
        value = draw.choice([bytes(8), b"\x55" * 8, b"\x55" * 7 + b"\1", draw.randbytes(8)])
        program = f"""mov ${DATA + source}, %esi; mov ${DATA + target}, %edi; mov ${count}, %ecx
            movabs ${int.from_bytes(value, "little")}, %rax
            {"std" if step < 0 else "cld"}; rep {verb}{suffix}; cld
            shl $32, %rsi; lea (%rsi, %rdi), %rax; add %rcx, %rax; ret"""
        machine.write(CODE, assemble(program))
        for _ in range(count):
            item = memory[source : source + width] if verb == "movs" else value[:width]
            memory[target : target + width] = item
            source, target = source + step * (verb == "movs"), target + step
        assert machine.ask("x", CODE) == (DATA + source << 32) + DATA + target, program
        assert machine.read(DATA, room) == memory, program


def test_code_that_a_repeated_copy_overwrites_is_forgotten(boot, assemble):
    machine, function = boot(tpm=False), DATA + 64
    machine.write(function, returning(1))
    machine.write(function + PAGE_SIZE, returning(2))
    assert machine.ask("x", function) == 1
    copy = f"mov ${function + PAGE_SIZE}, %esi; mov ${function}, %edi; mov $99, %ecx; rep movsb"
    machine.write(CODE, assemble(f"{copy}; mov ${function}, %eax; jmp *%rax"))
    assert machine.ask("x", CODE) == 2


def results(machine, assemble, operands, instructions):
    """Run each on YMM0 and YMM1, which start as `operands`, and return what YMM0 then holds."""
    program = "".join(
        f"vmovdqu {DATA}, %ymm0; vmovdqu {DATA + 32}, %ymm1; {instruction}\n"
        f"vmovdqu %ymm0, {DATA + 64 + 32 * index}\n"
        for index, instruction in enumerate(instructions)
    )
    machine.write(DATA, operands)
    machine.write(CODE, assemble(program + "ret"))
    machine.ask("x", CODE)
    return [machine.read(DATA + 64 + 32 * index, 32) for index in range(len(instructions))]


def test_lanes_shift_by_any_number_of_bytes(boot, assemble):
    operands = random.Random(5).randbytes(64)
    low, high, other_low, other_high = (operands[at : at + 16] for at in range(0, 64, 16))
    ways = {
        "pslldq": lambda lane, count: (bytes(count) + lane)[:16],
        "psrldq": lambda lane, count: (lane + bytes(count))[-16:],
    }
    expected = {}
    for name, shift in ways.items():
        for n in (*range(18), 32, 128, 255):
            expected |= {
                f"{name} ${n}, %xmm0": shift(low, n) + high,
                f"v{name} ${n}, %xmm1, %xmm0": shift(other_low, n) + bytes(16),
                f"v{name} ${n}, %ymm0, %ymm0": shift(low, n) + shift(high, n),
                f"v{name} ${n}, %ymm1, %ymm0": shift(other_low, n) + shift(other_high, n),
            }
    assert results(boot(tpm=False), assemble, operands, expected) == list(expected.values())


def test_every_form_of_an_aes_round_gives_what_the_widest_does(boot, assemble):
    """test_machine.py holds the widest form to the standard. These also overwrite an operand."""
    machine, operands = boot(tpm=False), random.Random(6).randbytes(64)
    for name in ("aesenc", "aesenclast", "aesdec", "aesdeclast"):
        forms = [
            f"v{name} %ymm1, %ymm0, %ymm2; vmovdqa %ymm2, %ymm0",
            f"v{name} %ymm1, %ymm0, %ymm0",
            f"v{name} %ymm1, %ymm0, %ymm1; vmovdqa %ymm1, %ymm0",
            f"v{name} %xmm1, %xmm0, %xmm0",
            f"{name} %xmm1, %xmm0",
        ]
        wide, *others = results(machine, assemble, operands, forms)
        assert others == [wide, wide, wide[:16] + bytes(16), wide[:16] + operands[16:32]]

"""The shipped planner's objects, on the host, against memory maps."""

import subprocess
from pathlib import Path

import pytest

from coldbench.defences.hypnoguard import build
from coldbench.emu.memory import Range, merged
from coldbench.toolchain import native

USABLE, RESERVED, ACPI_DATA, ACPI_NVS = 1, 2, 3, 4
TABLE = Range(0x4000000, 0x4080000)

# Zhao and Mannan, appendix B, with its two misprints put right.
APPENDIX_B = [
    (0x0, 0x9EBFF, USABLE),
    (0x9EC00, 0x9FFFF, RESERVED),
    (0xE0000, 0xFFFFF, RESERVED),
    (0x100000, 0x7FFFFF, USABLE),
    (0x800000, 0xAFFFFF, RESERVED),
    (0xB00000, 0xB4FABFFF, USABLE),
    (0xB4FAC000, 0xB4FB2FFF, ACPI_NVS),
    (0xB4FB3000, 0xB5403FFF, USABLE),
    (0xB5404000, 0xB586AFFF, RESERVED),
    (0xB586B000, 0xCA22DFFF, USABLE),
    (0xCA22E000, 0xCA436FFF, RESERVED),
    (0xCA437000, 0xCA44FFFF, ACPI_DATA),
    (0xCA450000, 0xCA9A4FFF, ACPI_NVS),
    (0xCA9A5000, 0xCBBF0FFF, RESERVED),
    (0xCBBF1000, 0xCBBFFFFF, USABLE),
    (0xCE000000, 0xDE1FFFFF, RESERVED),
    (0xF8000000, 0xFBFFFFFF, RESERVED),
    (0xFEC00000, 0xFEC00FFF, RESERVED),
    (0xFED00000, 0xFED03FFF, RESERVED),
    (0xFED1C000, 0xFED1FFFF, RESERVED),
    (0xFEE00000, 0xFEE00FFF, RESERVED),
    (0xFF000000, 0xFFFFFFFF, RESERVED),
    (0x100000000, 0x21FDFFFFF, USABLE),
]
APPENDIX_B_SEALED = (
    (0x1000, 0x8A000),
    (0x8C000, 0x9E000),
    (0x100000, 0x300000),
    (0x3F0000, 0x800000),
    (0xB00000, TABLE.start),
    (TABLE.end, 0xB4FAC000),
    (0xB4FB3000, 0xB5404000),
    (0xB586B000, 0xCA22E000),
    (0xCBBF1000, 0xCBC00000),
    (0x100000000, 0x21FE00000),
)


class Refused(Exception):
    pass


@pytest.fixture(scope="module")
def sealed_by(tmp_path_factory):
    program = tmp_path_factory.mktemp("plan") / "print_plan"
    built = build.payload().elf.parent
    objects = [
        "firmware/platform/e820.o",
        "payload/hypnoguard/plan.o",
        "payload/hypnoguard/header.o",
        "payload/tpm/crypt.o",
        "payload/tpm/marshal.o",
    ]
    subprocess.run(
        [
            *("gcc", "-Wall", "-Wextra", "-Werror", f"-I{native.ROOT}", "-o", program),
            Path(__file__).with_name("print_plan.c"),
            *(built / name for name in objects),
            native.bearssl() / "libbearssl.a",
        ],
        check=True,
    )

    def plan(e820):
        text = "".join(f"{first:x} {last:x} {kind}\n" for first, last, kind in e820)
        result = subprocess.run(program, input=text, capture_output=True, text=True, check=False)
        if result.returncode:
            raise Refused(result.stderr)
        chunks = (map(int, line.split()) for line in result.stdout.splitlines())
        return merged(Range(address, address + size) for address, size in chunks)

    return plan


def test_the_papers_map_is_sealed_whole_in_any_order(sealed_by):
    assert sealed_by(APPENDIX_B) == APPENDIX_B_SEALED
    assert sealed_by(reversed(APPENDIX_B)) == APPENDIX_B_SEALED


@pytest.mark.parametrize(
    ("index", "misprint"), [(3, (0x100000, 0x7FFFF)), (22, (0x1000000000, 0x21FDFFFFF))]
)
def test_the_papers_map_as_printed_is_refused(sealed_by, index, misprint):
    printed = [(*misprint, USABLE) if n == index else line for n, line in enumerate(APPENDIX_B)]
    with pytest.raises(Refused, match="malformed"):
        sealed_by(printed)


def test_a_page_shared_by_two_usable_ranges_is_sealed(sealed_by):
    e820 = [(0x200000, 0x2007FF, USABLE), (0x200800, 0x201FFF, USABLE)]
    assert sealed_by(e820) == ((0x200000, 0x202000),)


def test_a_page_that_firmware_touches_is_left_alone(sealed_by):
    e820 = [(0x200000, 0x202FFF, USABLE), (0x201010, 0x201010, ACPI_NVS)]
    assert sealed_by(e820) == ((0x200000, 0x201000), (0x202000, 0x203000))


@pytest.mark.parametrize(
    ("e820", "reason"),
    [
        ([], "no RAM"),
        ([(1 << 40, (1 << 40) + 0xFFF, USABLE)], "above 1 TiB"),
        ([(1 << 32, 1 << 36, USABLE)], "more pieces"),
    ],
)
def test_ram_that_cannot_all_be_sealed_is_refused(sealed_by, e820, reason):
    with pytest.raises(Refused, match=reason):
        sealed_by(e820)

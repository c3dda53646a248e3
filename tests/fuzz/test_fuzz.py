"""The payload's parsers under libFuzzer, ASan and UBSan, from seeds that are made here."""

import random
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from coldbench.toolchain import native
from coldbench.toolchain.native import Edit

HERE = "../tests/fuzz"  # From native.ROOT.


def usb_descriptor_seeds():
    def interface(number, protocol):
        hid = bytes([9, 0x21, 0x11, 1, 0, 1, 0x22, 63, 0])
        endpoint = struct.pack("<4BHB", 7, 5, 0x81 + number, 3, 8, 10)
        return bytes([9, 4, number, 0, 1, 3, 1, protocol, 0]) + hid + endpoint

    yield bytes([18, 1, 0, 2, 9, 0, 0, 64]) + bytes(10)
    yield bytes([9, 0x29, 4, 0x20, 0, 50, 0, 0, 0xFF])
    for body in (interface(0, 1), interface(0, 2) + interface(1, 1)):
        yield struct.pack("<2BH5B", 9, 2, 9 + len(body), 1, 1, 0, 0x80, 50) + body


def usb_report_seeds():
    rng = random.Random(1)
    for _ in range(4):
        yield b"".join(bytes([rng.randrange(256), 0, *rng.sample(range(4, 40), 6)]) for _ in "123")


def usb_driver_seeds():
    """Honest for a while, then one lie: the driver asks some 200 questions before the first key."""
    yield b""
    for honest in range(0, 260, 4):
        yield bytes(honest) + b"\xff\x00\x10\x00\x00"


def tpm_seeds():
    digest = struct.pack(">H32s", 32, b"digest")
    bodies = (b"", digest, digest * 2, bytes(4) + digest, bytes(18) + digest)
    for command in range(11):
        for body in bodies:
            yield bytes([command, 1, 0, 0]) + body
        yield bytes([command, 2, 0x70, 3]) + digest
        yield bytes([command, 0, 0, 0]) + struct.pack(">HII", 0x8001, 10 + len(digest), 0) + digest


def memory_map_seeds():
    def in_kib(kind, base, size):
        return struct.pack("<B2H", kind, base, size)

    small = in_kib(1, 0, 639) + in_kib(2, 639, 1) + in_kib(1, 1024, 16000) + in_kib(3, 4001, 70)
    yield bytes(9) + small
    yield struct.pack("<QB", 0xF0F0_00FF_0000_0101, 3) + small
    yield bytes(9) + small + struct.pack("<B2Q", 0x81, 4 << 30, 8 << 20)


def header_seeds():
    """Safe headers, whose ranges end just short of the payload, of the table and of each other."""
    chunks = [(0x89000, 0x1000), (0x8FF000, 0x1000), (0x9F0000, 0x10000), (0x100_0000, 1 << 20)]
    for count in range(1, len(chunks) + 1):
        fields = struct.pack("<H4I2Q", 99 * count, 0, 0x9A000, count, 2, 0xA00000, 0x120_0000)
        controller = struct.pack("<IQI4x", 1, 0xFE00_0000, 0x4000)
        yield fields + controller + b"".join(struct.pack("<2Q", *chunk) for chunk in chunks)


def acpi_seeds():
    rsdp, root, facs, fadt = range(0x100000 - 1024, 0x100000, 256)

    def table(signature, body):
        return struct.pack("<4sI28x", signature, 36 + len(body)) + body

    for revision, listing, fadt_size in (
        (0, table(b"RSDT", struct.pack("<2I", 0, fadt)), 116),
        (2, table(b"XSDT", struct.pack("<2Q", rsdp, fadt)), 244),
    ):
        pointer = struct.pack("<8s7xBIIQ", b"RSD PTR ", revision, root, 36, root)
        fixed = struct.pack("<II20xI64xQ104x", facs, root, 0x604, facs)[: fadt_size - 36]
        tables = (pointer, listing, b"FACS", table(b"FACP", fixed))
        yield b"\0" + b"".join(part.ljust(256, b"\0") for part in tables)


@dataclass(frozen=True)
class Harness:
    name: str
    sources: str  # A pattern for each of the shipped files.
    seeds: Callable
    runs: int
    reaches: tuple[str, ...]
    bug: Edit
    arguments: tuple[str, ...] = ()
    bearssl: bool = False
    longest: int = 512


HEADER_SOURCES = "payload/hypnoguard/header.c payload/tpm/crypt.c payload/tpm/marshal.c"
HARNESSES = [
    Harness(
        "usb_descriptors",
        "firmware/drivers/usb/descriptor.c",
        usb_descriptor_seeds,
        200_000,
        ("device", "configuration", "hub", "keyboard"),
        Edit("firmware/drivers/usb/descriptor.c", " || length > size", ""),
    ),
    Harness(
        "usb_reports",
        "firmware/drivers/usb/report.c",
        usb_report_seeds,
        20_000,
        ("many changes at once",),
        Edit("firmware/drivers/usb/report.c", "< sizeof key_codes", "<= sizeof key_codes"),
        longest=64,
    ),
    Harness(
        "usb_driver",
        "firmware/drivers/usb/*.c",
        usb_driver_seeds,
        800,
        ("an honest controller", "keys from a lying controller"),
        Edit("firmware/drivers/usb/xhci.c", " && offset + 4 <= xhci->pci.size", " && xhci"),
        arguments=("SHIM=shim",),
    ),
    Harness(
        "e820_plan",
        "firmware/platform/e820.c payload/hypnoguard/plan.c " + HEADER_SOURCES,
        memory_map_seeds,
        5_000,
        ("a refusal", "RAM above 4 GiB", "a selection"),
        Edit("firmware/platform/e820.c", " + (start % PAGE_SIZE != 0)", ""),
        bearssl=True,
        longest=128,
    ),
    Harness(
        "header",
        HEADER_SOURCES,
        header_seeds,
        30_000,
        ("accepted", "authentic but unsafe"),
        Edit("payload/hypnoguard/header.c", "chunk->address < covered ||", ""),
        bearssl=True,
        longest=310,
    ),
    Harness(
        "acpi",
        "firmware/platform/acpi.c",
        acpi_seeds,
        5_000,
        ("the FACS", "a refusal", "every table"),
        Edit("firmware/platform/acpi.c", '!memcmp(sleep->facs->signature, "FACS", 4)', "1"),
        longest=1025,
    ),
    Harness(
        "tpm_replies",
        "payload/tpm/*.c",
        tpm_seeds,
        20_000,
        ("a quote", "a public area", "a decrypted secret", "a wrong HMAC"),
        Edit("payload/tpm/command.c", "!tpm_same_digest(given, expected)", "given[0] != *expected"),
        bearssl=True,
    ),
]
each_harness = pytest.mark.parametrize("harness", HARNESSES, ids=lambda harness: harness.name)


def fuzz(harness, folder, change=None):
    found = [path for pattern in harness.sources.split() for path in native.ROOT.glob(pattern)]
    sources = sorted(str(path.relative_to(native.ROOT)) for path in found)
    headers = [
        str(path.relative_to(native.ROOT))
        for top in ("firmware", "payload", HERE)
        for path in (native.ROOT / top).rglob("*.h")
    ]
    built = native.make(
        f"fuzz-{harness.name}",
        f"{HERE}/Makefile",
        [f"{HERE}/{harness.name}.c", *sources, *headers],
        arguments=[f"HARNESS={harness.name}", f"SOURCES={' '.join(sources)}", *harness.arguments],
        change=change,
        with_bearssl=harness.bearssl,
    )
    seeds = {f"seed-{number}": seed for number, seed in enumerate(harness.seeds())}
    for name, seed in seeds.items():
        (folder / name).write_bytes(seed)
    # Listed, since the order of a folder's files would change the run.
    command = [built / "fuzzer", f"-seed_inputs={','.join(seeds)}", "-seed=1", "-timeout=60"]
    command += [f"-runs={harness.runs}", f"-max_len={harness.longest}", "-len_control=0"]
    command += ["-use_memmem=0", "-use_cmp=0"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


@each_harness
def test_parser_survives_hostile_input(harness, tmp_path):
    result = fuzz(harness, tmp_path)
    assert result.returncode == 0, f"the input is in {tmp_path}\n{result.stderr[-4000:]}"
    for place in harness.reaches:
        assert f"reached: {place}\n" in result.stderr


@each_harness
def test_planted_bug_is_found(harness, tmp_path):
    result = fuzz(harness, tmp_path, native.Mutant("planted", "a planted bug", (harness.bug,)))
    assert result.returncode != 0
    assert list(tmp_path.glob("crash-*"))

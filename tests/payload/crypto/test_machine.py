"""The object code keeps its promises about registers, stack, memory and instruction sets."""

import ctypes
import mmap
import re
import subprocess
from ctypes import c_uint64, c_void_p
from pathlib import Path

import pytest
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from coldbench import ciphers
from coldbench.toolchain import native

PAGE = mmap.PAGESIZE
STACK_LIMIT = 3 * 1024
KEY = bytes(range(32))
# Intel SDM vol. 1, 13.4: the XMM registers, and everything after the header.
XSAVE_XMM, XSAVE_EXTENDED = slice(160, 416), slice(576, None)


@pytest.fixture(scope="module")
def helpers(tmp_path_factory):
    here, library = Path(__file__).parent, tmp_path_factory.mktemp("crypto") / "helpers.so"
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-I{native.ROOT}"]
    sources = [here / "probe.S", here / "pretend_cpu.c"]
    subprocess.run(["gcc", *flags, *sources, "-o", library], check=True)
    loaded = ctypes.CDLL(str(library))
    loaded.cpu_can_run.restype = ctypes.c_bool
    return loaded


def address_of(buffer):
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def observe(helpers, function, *arguments):
    """How much stack a call used, and whether it left anything in a vector register."""
    stack, saved = mmap.mmap(-1, 4 * PAGE), mmap.mmap(-1, PAGE)
    stack[:] = b"\xa5" * len(stack)
    top, area = c_void_p(address_of(stack) + len(stack)), c_void_p(address_of(saved))
    helpers.probe(function, (c_uint64 * 5)(*arguments), top, area)
    return len(stack[:].lstrip(b"\xa5")), any(saved[XSAVE_XMM] + saved[XSAVE_EXTENDED])


def observe_chunk(helpers, function, size):
    key, data, tag = bytearray(KEY), bytearray(size), bytearray(16)
    return observe(
        helpers, function, address_of(key), PAGE, address_of(data), size, address_of(tag)
    )


def test_no_call_leaves_a_vector_register_set_or_needs_3_kib_of_stack(helpers, tables):
    for table in tables:
        calls = [
            observe(helpers, ciphers.library().cipher_self_test, ctypes.addressof(table)),
            *(observe_chunk(helpers, table.seal, size) for size in (PAGE, PAGE + 16)),
            *(observe_chunk(helpers, table.unseal, size) for size in (PAGE, PAGE + 16)),
        ]
        for depth, dirty in calls:
            assert 0 < depth < STACK_LIMIT and not dirty


def test_a_build_that_skips_the_clearing_is_caught(helpers):
    edits = tuple(
        native.Edit("payload/crypto/vector.inc", line, "")
        for line in ("vzeroall", r"xorps %xmm\n, %xmm\n")
    )
    broken = ciphers.library(native.Mutant("no-clearing", "Leaves the registers set.", edits))
    _, dirty = observe_chunk(helpers, broken.cipher_select(0).contents.seal, PAGE)
    assert dirty


def test_nothing_outside_the_chunk_and_key_is_touched(tables):
    """The chunk and the key lie against pages that would fault."""
    pages = mmap.mmap(-1, 5 * PAGE)
    base = address_of(pages)
    for page in (0, 2, 4):
        assert ctypes.CDLL(None).mprotect(c_void_p(base + page * PAGE), PAGE, 0) == 0
    for table in tables:
        key, tag = (
            ctypes.c_char_p(base + 4 * PAGE - table.key_size),
            ctypes.create_string_buffer(16),
        )
        for size in (16, 1104, PAGE):
            for data in (base + PAGE, base + 2 * PAGE - size):
                table.seal(key, 0, data, size, tag)
                assert table.unseal(key, 0, data, size, tag)


def objects():
    return {path.stem: path for path in (ciphers.build() / "payload/crypto").glob("*.o")}


def test_the_objects_have_line_numbers_and_no_writable_data():
    assert len(objects()) > 10
    for path in objects().values():
        with path.open("rb") as file:
            sections = [s for s in ELFFile(file).iter_sections() if s["sh_size"]]
        assert ".debug_line" in [s.name for s in sections]
        writable = [s.name for s in sections if s["sh_flags"] & SH_FLAGS.SHF_WRITE]
        assert all(name.startswith(".data.rel.ro") for name in writable)


def test_each_object_stays_within_its_instruction_set():
    widest = {"serial": "x", "aesni": "x", "vaes256": "y", "vaes512": "z"}
    for stem, path in objects().items():
        listing = subprocess.check_output(["objdump", "-d", path], text=True)
        registers = re.findall(r"%([xyz])mm(\d+)", listing)
        assert max((width for width, _ in registers), default=None) == widest.get(stem)
        assert all(int(number) < 16 for _, number in registers)
        encodings = set(re.findall(r":\t(\w\w) .*\tv", listing))
        if stem != "vaes512":
            assert encodings <= ({"c4", "c5"} if stem == "vaes256" else set())  # VEX, never EVEX


def test_the_widest_variant_that_linux_reports_is_chosen(name):
    flags = set(Path("/proc/cpuinfo").read_text().split())
    expected = "aes-ni"
    if {"vaes", "avx2"} <= flags and ("vpclmulqdq" in flags or not name.endswith("gcm")):
        expected = "vaes-512" if {"avx512f", "avx512bw", "avx512vl"} <= flags else "vaes-256"
    assert ciphers.select(name).isa.decode() == expected


def test_an_unknown_cipher_or_instruction_set_gives_no_table():
    library = ciphers.library()
    assert not library.cipher_select(len(ciphers.NAMES)) and not library.cipher_select(-1)
    assert not library.cipher_variant(0, len(ciphers.ISAS))


# Each feature's register (CPUID.1:ECX, CPUID.7:EBX, CPUID.7:ECX, XCR0) and bit, and how many
# variants remain without it: for most ciphers, and for GCM.
@pytest.mark.parametrize(
    ("register", "bit", "most", "gcm"),
    [
        pytest.param(0, 25, 0, 0, id="aes"),
        pytest.param(0, 19, 0, 0, id="sse4.1"),
        pytest.param(0, 1, 3, 0, id="pclmulqdq"),
        pytest.param(0, 27, 1, 1, id="osxsave"),
        pytest.param(0, 28, 1, 1, id="avx"),
        pytest.param(1, 5, 1, 1, id="avx2"),
        pytest.param(1, 16, 2, 2, id="avx512f"),
        pytest.param(1, 30, 2, 2, id="avx512bw"),
        pytest.param(2, 9, 1, 1, id="vaes"),
        pytest.param(2, 10, 3, 1, id="vpclmulqdq"),
        pytest.param(3, 2, 1, 1, id="ymm-state"),
        pytest.param(3, 6, 2, 2, id="zmm-state"),
    ],
)
def test_a_cpu_that_lacks_a_feature_loses_only_the_variants_that_need_it(
    helpers, register, bit, most, gcm
):
    helpers.pretend(*(~(1 << bit) if index == register else -1 for index in range(4)))
    for multiplies, remaining in ((False, most), (True, gcm)):
        runnable = [isa for isa in range(3) if helpers.cpu_can_run(isa, multiplies)]
        assert runnable == list(range(remaining))

"""Each writer here takes ranges of memory, as {address: bytes}, and returns a file's bytes."""

import bz2
import gzip
import io
import lzma
import random
import struct
import subprocess
import sys
import tarfile
import zlib
from dataclasses import replace
from functools import partial

import cramjam
import pytest
import pyzstd
from lzallright import LZOCompressor

from coldbench.analysis.images.flatten import flatten
from coldbench.analysis.images.image import open_image
from coldbench.analysis.images.stream import IN_FILE, UNMAPPED
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import scan
from coldbench.errors import InputError

PAGE = 4096
GIB = 1 << 30
SECRET = Secret(random.Random(0).randbytes(32))


def pages(ranges):
    for address, data in ranges.items():
        for at in range(0, len(data), PAGE):
            yield address + at, data[at : at + PAGE]


def lime(ranges, order="<"):
    return b"".join(
        struct.pack(f"{order}IIQQ8x", 0x4C694D45, 1, address, address + len(data) - 1) + data
        for address, data in ranges.items()
    )


def avml(ranges):
    out = b""
    for address, data in ranges.items():
        packed = bytes(cramjam.snappy.compress(data))
        out += struct.pack("<4sIQQ8x", b"AVML", 2, address, address + len(data) - 1)
        out += packed + struct.pack("<Q", len(packed))
    return out


def elf(ranges, bits=64, order="<", process=False, extended=False):
    """A note comes first, segments are listed in reverse, and each has more memory than file."""
    word = "Q" if bits == 64 else "I"
    entry, offset, table = 56 if bits == 64 else 32, 1000, []
    for address, data in ranges.items():
        virtual, physical = (address, 0) if process else (0, address)
        table.insert(0, (1, offset, virtual, physical, len(data), len(data) + PAGE))
        offset += len(data)
    table.insert(0, (4, 900, 0, 0, 100, 0))
    head = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1]) + bytes(9)
    count = 0xFFFF if extended else len(table)
    head += struct.pack(
        f"{order}HHI3{word}I6H", 4, 62, 1, 0, 128, 64, 0, 64, entry, count, 64, 1, 0
    )
    head = head.ljust(64, b"\0") + struct.pack(f"{order}{44 if bits == 64 else 28}xI", len(table))
    layout = order + ("I4x5Q8x" if bits == 64 else "6I8x")
    head = head.ljust(128, b"\0") + b"".join(struct.pack(layout, *row) for row in table)
    return head.ljust(1000, b"\0") + b"".join(ranges.values())


def elf_of(rows, parts, table=64, flags=0, machine=62):
    """Each row is p_type, p_flags, p_offset, p_vaddr, p_paddr, p_filesz and p_memsz."""
    head = b"\x7fELF\2\1\1".ljust(16, b"\0")
    head += struct.pack("<HHI3QI6H", 4, machine, 1, 0, table, 0, flags, 64, 56, len(rows), 0, 0, 0)
    parts = {0: head, table: b"".join(struct.pack("<II5Q8x", *row) for row in rows), **parts}
    out = bytearray(max(at + len(part) for at, part in parts.items()))
    for at, part in parts.items():
        out[at : at + len(part)] = part
    return bytes(out)


def minidump(ranges, full=True, flags=0x2, padding=0, context=bytes(64)):
    """Its first stream is of a kind that came with Windows 11."""
    start = 56 + len(context)
    offset = start + (16 if full else 4 + padding) + 16 * len(ranges)
    listed = struct.pack("<QQ", len(ranges), offset)
    listed = listed if full else listed[:4] + bytes(padding)
    for address, data in ranges.items():
        size = len(data) if full else len(data) | offset << 32
        listed += struct.pack("<QQ", address, size)
        offset += len(data)
    head = b"MDMP\x93\xa7\0\0" + struct.pack("<II8xQ", 2, 32, flags)
    head += struct.pack("<6I", 25, len(context), 56, 9 if full else 5, len(listed), start)
    return head + context + listed + b"".join(ranges.values())


KDUMP_CODECS = {
    0x1: zlib.compress,
    0x2: LZOCompressor().compress,
    0x4: lambda page: bytes(cramjam.snappy.compress_raw(page)),
    0x20: pyzstd.compress,
}


def kdump(ranges, codec=0x1, status_at=424, status=0, split=0, level=1):
    frames = dict(pages(ranges))
    blocks = max(frames) // PAGE // 8 // PAGE + 1
    bitmap = sum(1 << address // PAGE for address in frames).to_bytes(blocks * PAGE, "little")
    head = b"KDUMP   \6".ljust(status_at, b"\0") + struct.pack("<4I", status, PAGE, 1, 2 * blocks)
    head = (
        head.ljust(PAGE + 8 - 4 * (status_at == 412), b"\0") + struct.pack("<II", level, split)
    ).ljust(2 * PAGE, b"\0")
    head += b"\xff" * len(bitmap) + bitmap
    start, data = len(head) + 24 * len(frames), bytes(PAGE)
    for page in frames.values():
        packed = KDUMP_CODECS[codec](page)
        packed, flags = (packed, codec) if len(packed) < PAGE else (page, 0)
        if any(page):
            head += struct.pack("<qII8x", start + len(data), len(packed), flags)
            data += packed
        else:
            head += struct.pack("<qII8x", start, PAGE, 0)
    return head + data


def flattened(data):
    """The start is written last, as makedumpfile does with its headers."""
    out = b"makedumpfile".ljust(16, b"\0") + struct.pack(">qq", 1, 1).ljust(PAGE - 16, b"\0")
    for offset, part in ((0, bytes(100)), (5000, data[5000:]), (0, data[:5000])):
        out += struct.pack(">qq", offset, len(part)) + part
    return out + struct.pack(">qq", -1, -1)


def migration(
    ranges,
    machine=b"pc-q35-10.0",
    low=2 * GIB,
    block=b"pc.ram",
    page_flag=0x8,
    between=b"",
    devices=b"",
):
    """`between` comes after RAM's setup and before its pages, and `devices` after them."""

    def named(name):
        return bytes([len(name)]) + name

    number, end = struct.pack(">I", 2), struct.pack(">QBI", 0x10, 0x7E, 2)
    out = b"QEVM" + struct.pack(">IBI", 3, 7, len(machine)) + machine
    out += b"\1" + number + named(b"ram") + struct.pack(">IIQ", 0, 4, 6 * GIB | 0x4)
    out += named(block) + struct.pack(">Q", 6 * GIB) + end + between + b"\2" + number
    for n, (address, page) in enumerate(pages(ranges)):
        offset = address if address < low else address - 4 * GIB + low
        out += struct.pack(">Q", offset | (page_flag if any(page) else 0x2) | (0x20 if n else 0))
        out += (b"" if n else named(block)) + (page if any(page) else b"\0")
    return out + end + b"\3" + number + end + devices + b"\0"


def section(kind, number, body, name=b""):
    head = bytes([len(name)]) + name + struct.pack(">II", 0, 3) if name else b""
    return struct.pack(">BI", kind, number) + head + body + struct.pack(">BI", 0x7E, number)


def libvirt(data, state=b"Save", xml=b"<domain/>"):
    return struct.pack("<16sII68x", b"LibvirtQemud" + state, 2, len(xml)) + xml + data


def memory(high):
    """Two ranges, and the keys in them. One crosses a page, and one ends on the last byte."""
    rng = random.Random(1)
    keys = {0x1FA1: rng.randbytes(16), high + 0x30000 - 240: rng.randbytes(32)}
    low = bytearray(PAGE * 2) + rng.randbytes(PAGE * 40) + b"text" * PAGE + bytes(PAGE * 2)
    low[0xFA1 : 0xFA1 + 176] = schedule(keys[0x1FA1])
    above = SECRET.value + rng.randbytes(0x30000 - 32 - 240) + schedule(keys[max(keys)])
    return {0x1000: bytes(low), high: above}, keys


def keys_of(result):
    return {key.address: key.value for key in result.keys}


WRITERS = {
    "lime": lime,
    "lime big-endian": partial(lime, order=">"),
    "avml": avml,
    "minidump": minidump,
    "minidump with a 32-bit list": partial(minidump, full=False),
    "minidump with Breakpad's padding": partial(minidump, full=False, padding=4),
    "elf": elf,
    "elf 32-bit": partial(elf, bits=32),
    "elf big-endian": partial(elf, order=">"),
    "elf of a process": partial(elf, process=True),
    "elf with PN_XNUM": partial(elf, extended=True),
    "kdump": kdump,
    "kdump lzo": partial(kdump, codec=0x2),
    "kdump snappy": partial(kdump, codec=0x4),
    "kdump zstd": partial(kdump, codec=0x20),
    "kdump 32-bit": partial(kdump, status_at=412),
    "kdump flattened": lambda ranges: flattened(kdump(ranges)),
    "elf flattened": lambda ranges: flattened(elf(ranges)),
    "qemu-migration": migration,
    "qemu-migration i440fx": partial(migration, machine=b"pc-i440fx-7.2", low=3 * GIB),
    "qemu-migration in libvirt": lambda ranges: libvirt(gzip.compress(migration(ranges), 1)),
}
COMPRESSORS = {
    "plain": lambda data: data,
    "gzip": partial(gzip.compress, compresslevel=1),
    "xz": partial(lzma.compress, preset=0),
    "bzip2": partial(bz2.compress, compresslevel=1),
    "zstd": pyzstd.compress,
    "zlib": partial(zlib.compress, level=1, wbits=11),
}
PACKED = list(COMPRESSORS)[1:]


@pytest.mark.parametrize("compressor", COMPRESSORS)
@pytest.mark.parametrize("writer", WRITERS)
def test_each_format_gives_true_addresses_after_the_pci_hole(make_image, writer, compressor):
    high = 3 * GIB if writer == "elf 32-bit" else 4 * GIB
    ranges, keys = memory(high)
    result = scan(make_image(COMPRESSORS[compressor](WRITERS[writer](ranges))), [SECRET])
    assert (result.image_format, result.incomplete) == (writer.split()[0], None)
    assert (keys_of(result), len(result.keys), result.secrets[0].address) == (keys, 2, high)
    assert result.bytes_scanned == sum(map(len, ranges.values()))


@pytest.mark.parametrize("compressor", PACKED)
def test_a_compressed_image_of_several_members_gives_the_same_as_the_raw_one(
    make_image, compressor
):
    raw = make_image(parts=memory(5 << 20)[0])
    data, compress = raw.read_bytes(), COMPRESSORS[compressor]
    packed = scan(make_image(compress(data[:0x2000]) + compress(data[0x2000:])), [SECRET])
    assert packed == replace(scan(raw, [SECRET]), wrappers=(compressor,))
    assert len(packed.keys) == 2


@pytest.mark.parametrize("writer", [name for name in WRITERS if "flattened" not in name])
def test_a_truncated_file_gives_the_keys_so_far(make_image, writer):
    ranges, keys = memory(GIB)
    result = scan(make_image(WRITERS[writer](ranges)[:-50_000]))
    assert "truncated" in result.incomplete
    assert keys_of(result) == {0x1FA1: keys[0x1FA1]}


@pytest.mark.parametrize("compressor", PACKED)
def test_a_truncated_compressed_file_gives_the_keys_so_far(make_image, compressor):
    ranges, keys = memory(GIB)
    result = scan(make_image(COMPRESSORS[compressor](lime(ranges))[:-50_000]))
    assert result.incomplete == f"the {compressor} stream is truncated"
    assert keys_of(result) == {0x1FA1: keys[0x1FA1]}


@pytest.mark.parametrize("compressor", PACKED)
def test_a_damaged_later_member_is_not_taken_for_the_end(make_image, compressor):
    member = COMPRESSORS[compressor](b"memory" * 999)
    assert scan(make_image(member + b"?" + member[1:])).incomplete


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_cut_anywhere_is_never_complete(make_image, rng, writer):
    data = WRITERS[writer]({0x1000: rng.randbytes(PAGE)})
    # The last bytes of a migration stream come after all of its RAM.
    for size in [20, 31, 33, 100, *rng.sample(range(20, len(data) - 7), 12)]:
        assert scan(make_image(data[:size])).incomplete, size


@pytest.mark.parametrize("writer", WRITERS)
def test_a_damaged_header_gives_a_result_or_a_message(make_image, rng, writer):
    data = WRITERS[writer]({0x1000: rng.randbytes(PAGE), 0x5000: b"text" * 1024})
    places = [
        at for at, byte in enumerate(data[: 5 * PAGE]) if byte and data[at + 1 : at + 2] == b"\0"
    ]
    outcomes = set()
    for _ in range(40):
        damage = {rng.choice(places) + rng.randrange(-3, 8) % 9: rng.randbytes(2) for _ in range(2)}
        try:
            outcomes.add(scan(make_image(data, damage)).incomplete)
        except InputError as error:
            outcomes.add(str(error))
    assert outcomes - {None}


def test_video_memory_in_a_migration_stream_is_searched(make_image):
    stream = migration({0x3000: SECRET.value.ljust(PAGE, b"\0")}, block=b"vga.vram")
    assert scan(make_image(stream), [SECRET]).secrets[0].address == UNMAPPED + 0x3000


EMPTY = {0x1000: b"text" * 1024}
LOAD = (1, 6, 2 * PAGE, 0x7000, 0, PAGE, PAGE)
HIDDEN = SECRET.value + b"\1"
FALSE_FOOTER = b"\x7e\0\0\0\3?" * 99


def replaced(data, at, part):
    return data[:at] + part + data[at + len(part) :]


BESIDE_MEMORY = {
    "a core's notes": elf_of([(4, 0, 200, 0, 0, 99, 0), LOAD], {220: HIDDEN, 3 * PAGE - 1: b"x"}),
    "notes at a core's end": elf_of([LOAD, (4, 0, 3 * PAGE, 0, 0, 33, 0)], {3 * PAGE: HIDDEN}),
    "between segments": elf_of(
        [LOAD, (1, 6, 512, 0x9000, 0, 9, 9)], {PAGE: HIDDEN, 3 * PAGE: b"x"}
    ),
    "after all segments": elf(EMPTY) + bytes(99) + HIDDEN,
    "a kdump's notes": replaced(kdump(EMPTY), PAGE + 200, HIDDEN),
    "a kdump's end": kdump(EMPTY) + HIDDEN,
    "a minidump's registers": minidump(EMPTY, context=HIDDEN),
    "QEMU's devices": migration(EMPTY, devices=section(4, 9, HIDDEN, b"cpu")),
    "a section among RAM's": migration(
        EMPTY, between=section(1, 3, FALSE_FOOTER + HIDDEN, b"pbs-state") + section(2, 3, b"")
    ),
    "libvirt's XML": libvirt(migration(EMPTY), xml=HIDDEN),
}


@pytest.mark.parametrize("compressor", ["plain", "gzip"])
@pytest.mark.parametrize("place", BESIDE_MEMORY)
def test_stored_bytes_that_are_not_memory_are_searched(make_image, place, compressor):
    data = BESIDE_MEMORY[place]
    result = scan(make_image(COMPRESSORS[compressor](data)), [SECRET])
    assert (result.secrets[0].address, result.incomplete) == (IN_FILE + data.index(HIDDEN), None)
    assert result.bytes_scanned >= PAGE


@pytest.mark.parametrize("writer", [elf, partial(elf, extended=True), minidump])
def test_each_byte_of_a_file_with_a_table_is_searched_once(make_image, writer):
    data = writer(memory(GIB)[0]) + b"tail"
    result = scan(make_image(data))
    assert result.bytes_scanned + result.other_bytes_scanned == len(data)


@pytest.mark.parametrize("compressor", ["plain", "gzip"])
@pytest.mark.parametrize("table", [64, 4 * PAGE, 17 << 20])
def test_a_key_across_two_segments_is_found_in_any_order(make_image, rng, table, compressor):
    key = rng.randbytes(16)
    rows = [(1, 6, 3 * PAGE, 0x7000, 0, PAGE, PAGE), (1, 6, PAGE, 0x8000, 0, PAGE, PAGE)]
    data = elf_of(rows, {4 * PAGE - 88: schedule(key)[:88], PAGE: schedule(key)[88:]}, table)
    result = scan(make_image(COMPRESSORS[compressor](data)))
    assert (keys_of(result), result.incomplete) == ({0x8000 - 88: key}, None)


@pytest.mark.parametrize("place", ["notes at a core's end", "QEMU's devices"])
def test_a_file_that_is_cut_after_its_memory_is_incomplete(make_image, place):
    assert "truncated" in scan(make_image(BESIDE_MEMORY[place][:-9])).incomplete


@pytest.mark.parametrize("writer", [lime, avml])
def test_a_range_of_zeros_may_have_only_its_header(make_image, writer):
    ranges, keys = memory(GIB)
    low, high = (writer({address: data}) for address, data in ranges.items())
    result = scan(make_image(low + writer({1 << 24: bytes(PAGE)})[:32] + high))
    assert (keys_of(result), result.incomplete) == (keys, None)


HOLDS_SECRET = {0x1000: SECRET.value.ljust(PAGE, b"x")}
FILTERED = {
    "makedumpfile filtered out at dump level 31": partial(kdump, level=31),
    "told to erase": lambda ranges: kdump(ranges) + b"erase modules size 8\n",
    "4,096 bytes of RAM that the dumper filtered out": elf,
    "without full memory": partial(minidump, full=False, flags=0),
    "'pc.ram' that QEMU did not send": migration,
}


@pytest.mark.parametrize("words", FILTERED)
def test_memory_that_the_dumper_left_out_is_named(make_image, words):
    (left_out,) = scan(make_image(FILTERED[words](EMPTY))).left_out
    assert words in left_out


@pytest.mark.parametrize("writer", [lime, kdump, minidump, partial(elf, process=True)])
def test_a_whole_dump_leaves_nothing_out(make_image, writer):
    assert scan(make_image(writer(EMPTY))).left_out == ()


def test_not_found_in_a_filtered_dump_exits_3_and_found_exits_1(make_image, scan_command):
    lacking, holding = (make_image(kdump(each, level=31)) for each in (EMPTY, HOLDS_SECRET))
    done = [scan_command(each, "--secret", SECRET.value.hex()) for each in (lacking, holding)]
    assert [each.returncode for each in done] == [3, 1]
    assert all("Not in the file: " in each.stdout for each in done)


def test_a_process_core_counts_the_writable_memory_that_it_lacks(make_image):
    rows = [LOAD, (1, 6, 0, 0x9000, 0, 0, 2 * PAGE), (1, 5, 0, 0xB000, 0, 0, PAGE)]
    (note,) = scan(make_image(elf_of(rows, {3 * PAGE: b"x"}))).notes
    assert "MADV_DONTDUMP" in note
    assert "8,192 writable bytes" in note


def flagged_elf(ranges, machine=62):
    return elf_of([LOAD], {2 * PAGE: ranges[0x1000]}, flags=1, machine=machine)


UNFINISHED = {
    "kdump": partial(kdump, status=0x8),
    "elf": flagged_elf,
    "libvirt": lambda ranges: libvirt(migration(ranges), b"Part"),
}


@pytest.mark.parametrize("name", UNFINISHED)
def test_a_file_that_its_writer_gave_up_on_is_searched_and_incomplete(make_image, name):
    result = scan(make_image(UNFINISHED[name](HOLDS_SECRET)), [SECRET])
    assert (result.status, result.secrets[0].leaked) == ("incomplete", True)


def test_risc_vs_flag_for_short_instructions_is_not_makedumpfiles_mark(make_image):
    assert scan(make_image(flagged_elf(EMPTY, machine=243))).incomplete is None


def test_a_split_that_a_stream_states_too_late_is_owned_up_to(make_image):
    cmos = replaced(bytes(128), 0x5B, (5 * GIB >> 16).to_bytes(3, "little"))
    ranges, keys = memory(4 * GIB)
    data = migration(ranges, low=GIB, devices=section(4, 9, cmos, b"mc146818rtc"))
    plain, packed = (scan(make_image(each)) for each in (data, gzip.compress(data, 1)))
    assert (keys_of(plain), plain.notes) == (keys, ())
    assert "addresses from 0x40000000 up are wrong" in packed.notes[0]


def test_flattening_drops_what_has_no_address(make_image, tmp_path):
    with open_image(make_image(elf(EMPTY))) as image, (tmp_path / "raw").open("wb") as out:
        flatten(image, out)
    assert (tmp_path / "raw").read_bytes() == bytes(PAGE) + EMPTY[0x1000]


def test_noise_that_starts_like_zlib_is_raw(make_image, rng):
    results = [scan(make_image(b"\x78\x9c" + rng.randbytes(2 * PAGE))) for _ in range(50)]
    assert {(result.wrappers, result.incomplete) for result in results} == {((), None)}


def tar():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("memory.raw"))
    return data.getvalue()


REFUSED = {
    "Windows crash dump": b"PAGEDU64",
    "hibernation": b"HIBR",
    "DumpIt": b"ZDMP",
    "Xen": b"libvirt-xml\n \0 \r",
    "Linux hibernation": bytes(4086) + b"S1SUSPEND",
    "LZMA": lzma.compress(b"memory", lzma.FORMAT_ALONE),
    "mapped-ram": b"QEVM\0\0\0\3\5\x1aconfiguration/capabilities\0\0\0\1\0\0\0\1\x0amapped-ram",
    "VMware": b"\xd2\xbe\xd2\xbe",
    "zip": b"PK\3\4",
    "LZ4": b"\x04\x22\x4d\x18",
    "qcow": b"QFI\xfb",
    "tar archive": gzip.compress(tar()),
    "xbzrle": migration({0: b"x" * PAGE}, page_flag=0x40),
    "version 2 of QEMU": b"QEVM\0\0\0\2",
    "split kdump": kdump({0: bytes(PAGE)}, split=1),
    "no memory segments": elf({}),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_container_that_we_cannot_decode_is_refused_by_name(make_image, name):
    image = make_image(REFUSED[name] + bytes(999))
    with pytest.raises(InputError, match=name):
        scan(image)
    assert scan(image, raw=True).bytes_scanned == image.stat().st_size


def test_memory_that_starts_with_a_program_is_raw():
    assert scan(sys.executable).image_format == "raw"


def test_a_compressed_file_of_nothing_is_an_error(make_image):
    with pytest.raises(InputError, match="empty"):
        scan(make_image(gzip.compress(b"")))


def test_the_zstd_programs_output_is_read(make_image):
    ranges, keys = memory(GIB)
    for program in ("zstd", "pzstd"):
        packed = subprocess.check_output([program, "-c"], input=lime(ranges))
        assert keys_of(scan(make_image(packed))) == keys

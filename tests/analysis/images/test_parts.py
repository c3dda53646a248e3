"""xz and bzip2 files in parts, against their decompressors run in order."""

import bz2
import lzma
import random
import subprocess
import threading

import pytest

from coldbench.analysis.images.formats import bzip2_blocks, parts
from coldbench.analysis.images.formats.compressed import CODECS, Codec
from coldbench.analysis.images.formats.parts import Part, unpack_parts
from coldbench.analysis.images.image import open_image
from coldbench.analysis.images.reading import Reading
from coldbench.analysis.images.stream import FileStream

RNG = random.Random(0)
PLAIN = b"".join(RNG.randbytes(RNG.randrange(30_000)) + bytes(9000) for _ in range(40))


def xz(data, *options):
    return subprocess.check_output(["xz", "-0", "-T2", "--block-size=100K", *options], input=data)


PACKERS = {"xz": xz, "bzip2": lambda data: bz2.compress(data, 1)}
UNPACKERS = {"xz": lzma.decompress, "bzip2": bz2.decompress}
each_codec = pytest.mark.parametrize("name", PACKERS)


def read(path):
    with open_image(path, threads=3) as image:
        return b"".join(piece.data for piece in image), image.incomplete


@pytest.fixture
def never_in_order(monkeypatch):
    monkeypatch.setattr(Codec, "_blocks", None)


@each_codec
def test_each_block_becomes_a_file_of_its_own(make_image, name):
    (codec,) = (codec for codec in CODECS if codec.name == name)
    with make_image(PACKERS[name](PLAIN)).open("rb") as file:
        cut = codec.split(FileStream(Reading(), file.fileno()))
        plain = [UNPACKERS[name](part.packed) for part in cut]
    assert (len(plain) > 5, b"".join(plain)) == (True, PLAIN)


@each_codec
def test_members_and_padding_are_read_in_parts(make_image, never_in_order, name):
    pack = PACKERS[name]
    # Short members end at every bit of a byte.
    short = [PLAIN[:size] for size in range(1, 20)]
    packed = pack(PLAIN) + bytes(5000) + b"".join(map(pack, short)) + bytes(8)
    assert read(make_image(packed)) == (PLAIN + b"".join(short), None)


@pytest.mark.parametrize("check", ["none", "crc32", "crc64", "sha256"])
def test_xz_is_read_in_parts_with_any_check(make_image, never_in_order, check):
    assert read(make_image(xz(PLAIN, f"--check={check}"))) == (PLAIN, None)


@pytest.mark.parametrize("later", [PLAIN, b""], ids=["one block", "no block"])
def test_a_member_that_cannot_be_cut_loses_and_repeats_nothing(make_image, later):
    packed = xz(PLAIN) + lzma.compress(later, preset=0) + xz(b"end")
    assert read(make_image(packed)) == (PLAIN + later + b"end", None)


def test_a_bzip2_marker_that_is_there_by_chance_changes_nothing(make_image, monkeypatch):
    real, lies = bzip2_blocks._block_end, iter([0, 0, 0, 0, 0, 4001])
    monkeypatch.setattr(bzip2_blocks, "_block_end", lambda *at: next(lies, 0) or real(*at))
    assert read(make_image(bz2.compress(PLAIN, 1))) == (PLAIN, None)
    assert next(lies, None) is None


@pytest.mark.parametrize("shift", range(8))
def test_a_bzip2_marker_is_found_at_any_bit_across_a_step(shift):
    for byte in range(bzip2_blocks._STEP - 7, bzip2_blocks._STEP + 2):
        data = bytes(byte) + (bzip2_blocks._BLOCK << 8 - shift).to_bytes(7) + bytes(9)
        assert bzip2_blocks._find(bzip2_blocks._BLOCK, data, 0) == 8 * byte + shift


@each_codec
def test_damage_anywhere_is_noticed(make_image, rng, flip, name):
    packed = PACKERS[name](PLAIN[:220_000])
    # bzip2 fills up its last byte, and checks neither that nor its level.
    size = 8 * len(packed) - 8
    for bit in [*range(48, 200, 31), *range(size - 280, size, 23), *rng.sample(range(48, size), 5)]:
        assert read(make_image(flip(packed, [bit])))[1], bit


@each_codec
def test_a_file_that_is_cut_gives_its_whole_blocks(make_image, name):
    plain, reason = read(make_image(PACKERS[name](PLAIN)[:-20_000]))
    assert reason == f"the {name} stream is truncated"
    assert len(plain) > len(PLAIN) - 250_000
    assert PLAIN.startswith(plain)


def test_parts_are_unpacked_side_by_side_and_come_in_order():
    all_started = threading.Barrier(3, timeout=60)

    def unpack(packed):
        all_started.wait()
        yield packed

    cut = [Part(bytes([n]), 1) for n in range(9)]
    assert b"".join(unpack_parts(cut, unpack, 3)) == bytes(range(9))


def test_a_run_of_equal_parts_is_unpacked_once():
    unpacked = []
    cut = [Part(bytes([letter]), 1) for letter in b"aaaabba"]
    blocks = unpack_parts(cut, lambda packed: unpacked.append(packed) or [packed], 1)
    assert (b"".join(blocks), unpacked) == (b"aaaabba", [b"a", b"b", b"a"])


@pytest.mark.parametrize(("limit", "most"), [(1, 11), (parts.MAX_PART, 3)])
def test_only_a_few_parts_are_taken_ahead(limit, most):
    cut = (Part(bytes([n]), limit) for n in range(100))
    next(unpack_parts(cut, lambda packed: [packed], 8))
    assert 100 - len(list(cut)) == most

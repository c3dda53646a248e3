"""The command, and what a scan gives beside its findings."""

import gzip
import random
import subprocess
import sys

import pytest
import pyzstd
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from coldbench.analysis.images.image import open_image
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import Searcher, scan
from coldbench.scenario import Scenario
from coldbench.secrets import rsa_key

MIB = 1 << 20


def test_the_json_has_the_fields_that_scripts_rely_on(make_image, rng, scan_command):
    key, absent = rng.randbytes(24), rng.randbytes(16)
    done = scan_command(make_image(parts={77: schedule(key)}), "--secret", absent.hex(), "--json")
    assert (done.returncode, done.json["image_format"], done.json["bytes_scanned"]) == (
        0,
        "raw",
        285,
    )
    assert done.json["keys"] == [
        {
            "kind": "aes-192",
            "hex": key.hex(),
            "address": 77,
            "layout": "bytes",
            "bit_errors": 0,
            "certain": True,
            "alternatives": [],
        }
    ]
    (secret,) = done.json["secrets"]
    assert (secret["hex"], secret["leaked"]) == (absent.hex(), False)
    assert secret["longest_match"] < 4


def test_a_secret_that_is_found_exits_1(make_image, rng, scan_command):
    key = rng.randbytes(32)
    done = scan_command(make_image(parts={0x123: key}), "--secret", "0x" + key.hex(":").upper())
    assert done.returncode == 1
    assert all(part in done.stdout for part in ("32 of 32", "0x123", "FOUND"))


def test_keys_that_belong_together_are_grouped_and_a_test_pattern_is_marked(
    make_image, rng, scan_command
):
    data, tweak, twice, alone = (rng.randbytes(32) for _ in range(4))
    keys = {0x100: data, 0x200: tweak, 0x3000: twice, 0x5000: bytes(range(32)), 0x7000: twice}
    keys |= {0x9000: data, 0xB000: alone}
    image = make_image(parts={address: schedule(key) for address, key in keys.items()})
    result = scan(image)
    assert [(group.kind, group.addresses) for group in result.groups] == [
        ("xts", (0x100, 0x200, 0x9000)),
        ("same key", (0x3000, 0x7000)),
    ]
    assert result.test_patterns == (0x5000,)
    lines = scan_command(image).stdout.splitlines()
    assert [line.split()[5] for line in lines if line.startswith("0x")] == list("112-21-")
    assert [line[:6] for line in lines if "test pattern" in line] == ["0x5000"]
    assert "Group 2: one key, in 2 places." in lines


def test_an_rsa_key_and_its_primes_are_one_group(make_image):
    key = rsa_key(Scenario(defence="none", attack="cold-boot", seed=1), "key")
    numbers = key.private_numbers()
    whole = key.private_bytes(Encoding.DER, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    image = make_image(parts={0x100: whole, 0x2000: numbers.q.to_bytes(128, "little")})
    result = scan(image, moduli=[numbers.public_numbers.n])
    (group,) = result.groups
    assert {0x100, 0x2000} <= set(group.addresses) == {key.address for key in result.keys}


def test_a_truncated_file_shows_the_keys_so_far_and_exits_3(make_image, rng, scan_command):
    key = rng.randbytes(16)
    done = scan_command(make_image(gzip.compress(schedule(key) + rng.randbytes(9000))[:-999]))
    assert (done.returncode, key.hex() in done.stdout) == (3, True)
    assert "incomplete: the gzip stream is truncated" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["empty"], "is empty"),
        (["."], "Is a directory"),
        (["missing"], "No such file"),
        (["full", "--threads", "0"], "at least one thread"),
        (["full", "--secret", "xyz"], "no hex digit"),
        (["full", "--public-key", "full"], "no RSA public key"),
        (["full", "--reverse", "0.1"], "goes with --decay"),
        (["full", "--time-limit", "0"], "above 0 seconds"),
        (["full", "--time-limit", "nan"], "above 0 seconds"),
    ],
)
def test_bad_input_exits_2_and_names_its_cause(tmp_path, scan_command, arguments, cause):
    (tmp_path / "empty").touch()
    (tmp_path / "full").write_bytes(b"memory")
    done = scan_command(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_the_entropy_map_tells_ciphertext_from_text_and_holes(make_image, rng):
    image = make_image(
        rng.randbytes(MIB) + b"abcd" * (MIB // 4), {5 * MIB: rng.randbytes(MIB // 2)}
    )
    blocks = scan(image, entropy_block=MIB).entropy
    assert [(block.address // MIB, round(block.bits_per_byte)) for block in blocks] == [
        *enumerate([8, 2, 0, 0, 0, 8])
    ]
    assert sum(block.size for block in blocks) == image.stat().st_size


def in_fresh_python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()


def test_the_command_loads_no_heavy_library():
    loaded = in_fresh_python("import sys, coldbench.cli.scan; print(*sys.modules)")
    assert not {"numpy", "pydantic", "cryptography", "coldbench.emu"} & set(loaded)


@pytest.mark.parametrize("size", [1 << 30, pytest.param(16 << 30, marks=pytest.mark.long)])
def test_memory_does_not_grow_with_the_image(make_image, rng, size):
    member = pyzstd.compress(rng.randbytes(4096) * (64 * MIB // 4096))
    code = (
        "import sys; from coldbench.analysis.scan import scan, Secret;"
        "print(scan(sys.argv[1], [Secret.from_hex('9f3a61c07b5d02e8')], threads=32).bytes_scanned);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    scanned, peak_kib = in_fresh_python(code, make_image(member * (size // (64 * MIB))))
    assert int(scanned) == size
    assert int(peak_kib) < 300 * 1024


def test_with_decay_a_faded_key_is_rebuilt_and_a_whole_one_is_listed_once(
    make_image, rng, scan_command
):
    whole, faded = rng.randbytes(16), rng.randbytes(16)
    kept = sum((rng.random() > 0.2) << bit for bit in range(8 * 176))
    parts = {4096: schedule(whole), 8192: (int.from_bytes(schedule(faded)) & kept).to_bytes(176)}
    done = scan_command(
        make_image(parts=parts, size=MIB), "--decay", 0.2, "--secret", faded.hex(), "--json"
    )
    assert [(key["address"], key["hex"]) for key in done.json["keys"]] == [
        (4096, whole.hex()),
        (8192, faded.hex()),
    ]
    assert done.returncode == 1


def test_large_holes_are_skipped_and_small_ones_are_read_in_few_pieces(make_image, rng):
    pages = {
        at: rng.randbytes(4096) for at in (*range(0, 2 * MIB, 8192), 64 * MIB, 64 * MIB + 8192)
    }
    path = make_image(parts=pages, size=128 * MIB)
    with open_image(path) as image:
        pieces = list(image)
    assert (len(pieces) < 16, image.size) == (True, 128 * MIB)
    read = [piece for piece in pieces if not piece.is_hole]
    assert sum(piece.size for piece in read) < 3 * MIB
    assert all(any(p.address <= at and at + 4096 <= p.end for p in read) for at in pages)


def test_a_searcher_finds_each_leak_afresh_in_pieces_that_lie_apart():
    rng = random.Random(1)
    data, key = rng.randbytes(32), rng.randbytes(16)
    searcher = Searcher([Secret(data, "data"), Secret(key, "key")])
    pages = {0x1000: data[5:13], 1 << 40: schedule(key)}
    pieces = [Piece.of(at, bytes(100) + part + bytes(100)) for at, part in pages.items()]
    found = searcher.search(pieces)
    assert [each.copies[0].address for each in found] == [0x1000 + 100, (1 << 40) + 100]
    assert [each.leaked for each in searcher.search(pieces[1:])] == [False, True]

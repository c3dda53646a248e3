import subprocess

import pytest

from coldbench.analysis.findings import Key
from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.keys.expansion import LAYOUTS, schedule
from coldbench.analysis.scan import scan

SIZES = (16, 24, 32)
GIB = 1 << 30


def key_at(key, address, layout="bytes", errors=0):
    return Key(f"aes-{8 * len(key)}", key.hex(), address, layout, errors)


@pytest.mark.parametrize(
    ("key", "last_word"),
    [
        ("2b7e151628aed2a6abf7158809cf4f3c", "b6630ca6"),
        ("8e73b0f7da0e6452c810f32b809079e562f8ead2522c6b7b", "01002202"),
        ("603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4", "706c631e"),
    ],
)
def test_the_generator_agrees_with_fips_197_appendix_a(key, last_word):
    assert schedule(bytes.fromhex(key))[-4:].hex() == last_word


def test_the_generators_decryption_form_agrees_with_fips_197_appendix_c():
    assert schedule(bytes(range(16)), "decryption")[16:32].hex() == (
        "13aa29be9c8faff6f770f58000f7bf03"
    )


@pytest.mark.parametrize("background", ["zeros", "random"])
def test_every_layout_is_found_once_at_every_alignment(make_image, rng, instructions, background):
    parts, expected = {}, []
    for size in SIZES:
        for layout in LAYOUTS:
            key = rng.randbytes(size)
            stored = schedule(key, layout)
            for _ in range(64):
                address = 513 * len(parts)
                parts[address] = stored
                expected.append(key_at(key, address, layout))
    base = rng.randbytes(513 * len(parts)) if background == "random" else b""
    assert list(scan(make_image(base, parts), instructions=instructions).keys) == expected


@pytest.mark.parametrize("size", SIZES)
def test_keys_with_little_variety_are_found_in_every_layout(make_image, size):
    keys = [bytes(size), b"\xff" * size, bytes(range(size)), b"ab" * (size // 2)]
    cases = [(key, layout) for key in keys for layout in LAYOUTS] * 8
    image = make_image(parts={1001 * n: schedule(*case) for n, case in enumerate(cases)})
    expected = [key_at(key, 1001 * n, layout) for n, (key, layout) in enumerate(cases)]
    assert list(scan(image).keys) == expected


def scattered(rng, size):
    return rng.sample(range(8 * size), 10)


def evenly_spread(rng, size):
    """No run of a key's length is left clean."""
    return [(8 * size * (2 * n + 1)) // 20 + rng.randrange(-16, 16) for n in range(10)]


def in_the_key(rng, size):
    return rng.sample(range(128), 10)


def one_in_each_round(rng, size):
    column = rng.randrange(4)
    return [128 * n + 32 * column + rng.randrange(32) for n in rng.sample(range(size // 16), 10)]


@pytest.mark.parametrize("errors", [scattered, evenly_spread, in_the_key, one_in_each_round])
def test_ten_bit_errors_are_corrected(make_image, rng, flip, errors):
    parts, expected = {}, []
    for size in SIZES * 8:
        for layout in LAYOUTS:
            key, address = rng.randbytes(size), 401 * len(parts)
            stored = schedule(key, layout)
            parts[address] = flip(stored, errors(rng, len(stored)))
            expected.append(key_at(key, address, layout, 10))
    assert list(scan(make_image(rng.randbytes(401 * len(parts)), parts)).keys) == expected


def test_eleven_bit_errors_give_no_key_rather_than_a_wrong_one(make_image, rng, flip):
    stored = [schedule(rng.randbytes(size), layout) for size in SIZES for layout in LAYOUTS]
    damaged = [flip(each, rng.sample(range(8 * len(each)), 11)) for each in stored]
    assert scan(make_image(b"".join(damaged))).keys == ()


def test_a_schedule_whose_start_was_overwritten_is_found(make_image, rng):
    parts, expected = {}, []
    for size in SIZES:
        for layout in LAYOUTS:
            for head in (bytes(8), rng.randbytes(16)):
                key, address = rng.randbytes(size), 401 * len(parts)
                parts[address] = head + schedule(key, layout)[len(head) :]
                expected.append(key_at(key, address, f"{layout}, start overwritten"))
    assert list(scan(make_image(parts=parts)).keys) == expected


@pytest.mark.parametrize("header", [16, 24])
def test_a_schedule_in_rows_is_found_at_every_alignment(make_image, rng, instructions, header):
    parts, expected = {}, []
    for size in SIZES:
        for layout in ("bytes", "word-swapped", "decryption forward") * 64:
            key, address = rng.randbytes(size), 1025 * len(parts)
            stored, gap = schedule(key, layout), rng.randbytes(4).ljust(header, b"\0")
            parts[address] = gap.join(stored[at : at + 16] for at in range(0, len(stored), 16))
            expected.append(key_at(key, address, f"{layout}, in rows"))
    assert list(scan(make_image(parts=parts), instructions=instructions).keys) == expected


def fix_sliced(key, copies):
    """As RustCrypto's aes crate stores a key, from round 1 on."""
    stored, out = schedule(key), b""
    for number in range(1, len(stored) // 16):
        cells = [
            stored[16 * number + 4 * ((column - number * row) % 4) + row] ^ 0x63
            for row in range(4)
            for column in range(4)
        ]
        for plane in range(8):
            bits = "".join(str(cell >> plane & 1) * copies for cell in reversed(cells))
            out += int(bits, 2).to_bytes(2 * copies, "little")
    return out


@pytest.mark.parametrize("copies", [2, 4])
def test_a_fix_sliced_schedule_is_found_once_wherever_it_lies(make_image, rng, copies):
    keys = {CHUNK_SIZE * (n + 1) - 3 * n: rng.randbytes(SIZES[n % 3]) for n in range(130)}
    image = make_image(parts={at: fix_sliced(key, copies) for at, key in keys.items()})
    layout = f"fix-sliced-{16 * copies}"
    assert list(scan(image).keys) == [key_at(key, at, layout) for at, key in keys.items()]


@pytest.mark.parametrize("size", SIZES)
def test_a_schedule_that_is_the_whole_file_is_found(make_image, rng, size):
    key = rng.randbytes(size)
    assert scan(make_image(schedule(key))).keys == (key_at(key, 0),)
    assert scan(make_image(schedule(key)[:-1])).keys == ()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_schedule_across_a_chunk_boundary_is_found_once(make_image, rng, threads):
    key = rng.randbytes(32)
    addresses = [CHUNK_SIZE * (n + 1) - 244 + n for n in range(250)]
    image = make_image(parts=dict.fromkeys(addresses, schedule(key)))
    assert list(scan(image, threads=threads).keys) == [key_at(key, at) for at in addresses]


def test_a_schedule_past_4_gib_has_its_true_address(make_image, rng):
    key, address = rng.randbytes(16), 5 * GIB + 3
    result = scan(make_image(parts={address: schedule(key)}, size=1024 * GIB))
    assert (result.keys, result.bytes_scanned) == ((key_at(key, address),), 1024 * GIB)


def test_the_zero_key_is_found_where_it_lies_in_a_hole(make_image):
    image = make_image(parts={1 << 20: schedule(bytes(32))[32:]})
    assert scan(image).keys == (key_at(bytes(32), (1 << 20) - 32),)


PATTERNS = [b"\0", b"\xff", b"\1\2\3", b"\1\2\3\1\2\3\7", b"coldbench", bytes(range(256))]


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern[:9].hex())
def test_a_repeated_pattern_is_no_key_and_hides_none(make_image, rng, pattern):
    key = rng.randbytes(24)
    addresses = [300_001, 300_209, 1_700_000, 3_000_003]
    image = make_image(
        pattern * (4_000_000 // len(pattern)), dict.fromkeys(addresses, schedule(key))
    )
    assert list(scan(image).keys) == [key_at(key, address) for address in addresses]


def test_each_repeat_of_a_schedule_is_found(make_image, rng):
    key = rng.randbytes(16)
    assert list(scan(make_image(schedule(key) * 999)).keys) == [
        key_at(key, 176 * n) for n in range(999)
    ]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["zeros", "random", "pattern"])
def test_4_gib_without_a_schedule_give_no_key(kind, scan_command):
    source = {
        "zeros": "cat /dev/zero",
        "random": "openssl enc -aes-128-ctr -K 00 -iv 00 </dev/zero",
        "pattern": "yes $'\\1\\2\\3\\1\\2'",
    }[kind]
    command = ["bash", "-c", f"{source} 2>/dev/null | head -c 4G"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        done = scan_command("/dev/stdin", "--json", stdin=writer.stdout)
    assert (done.returncode, done.json["bytes_scanned"], done.json["keys"]) == (0, 4 * GIB, [])


def test_neighbouring_schedules_are_offered_once_as_an_xts_key(make_image, rng):
    tweak, data, far = (rng.randbytes(32) for _ in range(3))
    contexts = [schedule(key) + schedule(key, "decryption") + bytes(16) for key in (tweak, data)]
    image = make_image(parts={64: b"".join(contexts), 9000: schedule(far)})
    (pair,) = scan(image).xts_pairs
    assert set(pair.candidates) == {data + tweak, tweak + data}


def test_every_key_that_aeskeyfind_finds_is_found(make_image, rng, flip):
    parts = {
        1000 * n + n % 7: flip(schedule(rng.randbytes(size)), rng.sample(range(256, 1400), n % 4))
        for n, size in enumerate((16, 32) * 20)
    }
    image = make_image(rng.randbytes(50_000), parts)
    theirs = subprocess.check_output(["aeskeyfind", "-q", image], text=True).split()
    assert len(theirs) >= 20
    assert set(theirs) <= {key.value.hex() for key in scan(image).keys}

"""The families of forms. Each encoder here is written apart from the scanner's."""

import base64
import itertools
import json
import random
import struct

import pytest

from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import scan

PASSWORD = "k7Qm2xw9-fhz4Tbn6_pv"


@pytest.fixture
def search(make_image, rng):
    """The finding for each of the (value, stored) pairs, which lie at all alignments in noise."""

    def findings(pairs, **options):
        pairs = list(pairs)
        step = max(len(stored) for _, stored in pairs) // 8 * 8 + 41
        parts = {17 + step * n: stored for n, (_, stored) in enumerate(pairs)}
        image = make_image(rng.randbytes(step * (len(pairs) + 1)), parts)
        found = scan(image, [Secret(value) for value, _ in pairs], **options).secrets
        for (address, stored), each in zip(parts.items(), found, strict=True):
            assert not each.leaked or address - 9 < each.address < address + len(stored)
        return found

    return findings


def masked(data, mask):
    return bytes(a ^ b for a, b in zip(data, itertools.cycle(mask)))


def mask_of(rng, size):
    return bytes(rng.sample(range(1, 256), size))


def in_limbs(number, size, bits, word, descending=False):
    limbs = [number >> at & (1 << bits) - 1 for at in range(0, 8 * size, bits)]
    return b"".join(limb.to_bytes(word, "little") for limb in limbs[:: -1 if descending else 1])


@pytest.mark.parametrize("period", range(1, 9))
def test_a_key_is_found_under_any_mask_and_pays_for_it(search, rng, instructions, period):
    values = [rng.randbytes(32) for _ in range(16)]
    pairs = [(value, masked(value, mask_of(rng, period))) for value in values]
    for found in search(pairs, instructions=instructions):
        assert (found.leaked, found.longest_match, found.bits) == (True, 32, 256 - 8 * period)
        assert f"{period}-byte XOR mask" in found.form


@pytest.mark.parametrize("period", range(1, 9))
def test_a_whole_secret_needs_just_its_64_bits_beyond_the_mask(search, rng, period):
    for size, leaks in ((8 + period, True), (7 + period, False)):
        values = [b"\x80" + rng.randbytes(size - 1) for _ in range(8)]
        for found in search((value, masked(value, mask_of(rng, period))) for value in values):
            assert found.leaked == leaks
            least = f"XOR masks of {period} or more bytes" if period > 1 else "XOR masks"
            assert (least in found.too_short_for) != leaks


@pytest.mark.parametrize(("period", "size"), [(1, 15), (2, 19), *((n, 27) for n in range(3, 9))])
def test_a_masked_piece_of_the_stated_length_is_always_noticed(search, rng, period, size):
    values = [rng.randbytes(64) for _ in range(32)]
    pieces = [(v[::-1] if n % 3 else v)[n:][:size] for n, v in enumerate(values)]
    stored = [masked(piece, mask_of(rng, period)) for piece in pieces]
    assert all(found.leaked for found in search(zip(values, stored, strict=True)))


@pytest.mark.parametrize("size", range(16, 28))
def test_a_whole_masked_secret_is_noticed_at_every_alignment(make_image, rng, size):
    value = b"\x80" + rng.randbytes(size - 1)
    for period in range(1, 9):
        parts = {65 * n: masked(value, mask_of(rng, period)) for n in range(16)}
        (found,) = scan(make_image(parts=parts), [Secret(value)]).secrets
        assert len(found.copies) == 16


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_password_is_found_under_each_mask(search, rng, encoding):
    for period in range(1, 9):
        stored = masked(PASSWORD.encode(encoding), mask_of(rng, period))
        assert search([(PASSWORD.encode(), stored)])[0].leaked


@pytest.mark.parametrize("code", ["<H", ">H", "<I", ">I", "<Q", ">Q", "<h", "<i", ">i", "<q"])
def test_widened_bytes_are_found_whatever_their_sign(search, rng, instructions, code):
    values = [rng.randbytes(32) for _ in range(64)]

    def widened(value):
        numbers = struct.unpack(f"{len(value)}{'b' if code.islower() else 'B'}", value)
        return b"".join(struct.pack(code, number) for number in numbers)

    whole = search(((value, widened(value)) for value in values), instructions=instructions)
    assert {(found.leaked, found.longest_match) for found in whole} == {(True, 32)}
    assert all(found.leaked for found in search((v, widened(v[9:17])) for v in values))
    assert sum(found.leaked for found in search((v, widened(v[9:15])) for v in values)) == 0


@pytest.mark.parametrize("read", ["big", "little"])
@pytest.mark.parametrize("stored", ["big", "little"])
def test_a_secret_is_found_at_any_bit_shift(search, rng, read, stored):
    def shifted(value, shift):
        around = rng.getrandbits(8 - shift) << 8 * len(value) + shift | rng.getrandbits(shift)
        return (int.from_bytes(value, read) << shift | around).to_bytes(len(value) + 1, stored)

    values = [(b"\x80" + rng.randbytes(n - 1), s) for n in (8, 33) for s in range(1, 8)]
    findings = search((value, shifted(value, shift)) for value, shift in values)
    assert [(f.form, f.bits) for f in findings] == [("bit-shifted", 8 * len(v)) for v, _ in values]


LAYOUTS = [
    (bits, word) for word, least in ((2, 9), (4, 9), (8, 16)) for bits in range(least, 8 * word)
]


@pytest.mark.parametrize("size", [16, 32, 66])
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("order", ["big", "little"])
def test_a_number_is_found_in_limbs_of_any_width(search, rng, size, descending, order):
    values = [rng.randbytes(size) for _ in LAYOUTS]
    findings = search(
        (value, in_limbs(int.from_bytes(value, order), size, *layout, descending))
        for value, layout in zip(values, LAYOUTS, strict=True)
    )
    assert [(found.form, found.bits) for found in findings] == [
        (f"{bits}-bit limbs", 8 * size) for bits, _ in LAYOUTS
    ]


def test_a_few_of_bearssls_limbs_are_a_leak_and_two_are_not(search, rng):
    primes = [rng.randbytes(128) for _ in range(28)]
    limbs = [in_limbs(int.from_bytes(prime), 128, 31, 4) for prime in primes]
    for count, leaks in ((4, True), (2, False)):
        pieces = [each[4 * n :][: 4 * count] for n, each in enumerate(limbs)]
        assert {found.leaked for found in search(zip(primes, pieces, strict=True))} == {leaks}


def signed(value):
    return struct.unpack(f"{len(value)}b", value)


SPELLINGS = {
    "colons": lambda value: value.hex(":"),
    "upper case and spaces": lambda value: value.hex(" ").upper(),
    "groups of two": lambda value: value.hex("-", 2),
    "mixed case": lambda value: value[:5].hex().upper() + value[5:].hex(),
    "a C array": lambda value: "{" + ", ".join(f"{byte:#04x}" for byte in value) + "}",
    "no leading zeros": lambda value: ",".join(f"{byte:#x}" for byte in value),
    "escapes": lambda value: "".join(f"\\x{byte:02x}" for byte in value),
    "percent signs": lambda value: "".join(f"%{byte:02X}" for byte in value),
    "openssl's lines": lambda value: f"{value[:15].hex(':')}:\n    {value[15:].hex(':')}",
    "hex words": lambda value: " ".join(f"0x{w:08x}" for w in struct.unpack("<10I", value)),
    "JSON": lambda value: json.dumps(list(value), separators=(",", ":")),
    "indented JSON": lambda value: json.dumps({"a": {"key": list(value)}}, indent=8),
    "Java's bytes": lambda value: str(list(signed(value))),
    "dashes": lambda value: "-".join(map(str, value)),
    "signed words": lambda value: str(struct.unpack(">10i", value)),
    "long words": lambda value: str(struct.unpack("<5Q", value)),
    "decimal": lambda value: str(int.from_bytes(value)),
    "decimal, little-endian": lambda value: str(int.from_bytes(value, "little")),
    "base32": lambda value: base64.b32encode(value).decode(),
    "base32 after a header": lambda value: base64.b32encode(bytes(value[0] % 5) + value).decode(),
    "base32 in lower case": lambda value: base64.b32encode(value).decode().lower(),
    "base64": lambda value: base64.b64encode(value).decode(),
    "base64 for URLs": lambda value: base64.urlsafe_b64encode(value).decode(),
}


@pytest.mark.parametrize("encoding", ["ascii", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_key_is_found_as_text(search, rng, spelling, encoding):
    values = [rng.randbytes(40) for _ in range(10)]
    for found in search((v, f'"{SPELLINGS[spelling](v)}"'.encode(encoding)) for v in values):
        assert found.leaked
        assert found.longest_match >= 38


@pytest.mark.parametrize("spelling", ["colons", "a C array", "JSON", "Java's bytes", "base32"])
def test_a_piece_in_text_needs_its_64_bits(search, rng, instructions, spelling):
    values = [rng.randbytes(40) for _ in range(32)]
    for size, leaks in ((9 if spelling == "base32" else 8, True), (7, False)):
        pairs = ((v, b"z%bz" % SPELLINGS[spelling](v[5:][:size]).encode()) for v in values)
        assert {found.leaked for found in search(pairs, instructions=instructions)} == {leaks}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *itertools.product(
            [PASSWORD, "Größe2031!x", "k7Qm\U0001f511Tbn6_pv", "hunter47"],
            ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"],
        ),
        ("Größe2031!x", "latin-1"),
        ("5€ für Köln", "cp1252"),
    ],
)
def test_a_password_is_found_as_languages_keep_it(search, text, encoding):
    (found,) = search([(text.encode(), text.encode(encoding))])
    assert (found.leaked, found.longest_match) == (True, len(text.encode()))


SLIPS = {
    "wrong": lambda text, at: text[:at] + "g" + text[at + 1 :],
    "missing": lambda text, at: text[:at] + text[at + 1 :],
    "added": lambda text, at: text[:at] + "g" + text[at:],
    "exchanged": lambda text, at: text[:at] + text[at : at + 2][::-1] + text[at + 2 :],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-32-le"])
@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("text", [PASSWORD[:14], "k7Qm2ßw9-fЖz4T", "correct horse battery staples"])
def test_a_password_is_found_with_one_slip_anywhere(make_image, text, slip, encoding):
    secret = Secret(text.encode())
    for at in range(0, len(text), 2 if len(text) < 20 else 5):
        image = make_image(parts={99 + at: SLIPS[slip](text, at).encode(encoding)}, size=999)
        (found,) = scan(image, [secret]).secrets
        assert found.leaked or (slip == "exchanged" and " " in text), at


def test_a_slip_is_paid_for_and_two_are_too_many(search):
    text = PASSWORD[:14]
    (found,) = search([(text.encode(), SLIPS["missing"](text, 7).encode())])
    assert (found.form, found.longest_match) == ("mistyped", 7)
    assert found.bits < Secret(text.encode()).bits * 13 / 14 - 6
    assert not search([(text.encode(), b"k7Qm2w9-fz4T")])[0].leaked
    (short,) = search([(text[:11].encode(), SLIPS["missing"](text[:11], 5).encode())])
    assert not short.leaked
    assert "typing mistakes" in short.too_short_for


def test_altered_copies_across_chunks_and_at_the_ends_are_each_listed_once(make_image, rng):
    value = rng.randbytes(32)
    forms = [
        masked(value, b"\x5a"),
        in_limbs(int.from_bytes(value), 32, 31, 4),
        value.hex(":").encode(),
        b"".join(struct.pack("<Q", byte) for byte in value),
    ]
    for stored in forms:
        parts = dict.fromkeys([0, CHUNK_SIZE - 16, CHUNK_SIZE + 999, 2 * CHUNK_SIZE - 3], stored)
        (found,) = scan(make_image(parts=parts), [Secret(value)]).secrets
        assert sorted((c.address, c.length) for c in found.copies) == [(at, 32) for at in parts]


def test_scan_says_what_a_secret_is_too_short_for(make_image, scan_command, tmp_path):
    (tmp_path / "pin").write_text("Winter2031!")
    done = scan_command(make_image(b"nothing here"), "--secret-file", tmp_path / "pin")
    assert "pin is too short to be recognised through: XOR masks, bit shifts, typing" in done.stdout


WORDS = b"Password was not accepted. November, Computer. internationalization qwertyuiopasdfghjkl"


@pytest.mark.parametrize(
    "password",
    [
        "Password#47",
        "November#47",
        "Computer47",
        "Internationalization1",
        "qwertyuiopasdfghjkl!",
        "was not accepted. Nor",
        "пароль-12",
    ],
)
def test_the_words_of_a_password_are_no_leak_but_all_of_it_is(search, password):
    assert not search([(password.encode(), WORDS + "пароль".encode())])[0].leaked
    assert search([(password.encode(), password.encode())])[0].leaked


@pytest.mark.parametrize(
    ("alphabet", "bits"),
    [
        (range(33, 127), 6.55),
        (b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 5.95),
        (range(97, 123), 4.7),
        (b"0123456789abcdef", 4),
        (b"0123456789", 3.32),
    ],
)
def test_random_characters_are_weighed_as_random(alphabet, bits):
    rng = random.Random(1)
    weights = [Secret(bytes(rng.choices(alphabet, k=20))).bits / 20 for _ in range(200)]
    assert 0.88 * bits < sum(weights) / 200
    assert max(weights) < bits + 0.01


def test_four_words_of_a_passphrase_are_a_leak_and_two_are_not(search):
    phrase = b"lantern-harbour-pattern-soldier-morning-chapter-silence"
    words = phrase.split(b"-")
    for count, leaks in ((4, True), (2, False)):
        for first in range(len(words) - count + 1):
            piece = b"-".join(words[first : first + count])
            (found,) = search([(phrase, piece)])
            assert (found.leaked, found.longest_match) == (leaks, len(piece))

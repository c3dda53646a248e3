import base64
import itertools
import math
import random

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.known.evidence import MAX_COPIES
from coldbench.analysis.known.secret import Secret, chance_level
from coldbench.analysis.scan import scan
from coldbench.errors import InputError


def swapped(data, width):
    return b"".join(data[at : at + width][::-1] for at in range(0, len(data), width))


ENCODINGS = [
    ("bytes", lambda data: data),
    ("reversed", lambda data: data[::-1]),
    ("word-swapped", lambda data: swapped(data, 4)),
    ("word-swapped-64", lambda data: swapped(data, 8)),
    ("hex", lambda data: data.hex().encode()),
    ("hex", lambda data: data.hex().upper().encode()),
    ("utf-16", lambda data: data.decode("latin-1").encode("utf-16-le")),
    ("utf-16", lambda data: data.decode("latin-1").encode("utf-16-be")),
    ("hex utf-16", lambda data: data.hex().encode("utf-16-le")),
]


def find(image, value, bits_per_byte=None, **options):
    return scan(image, [Secret(value, bits_per_byte=bits_per_byte)], **options).secrets[0]


@pytest.mark.parametrize(("form", "encode"), ENCODINGS)
def test_a_whole_secret_is_found_in_each_form(make_image, rng, instructions, form, encode):
    values = [rng.randbytes(32) for _ in range(64)]
    parts = {1001 * n: encode(value) for n, value in enumerate(values)}
    image = make_image(rng.randbytes(60_000), parts)
    result = scan(image, [Secret(value) for value in values], instructions=instructions)
    for address, found in zip(parts, result.secrets, strict=True):
        assert (found.leaked, found.longest_match, found.bits, found.form) == (True, 32, 256, form)
        assert [copy.address - address in (0, 1) for copy in found.copies] == [True]


@pytest.mark.parametrize(("form", "encode"), ENCODINGS)
def test_eight_bytes_are_a_leak_in_any_form(make_image, rng, form, encode):
    value = rng.randbytes(32)
    found = find(make_image(parts={999: encode(value[8:16])}, size=4096), value)
    assert (found.leaked, found.longest_match, found.bits) == (True, 8, 64)


@pytest.mark.parametrize("encode", [ENCODINGS[n][1] for n in (0, 1, 4, 6, 8)])
def test_seven_bytes_are_no_leak_however_long_their_encoding(make_image, rng, encode):
    value = rng.randbytes(32)
    found = find(make_image(parts={999: encode(value[8:15])}, size=4096), value)
    assert (found.leaked, found.longest_match, found.bits, found.copies) == (False, 7, 56, ())


@pytest.mark.parametrize("before", range(3))
def test_a_secret_is_found_in_base64_at_each_alignment(make_image, rng, before):
    value = rng.randbytes(30)

    def among_others(part, at):
        return make_image(base64.b64encode(rng.randbytes(at) + part + b"\0\0\0"))

    whole = find(among_others(value, before), value)
    assert (whole.leaked, whole.form) == (True, "base64")
    assert (whole.longest_match, whole.bits) == ((28, 234) if before else (30, 240))
    assert find(among_others(value[9:19], before), value).leaked
    assert not find(among_others(value[9:16], before), value).leaked


def test_a_prime_is_found_in_its_keys_pem_file(make_image):
    key = rsa.generate_private_key(65537, 1024)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    assert find(make_image(pem), key.private_numbers().p.to_bytes(64)).leaked


def longest_by_brute_force(data, value):
    forms = [encode(value) for _, encode in ENCODINGS[:4]]
    length = 0
    while any(f[at : at + length + 1] in data for f in forms for at in range(len(f) - length)):
        length += 1
    return length


@pytest.mark.parametrize("size", [1, 40, 3000, 300_000])
def test_the_longest_match_is_exact_down_to_chance(make_image, rng, size):
    data, values = rng.randbytes(size), [rng.randbytes(16) for _ in range(20)]
    result = scan(make_image(data), [Secret(value) for value in values])
    assert [found.longest_match for found in result.secrets] == [
        longest_by_brute_force(data, value) for value in values
    ]


def test_every_five_byte_match_is_found_far_into_an_image(make_image, rng, instructions):
    values = [rng.randbytes(32) for _ in range(100)]
    parts = {(5 << 20) + 101 * n: value[n % 27 :][:5] for n, value in enumerate(values)}
    image = make_image(bytes(5 << 20), parts)
    result = scan(image, [Secret(value) for value in values], instructions=instructions)
    assert all(found.longest_match >= 5 for found in result.secrets)


def test_the_chance_level_is_what_a_thousand_decoys_reach(make_image, rng):
    decoys = [Secret(rng.randbytes(32)) for _ in range(1000)]
    found = scan(make_image(rng.randbytes(1 << 20)), decoys).secrets
    lengths = sorted(each.longest_match for each in found)
    assert not any(each.leaked for each in found)
    assert lengths[500] == found[0].chance_level == 3
    assert chance_level(decoys[0], 512 << 20) == 4


def test_a_secret_across_a_chunk_boundary_is_one_whole_copy(make_image, rng):
    value = rng.randbytes(40)
    addresses = [CHUNK_SIZE * (n + 1) - n for n in range(41)]
    found = find(make_image(parts=dict.fromkeys(addresses, value)), value)
    assert [(copy.address, copy.length) for copy in found.copies] == [(a, 40) for a in addresses]


def test_the_longest_secret_is_found_whole(make_image, rng):
    value = rng.randbytes(16 * 1024)
    image = make_image(parts={CHUNK_SIZE - 5: value.hex().encode("utf-16-le")})
    assert find(image, value).longest_match == len(value)


def test_a_secret_is_found_through_bit_errors_at_their_cost(make_image, rng, flip):
    value = rng.randbytes(32)
    damaged = flip(value, [8 * byte + n for n, byte in enumerate((6, 12, 19, 25))])
    found = find(make_image(rng.randbytes(9000), {777: damaged}), value)
    (copy,) = found.copies
    assert (found.longest_match, found.address, copy.length, copy.bit_errors) == (6, 777, 32, 4)
    allowed = math.log2(sum(math.comb(256, errors) for errors in range(5)))
    assert 256 - allowed - 1.1 <= found.bits <= 256 - allowed


def test_bit_errors_can_leave_too_little_for_a_leak(make_image, rng, flip):
    value = rng.randbytes(32)
    assert not find(make_image(parts={99: flip(value[:8], [42])}, size=999), value).leaked


@pytest.mark.parametrize("cut", [5, 6, 7])
def test_parts_on_scattered_pages_are_joined(make_image, rng, cut):
    value, noise = rng.randbytes(12), rng.randbytes(1 << 16)
    found = find(make_image(noise, {0x9000 - cut: value[:cut], 0x2000: value[cut:]}), value)
    assert (found.leaked, found.form, found.address) == (True, "bytes across pages", 0x9000 - cut)
    apart = make_image(noise, {0x9100 - cut: value[:cut], 0x2000: value[cut:]})
    assert not find(apart, value).leaked


@pytest.mark.parametrize("size", [16, 32])
@pytest.mark.parametrize("half", [0, 1])
def test_either_half_of_an_xts_key_is_a_leak(make_image, rng, size, half):
    halves = [rng.randbytes(size), rng.randbytes(size)]
    bare = find(make_image(parts={51: halves[half]}), b"".join(halves))
    assert (bare.leaked, bare.longest_match, bare.address) == (True, size, 51)


def test_a_key_that_is_rebuilt_from_its_schedule_has_leaked(make_image, rng, flip):
    value = rng.randbytes(32)
    damaged = flip(schedule(value[16:]), [5, 22, 39, 48, 65, 82, 99, 116])
    found = find(make_image(parts={64: damaged}), value)
    assert (found.leaked, found.form, found.address) == (True, "aes-128 schedule", 64)
    assert found.longest_match < 4


def test_a_password_counts_by_its_declared_bits(make_image):
    password = b"k7qm2xw9fhz4tbn6"
    assert find(make_image(password[:13]), password, 5).bits == 65
    assert not find(make_image(password[:12]), password, 5).leaked


def test_text_beyond_ascii_is_found_in_utf_16(make_image):
    for text in ("Grüße aus Köln, 1987!", "пароль от сейфа", "我的秘密口令是这个"):
        found = find(make_image(parts={7: text.encode("utf-16-le")}), text.encode())
        assert (found.leaked, found.longest_match) == (True, len(text.encode()))


@pytest.mark.parametrize(
    "stretch",
    [
        bytes(24),
        b"\xab\xcd" * 12,
        bytes(range(130, 154)),
        b"\x91\0\0\0\x17\0\0\0\xc4\0\0\0\x2b\0\0\0",
    ],
)
def test_a_predictable_stretch_proves_nothing(make_image, rng, stretch):
    value = stretch + rng.randbytes(16)
    assert not find(make_image(stretch * 100), value).leaked
    assert find(make_image(value[-8:]), value).leaked


def test_common_words_are_no_leak(make_image):
    assert not find(make_image(b"wrong password for user"), b"my password for the vault").leaked


@pytest.mark.parametrize("encoding", [serialization.Encoding.DER, serialization.Encoding.PEM])
@pytest.mark.parametrize("form", ["TraditionalOpenSSL", "PKCS8"])
def test_only_the_private_half_of_an_rsa_key_counts(make_image, encoding, form):
    key = rsa.generate_private_key(65537, 1024)
    value = key.private_bytes(
        encoding, getattr(serialization.PrivateFormat, form), serialization.NoEncryption()
    )
    public = value[: 210 if encoding == serialization.Encoding.PEM else 140]
    assert not find(make_image(public + b"\n-----END RSA PRIVATE KEY-----\n"), value).leaked
    assert find(make_image(value[400:440]), value).leaked


def test_a_weak_secret_counts_only_when_whole(make_image):
    value = bytes(range(32))
    assert Secret(value).weak
    assert find(make_image(value), value).leaked
    assert not find(make_image(value[:31]), value).leaked


def test_random_secrets_keep_all_their_bits():
    rng = random.Random(1)
    sizes = [12, 16, 32, 64, 256] * 400
    assert all(Secret(rng.randbytes(size)).bits == 8 * size for size in sizes)


def test_the_list_of_copies_is_bounded_and_keeps_the_strongest(make_image, rng):
    value = rng.randbytes(32)
    found = find(make_image((value[:9] + bytes(7)) * 500_000, {3_000_001: value}), value)
    assert (len(found.copies), found.copies[0].address) == (MAX_COPIES, 3_000_001)


@pytest.mark.parametrize(
    "text",
    [
        "9F3A61C07B5D02E8",
        "0x9f3a61c07b5d02e8",
        "0X9F3A61C07B5D02E8\r\n",
        " 9f 3a 61 c0\t7b 5d 02 e8 ",
        "9f:3a:61:c0:7b:5d:02:e8",
        "0x9f, 0x3a, 0x61, 0xc0, 0x7b, 0x5d, 0x02, 0xe8",
        "\ufeff9f3a61c0-7b5d02e8",
        r"\x9f\x3a\x61\xc0\x7b\x5d\x02\xe8",
    ],
)
def test_hex_is_read_as_people_type_it(text):
    assert Secret.from_hex(text).value == bytes.fromhex("9f3a61c07b5d02e8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "0 bytes"),
        ("deadbeef", "4 bytes"),
        ("9f3a61c07b5d02e", "two hex digits"),
        ("9:f3:a6:1c:07:b5:d0:2e:8", "two hex digits"),
        ("correct horse", "'o' is no hex digit"),
        ("00" * 16, "one byte repeated"),
        ("ab12" * 900, "a long pattern"),
        ("ab12" * 9000, "18000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_secret_that_cannot_be_judged_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Secret.from_hex(text)


def words_and_phrases(rng, count):
    words = [bytes(rng.choices(range(97, 123), k=rng.randint(5, 9))) for _ in range(60)]
    return words, [b"-".join(rng.sample(words, 6)) for _ in range(count)]


def test_among_its_own_words_a_passphrases_longest_match_is_exact(make_image, rng):
    words, phrases = words_and_phrases(rng, 40)
    # Each part is a chunk of its own, so what one finds must not hide a better match in the next.
    parts = {
        n * CHUNK_SIZE: b"".join(rng.choice(words) + rng.choice([b" ", b"-"]) for _ in range(300))
        for n in range(30)
    }
    text = b"\0".join(parts.values())
    secrets = [Secret(phrase, bits_per_byte=4) for phrase in phrases]
    found = scan(make_image(parts=parts), secrets, threads=1).secrets
    for phrase, finding in zip(phrases, found, strict=True):
        spans = itertools.combinations(range(len(phrase) + 1), 2)
        assert finding.longest_match == max(b - a for a, b in spans if phrase[a:b] in text)


@pytest.mark.parametrize("mask", [0x01, 0x07])
def test_a_copy_with_errors_is_found_though_a_chance_match_is_longer(make_image, rng, mask):
    value = rng.randbytes(64)
    damaged = bytes(byte ^ (mask << at % 5) * (at % 7 == 0) for at, byte in enumerate(value))
    finding = find(make_image(rng.randbytes(4096), {100: value[3:10], 1000: damaged}), value)
    assert (finding.longest_match, finding.leaked) == (7, True)


def test_a_short_copy_is_listed_after_a_whole_one(make_image, rng):
    value = rng.randbytes(32)
    parts = {100: value, 1000: value[10:19], 40 * CHUNK_SIZE + 1000: value[10:19] + bytes(99)}
    copies = find(make_image(parts=parts), value, threads=1).copies
    assert [copy.address for copy in copies] == list(parts)

import re
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from coldbench.analysis.findings import Key
from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.scan import scan


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


def der(key, form=PrivateFormat.TraditionalOpenSSL):
    return key.private_bytes(Encoding.DER, form, NoEncryption())


def test_a_key_in_der_is_found_once_wherever_it_lies(make_image, key, instructions):
    addresses = [0, 5001, CHUNK_SIZE - 3, 2 * CHUNK_SIZE - 600]
    image = make_image(parts=dict.fromkeys(addresses, der(key)))
    assert list(scan(image, instructions=instructions).keys) == [
        Key("rsa", der(key).hex(), address, "der") for address in addresses
    ]


def test_a_key_inside_pkcs8_is_found_once(make_image, key):
    assert [k.value for k in scan(make_image(der(key, PrivateFormat.PKCS8))).keys] == [der(key)]


def test_a_damaged_key_is_only_a_candidate(make_image, key, flip):
    assert [k.certain for k in scan(make_image(flip(der(key), [8 * 600]))).keys] == [False]


@pytest.mark.parametrize("kept", [40, 300, 1000])
def test_a_key_that_goes_on_in_another_page_is_a_candidate(make_image, key, rng, kept):
    image = make_image(rng.randbytes(8192), {4096 - kept: der(key)[:kept]})
    assert [(k.address, k.certain) for k in scan(image).keys] == [(4096 - kept, False)]


def test_a_public_key_is_no_finding(make_image, key):
    public = key.public_key().public_bytes(Encoding.DER, PublicFormat.PKCS1)
    assert scan(make_image(public), moduli=[key.public_key().public_numbers().n]).keys == ()


def test_the_key_that_rsakeyfind_finds_is_found(make_image, key, rng):
    image = make_image(rng.randbytes(20_000), {0x1234: der(key)})
    theirs = subprocess.check_output(["rsakeyfind", image], text=True)
    addresses = [int(at, 16) for at in re.findall(r"PRIVATE KEY AT (\w+)", theirs)]
    assert addresses == [found.address for found in scan(image).keys] == [0x1234]


@pytest.mark.parametrize("bits", [1024, 1032, 1100, 2048])
def test_a_prime_is_found_from_the_public_key_in_either_byte_order(make_image, rng, bits):
    numbers = rsa.generate_private_key(65537, bits).private_numbers()
    p, q = (prime.to_bytes((bits + 15) // 16) for prime in (numbers.p, numbers.q))
    image = make_image(rng.randbytes(30_000), {0: p, 7003: q[::-1], 30_000: p[::-1]})
    assert scan(image, moduli=[numbers.public_numbers.n]).keys == (
        Key("rsa", p.hex(), 0, "prime big-endian"),
        Key("rsa", q.hex(), 7003, "prime little-endian"),
        Key("rsa", p.hex(), 30_000, "prime little-endian"),
    )


@pytest.mark.parametrize("bits", [1024, 2048])
@pytest.mark.parametrize("order", ["big", "little"])
def test_a_prime_is_found_in_any_words_and_with_an_end_overwritten(make_image, rng, bits, order):
    numbers, size = rsa.generate_private_key(65537, bits).private_numbers(), bits // 16
    pointer, parts, expected = (0x55D3_9A1C_72E0).to_bytes(8, "little"), {}, []
    for word, name in ((1, ""), (4, " word-swapped"), (8, " word-swapped-64")):
        for prime in (numbers.p, numbers.q):
            digits = prime.to_bytes(size, order)
            stored = bytes(digits[at ^ word - 1] for at in range(size))
            for damage, data in (
                ("", stored),
                (", start overwritten", pointer + rng.randbytes(8) + stored[16:]),
                (", start overwritten", bytes(size // 4) + stored[size // 4 :]),
                (", end overwritten", stored[:-8] + b"\x6b" * 8),
            ):
                address, layout = 404 * len(parts), f"prime {order}-endian{name}{damage}"
                parts[address] = data
                expected.append(Key("rsa", prime.to_bytes(size).hex(), address, layout))
    image = make_image(parts=parts, size=404 * len(parts))
    assert list(scan(image, moduli=[numbers.public_numbers.n]).keys) == expected

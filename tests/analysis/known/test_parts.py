"""What gives a secret away counts as the secret. Each reference here is a library's own."""

import ctypes
import hashlib

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from coldbench import InputError, Secret, scan
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.known.files import secret_of
from coldbench.analysis.scan import Searcher

CRYPTO = ctypes.CDLL("libcrypto.so.3")


def forms(secret, contents):
    """The form in which each content, alone in memory, gives the secret away."""
    searcher = Searcher([secret])
    memories = (bytes(at % 8 + 32) + data + bytes(32) for at, data in enumerate(contents))
    found = (searcher.search([Piece(0, len(each), memoryview(each))])[0] for each in memories)
    return [each.form if each.leaked else None for each in found]


def blocks(data, size=16):
    return [data[at : at + size] for at in range(0, len(data), size)]


@pytest.mark.parametrize("layout", ["bytes", "word-swapped", "decryption"])
@pytest.mark.parametrize(("size", "halves"), [(16, 1), (24, 1), (32, 1), (16, 2), (32, 2)])
def test_any_half_of_any_round_key_is_a_leak(rng, layout, size, halves):
    keys = [rng.randbytes(size) for _ in range(halves)]
    pieces = [piece for key in keys for piece in blocks(schedule(key, layout), 8)]
    assert all(forms(Secret(b"".join(keys)), pieces))
    assert not any(forms(Secret(rng.randbytes(size * halves)), pieces))


def test_a_finding_names_the_part_and_keeps_the_secrets_name(make_image, rng):
    key = rng.randbytes(32)
    image = make_image(parts={99: schedule(key, "word-swapped")[80:96]})
    other, found = scan(image, [Secret(rng.randbytes(32)), Secret(key, "mine")]).secrets
    assert (found.name, found.hex, found.address) == ("mine", key.hex(), 99)
    assert [(copy.form, copy.length) for copy in found.copies] == [("round key, word-swapped", 16)]
    assert not other.leaked


def test_the_schedule_of_a_predictable_half_is_no_leak(rng):
    assert forms(Secret(bytes(16) + rng.randbytes(16)), [schedule(bytes(16))]) == [None]


@pytest.mark.parametrize("size", [8, 32, 64, 100, 200])
@pytest.mark.parametrize("name", ["MD5", "SHA1", "SHA224", "SHA256", "SHA384", "SHA512"])
def test_an_hmac_pad_or_state_is_a_leak(rng, name, size):
    key, digest = rng.randbytes(size), hashlib.new(name)
    digest.update(key)
    used = (digest.digest() if size > digest.block_size else key).ljust(digest.block_size, b"\0")
    pads, states = [bytes(byte ^ pad for byte in used) for pad in (0x36, 0x5C)], []
    for pad in pads:
        context = ctypes.create_string_buffer(256)
        getattr(CRYPTO, f"{name}_Init")(context)
        getattr(CRYPTO, f"{name}_Update")(context, pad, ctypes.c_size_t(len(pad)))
        states += blocks(context.raw[: digest.digest_size // 8 * 8], 8)
    assert all(forms(Secret(key), pads))
    assert set(forms(Secret(key), states)) == {"hmac state"}
    assert forms(Secret(key), [digest.digest()]) == [None]


def test_each_private_number_of_an_rsa_key_is_a_leak():
    key = rsa.generate_private_key(65537, 1024)
    k = key.private_numbers()
    numbers = k.p, k.q, k.d, k.dmp1, k.dmq1, k.iqmp, k.public_numbers.n
    found = forms(secret_of(key, "key"), [n.to_bytes(128, "little") for n in numbers])
    assert found == [*(f"{name}, reversed" for name in ("p", "q", "d", "dp", "dq", "qinv")), None]


def test_an_ed25519_seeds_expansion_is_a_leak(rng):
    seed = rng.randbytes(32)
    halves = blocks(hashlib.sha512(seed).digest(), 32)
    assert forms(Secret(seed, kind="ed25519"), halves) == ["expanded key"] * 2


def test_an_equivalent_is_a_leak(rng):
    state = rng.randbytes(40)
    secret = Secret(rng.randbytes(16), equivalents=(Secret(state, "state"),))
    assert forms(secret, [state[::-1]]) == ["state, reversed"]


@pytest.mark.parametrize(
    ("kind", "cause"), [("aes", "not one of"), ("rsa", "no RSA"), ("ed25519", "no Ed25519")]
)
def test_a_value_that_is_not_of_its_kind_is_refused(rng, kind, cause):
    with pytest.raises(InputError, match=cause):
        Secret(rng.randbytes(40), kind=kind)

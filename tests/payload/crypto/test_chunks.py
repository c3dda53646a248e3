"""What a payload relies on when it seals memory chunk by chunk."""

import ctypes
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from coldbench import ciphers
from coldbench.errors import InputError
from coldbench.toolchain.native import Edit, Mutant

PAGE = 4096
KEY = random.Random(1).randbytes(32)
DATA = random.Random(2).randbytes(PAGE)
ADDRESS = 0x1_0000_0000
AUTHENTICATED = ["aegis-128x2", "aes-128-gcm", "aes-256-gcm"]


def flipped(data, bit):
    return (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(len(data), "little")


def test_each_table_describes_itself(name):
    for isa, table in ciphers.variants(name).items():
        assert (table.id, table.name.decode()) == (ciphers.cipher_id(name), name)
        assert table.isa.decode() == isa
        assert table.key_size == (32 if "256" in name else 16)
        assert table.authenticated == (name in AUTHENTICATED)


def test_no_ciphertext_block_repeats_across_chunks_of_zeros(tables):
    for table in tables:
        addresses = [0, PAGE, 2 * PAGE, *(1 << bit for bit in range(14, 64))]
        sealed = b"".join(table.seal_chunk(KEY, a, bytes(PAGE))[0] for a in addresses)
        assert len({sealed[i : i + 16] for i in range(0, len(sealed), 16)}) == len(sealed) // 16


@pytest.mark.parametrize("name", AUTHENTICATED)
def test_any_change_to_data_tag_address_size_or_key_is_refused(tables):
    for table in tables:
        sealed, tag = table.seal_chunk(KEY, ADDRESS, DATA)
        assert table.unseal_chunk(KEY, ADDRESS, sealed, tag) == DATA
        forgeries = [
            *((KEY, ADDRESS, flipped(sealed, bit), tag) for bit in range(0, 8 * PAGE, 61)),
            *((KEY, ADDRESS, sealed, flipped(tag, bit)) for bit in range(128)),
            *((KEY, ADDRESS ^ 1 << bit, sealed, tag) for bit in range(64)),
            *((flipped(KEY, bit), ADDRESS, sealed, tag) for bit in range(8 * table.key_size)),
            (KEY, ADDRESS, sealed[:-16], tag),
        ]
        assert all(table.unseal_chunk(*forgery) is None for forgery in forgeries)


@pytest.mark.parametrize("name", AUTHENTICATED)
def test_a_refused_chunk_leaves_no_plaintext(tables):
    for table in tables:
        sealed, tag = table.seal_chunk(KEY, ADDRESS, DATA)
        buffer = ctypes.create_string_buffer(sealed, PAGE)
        assert not table.unseal(KEY, ADDRESS, buffer, PAGE, flipped(tag, 0))
        assert buffer.raw == bytes(PAGE)


def test_threads_do_not_disturb_each_other(name):
    def seal(address):
        return ciphers.select(name).seal_chunk(KEY, address, DATA * 64)

    addresses = range(0, 64 * PAGE, PAGE)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(seal, addresses)) == [seal(address) for address in addresses]


@pytest.mark.parametrize("name", ["aes-128-cbc", "aes-256-cbc"])
def test_adjacent_chunks_seal_together_to_the_bytes_of_one_at_a_time(tables):
    for table in tables:
        for count, size in product(range(2, table.most_adjacent + 1), (16, 192, 208, 2064, PAGE)):
            data = random.Random(count).randbytes(count * size + 32)
            buffer = ctypes.create_string_buffer(data, len(data))
            inside = ctypes.addressof(buffer) + 15
            table.seal_adjacent(ctypes.addressof(table), KEY, ADDRESS, inside, size, count)
            alone = b"".join(
                table.seal_chunk(KEY, ADDRESS + at, data[15 + at :][:size])[0]
                for at in range(0, count * size, size)
            )
            assert buffer.raw == data[:15] + alone + data[-17:], (table.isa, count, size)


def test_the_self_test_catches_a_wrong_chain():
    edit = Edit(
        "payload/crypto/aes.inc",
        "    xor3 ROUND_KEY, SCRATCH, NTH\n",
        "    xor2 SCRATCH, NTH, NTH\n",
    )
    broken = ciphers.library(Mutant("wrong-chain", "Leaves out the first round key.", (edit,)))
    assert not broken.cipher_self_test(broken.cipher_select(ciphers.cipher_id("aes-128-cbc")))


def test_the_self_test_passes(tables):
    assert all(ciphers.library().cipher_self_test(table) for table in tables)


def test_the_self_test_catches_a_wrong_cipher_that_still_round_trips(name):
    last_vector = "    xor2 ROUND_KEY, V(7), V(7)\n    .irp n, EACH_VECTOR\n    move NTH,"
    edits = (
        Edit("payload/crypto/aes.inc", "    .irp n, EACH_VECTOR\n    move NTH,", last_vector),
        Edit("payload/crypto/aegis.c", "INITIAL_UPDATES 10", "INITIAL_UPDATES 9"),
    )
    broken = ciphers.library(Mutant("wrong-bytes", "Computes something else.", edits))
    table = broken.cipher_select(ciphers.cipher_id(name)).contents
    if name == "aegis-128x2" or name.endswith("ctr"):
        assert table.unseal_chunk(KEY, 0, *table.seal_chunk(KEY, 0, DATA)) == DATA
    assert not broken.cipher_self_test(table)


def test_the_self_test_catches_an_unseal_that_accepts_anything():
    good = ciphers.select("aegis-128x2")
    lax = ciphers.Cipher.from_buffer_copy(good)
    lax.unseal = type(good.unseal)(lambda _, *rest: good.unseal(bytes(range(32)), *rest) or True)
    assert not ciphers.library().cipher_self_test(lax)


def test_a_session_key_is_confirmed_by_one_chunk():
    sealed, tag = ciphers.select("aegis-128x2").seal_chunk(KEY, ADDRESS, DATA)
    assert ciphers.unseal_chunk("aegis-128x2", KEY, ADDRESS, sealed, tag) == DATA
    assert ciphers.unseal_chunk("aegis-128x2", bytes(32), ADDRESS, sealed, tag) is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("rot13", KEY, 0, DATA, bytes(16)), "choose from aegis-128x2"),
        (("aes-256-gcm", KEY[:16], 0, DATA, bytes(16)), "key of 32 bytes"),
        (("aes-128-cbc", KEY, 0, DATA[:-1], bytes(16)), "multiple of 16"),
        (("aegis-128x2", KEY, 0, DATA, bytes(8)), "tag has 16 bytes"),
    ],
)
def test_bad_arguments_never_reach_the_native_code(arguments, cause):
    with pytest.raises(InputError, match=cause):
        ciphers.unseal_chunk(*arguments)

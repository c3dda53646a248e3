"""Every variant gives the bytes that the standards and other implementations give."""

import ctypes
import random
import re

import cryptography_vectors
import pyaegis
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench import ciphers
from coldbench.ciphers import Message

NO_TAG = bytes(16)
LINE = 64
# Three of the widest batches and a tail: each loop runs none, one and several times.
LONGEST = 3 * 512 + 80


def aligned(size):
    raw = bytearray(size + LINE)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw)) % LINE
    return memoryview(raw)[start : start + size]


def crypt(table, key, nonce, data, *, decrypt=False, associated=b"", offset=0):
    """Run a mode's general entry point, `offset` bytes into a cache line, between canaries."""
    before, after = b"<" * (LINE + offset), b">" * LINE
    buffer = aligned(len(before) + len(data) + len(after))
    buffer[:] = before + data + after
    message = Message.from_buffer(aligned(ctypes.sizeof(Message)))
    message.nonce[: len(nonce)] = nonce
    message.key, message.decrypt, message.size = key, decrypt, len(data)
    message.data = ctypes.addressof(ctypes.c_char.from_buffer(buffer)) + len(before)
    message.associated, message.associated_size = associated, len(associated)
    mode = table.name.decode().split("-")[-1].replace("128x2", "aegis")
    getattr(ciphers.library(), f"{mode}_crypt")(ctypes.byref(table), ctypes.byref(message))
    assert buffer[: len(before)] == before and buffer[-LINE:] == after
    return bytes(buffer[len(before) : -LINE]), bytes(message.tag)


def reference(name, key, nonce, data, associated=b""):
    if name == "aegis-128x2":
        sealed = bytes(pyaegis.Aegis128X2(tag_size=16).encrypt(key, nonce, data))
        return sealed[:-16], sealed[-16:]
    if name.endswith("gcm"):
        encryptor = Cipher(algorithms.AES(key), modes.GCM(nonce[:12])).encryptor()
        encryptor.authenticate_additional_data(associated)
        return encryptor.update(data) + encryptor.finalize(), encryptor.tag
    mode = modes.CTR(nonce) if name.endswith("ctr") else modes.CBC(nonce)
    return Cipher(algorithms.AES(key), mode).encryptor().update(data), NO_TAG


def records(path):
    """The paragraphs of a NIST response file."""
    with cryptography_vectors.open_vector_file(f"ciphers/AES/{path}", "r") as file:
        paragraphs = file.read().split("\n\n")
    for paragraph in paragraphs:
        fields = re.findall(r"^(?!COUNT)(\w+) = ?(\w*)$", paragraph, re.MULTILINE | re.IGNORECASE)
        if fields:
            yield {"fails": "FAIL" in paragraph} | {k.lower(): bytes.fromhex(v) for k, v in fields}


def check_without_tags(tables, vectors):
    for table in tables:
        for v in vectors:
            key, iv = v["key"], v["iv"]
            assert crypt(table, key, iv, v["plaintext"])[0] == v["ciphertext"]
            assert crypt(table, key, iv, v["ciphertext"], decrypt=True)[0] == v["plaintext"]


@pytest.mark.parametrize("name", ["aes-128-cbc", "aes-256-cbc"])
def test_cbc_gives_nists_answers(name, tables):
    suites = ("GFSbox", "KeySbox", "VarKey", "VarTxt", "MMT")
    vectors = [v for suite in suites for v in records(f"CBC/CBC{suite}{name[4:7]}.rsp")]
    assert len(vectors) > 500
    check_without_tags(tables, vectors)


@pytest.mark.parametrize("name", ["aes-128-ctr", "aes-256-ctr"])
def test_ctr_gives_the_answers_of_rfc_3686(name, tables):
    vectors = list(records(f"CTR/{name}.txt"))
    assert len(vectors) == 3
    check_without_tags(tables, vectors)


@pytest.mark.parametrize("name", ["aes-128-gcm", "aes-256-gcm"])
def test_gcm_gives_nists_answers_and_rejects_its_forgeries(name, tables):
    files = (f"GCM/gcm{kind}{name[4:7]}.rsp" for kind in ("EncryptExtIV", "Decrypt"))
    vectors = [v for file in files for v in records(file) if len(v["iv"]) == 12]
    assert len(vectors) == 5250 and any(v["fails"] for v in vectors)
    for table in tables:
        for v in vectors:
            key, iv, aad = v["key"], v["iv"], v["aad"]
            plain, tag = crypt(table, key, iv, v["ct"], decrypt=True, associated=aad)
            assert tag.startswith(v["tag"]) != v["fails"]
            if not v["fails"]:
                assert plain == v["pt"]
                assert crypt(table, key, iv, plain, associated=aad) == (v["ct"], tag)


@pytest.mark.parametrize(
    "offsets",
    [
        pytest.param(lambda size: (0, size // 16 % LINE), id="two-alignments"),
        pytest.param(lambda size: range(LINE), id="every-alignment", marks=pytest.mark.long),
    ],
)
def test_every_length_agrees_with_another_implementation(name, tables, offsets):
    rng = random.Random(name)
    for size in range(0, LONGEST + 1, 16 if name.endswith("cbc") else 1):
        key, nonce, data = rng.randbytes(tables[0].key_size), rng.randbytes(16), rng.randbytes(size)
        associated = rng.randbytes(rng.randrange(LONGEST)) if name.endswith("gcm") else b""
        sealed, tag = reference(name, key, nonce, data, associated)
        for table in tables:
            for offset in offsets(size):
                where = {"associated": associated, "offset": offset}
                assert crypt(table, key, nonce, data, **where) == (sealed, tag)
                assert crypt(table, key, nonce, sealed, decrypt=True, **where) == (data, tag)


@pytest.mark.parametrize("size", [0, 16, 4096, 3 * 4096, (1 << 20) + 48])
def test_a_chunk_is_the_standard_cipher_with_its_address_as_nonce(name, tables, size):
    rng = random.Random(size)
    key, address, data = (
        rng.randbytes(tables[0].key_size),
        0xFEDC_BA98_7654_3000,
        rng.randbytes(size),
    )
    nonce = address.to_bytes(16, "little")
    if name.endswith("cbc"):
        nonce = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(nonce)
    sealed, tag = reference(name, key, nonce, data)
    for table in tables:
        assert table.seal_chunk(key, address, data) == (sealed, tag)
        assert table.unseal_chunk(key, address, sealed, tag) == data

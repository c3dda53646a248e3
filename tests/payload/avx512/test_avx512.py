"""The AVX-512 variants on Bochs's Tiger Lake, so that they are tested whatever the host's CPU."""

import itertools
import re
import zlib
from pathlib import Path

import pyaegis
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench import ciphers
from coldbench.defences.tresor import host, keys
from coldbench.emu.bochs import board
from coldbench.emu.bochs.machine import BochsMachine
from coldbench.emu.cache import cached, files_under
from coldbench.emu.machine import MIN_MEMORY
from coldbench.toolchain import native

pytestmark = pytest.mark.guest

SIZE, ADDRESS, FIRST = 3 * 512 + 80, 0xFEDC_BA98_7654_3000, 37
TEXT, KEY, IV = (bytes((n + i) % 251 for i in range(size)) for n, size in enumerate((SIZE, 64, 16)))
TRESOR_CASES = list(itertools.product(host.MODES, host.KEY_BITS))


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    here = Path(__file__).parent
    sources = [native.ROOT / name for name in ("firmware", "payload/crypto", "payload/tresor")]

    def recipe(build):
        build.run("make", "-f", here / "Makefile", f"O={build.out}/o", cwd=native.ROOT)

    inputs = [file for folder in (here, *sources) for file in files_under(folder)]
    image = cached("avx512-answers", inputs, recipe) / "o/answers.bin"
    config = board.configuration(image, tmp_path_factory.mktemp("avx512"), MIN_MEMORY)
    with BochsMachine(config, cpu="tigerlake") as machine:
        machine.expect("done\n", stage="computing")
        return machine.console.text


def numbers(line):
    return [int(word, 16) for word in line.split()]


def encrypt(key, mode, data):
    return Cipher(algorithms.AES(key), mode).encryptor().update(data)


def sealed(name):
    key, nonce = KEY[: 32 if "256" in name else 16], ADDRESS.to_bytes(16, "little")
    if name == "aegis-128x2":
        return bytes(pyaegis.Aegis128X2(tag_size=16).encrypt(key, nonce, TEXT))
    if name.endswith("gcm"):
        gcm = Cipher(algorithms.AES(key), modes.GCM(nonce[:12])).encryptor()
        return gcm.update(TEXT) + gcm.finalize() + gcm.tag
    mode = modes.CTR(nonce) if name.endswith("ctr") else modes.CBC(encrypt(key, modes.ECB(), nonce))
    return encrypt(key, mode, TEXT) + bytes(16)


@pytest.mark.parametrize("name", ciphers.NAMES)
def test_a_bulk_cipher_passes_its_self_test_and_agrees_with_another(printed, name):
    (line,) = re.findall(f"^{name} with vaes-512: (.*)", printed, re.MULTILINE)
    assert numbers(line) == [True, zlib.crc32(sealed(name)), True, zlib.crc32(TEXT)]


@pytest.mark.parametrize(("mode", "bits"), TRESOR_CASES)
def test_tresor_agrees_with_ordinary_aes(printed, ordinary_aes, mode, bits):
    """AES-128 has its key in the debug registers, and the others a wrapped one."""
    key = KEY if bits == 128 else keys.unwrap(KEY[:32], KEY)
    if mode == "xts":
        skipped = bytes(16 * FIRST)
        expected = ordinary_aes(mode, key[: bits // 4], IV, skipped + TEXT)[len(skipped) :]
    else:
        expected = ordinary_aes(mode, key[: bits // 8], IV, TEXT)
    line = re.findall("^tresor: (.*)", printed, re.MULTILINE)[TRESOR_CASES.index((mode, bits))]
    assert numbers(line) == [zlib.crc32(expected), zlib.crc32(TEXT)]

"""Bear's keys, as the emulator's side sees them."""

import struct
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from coldbench.defences.bear import layout
from coldbench.emu.arm.board import DRAM_BASE, KEY_SIZE
from coldbench.emu.arm.machine import ArmMachine
from coldbench.toolchain import elf

_VERSIONS_TRIED = 1000
# In a struct edu_key, BearSSL's bitsliced round keys follow one pointer.
_SCHEDULE_OFFSET, _SCHEDULE_SIZE = 4, 176


def memory_key(machine: ArmMachine) -> bytes:
    return machine.entropy[:KEY_SIZE]


def open_page(machine: ArmMachine, address: int) -> bytes | None:
    """Decrypt the whole page that is sealed at `address`, whatever its version."""
    slot = (address - DRAM_BASE - layout.SEALED_SLOTS) // layout.SEALED_SLOT
    sealed = machine.read(address, layout.SEALED_SLOT)
    cipher, tag_last = AESGCM(memory_key(machine)), sealed[-layout.PAGE :] + sealed[: -layout.PAGE]
    for version in range(_VERSIONS_TRIED):
        with suppress(InvalidTag):
            return cipher.decrypt(struct.pack("<III", slot, version, 0), tag_last, None)
    return None


def schedules(machine: ArmMachine) -> list[bytes]:
    """The round keys on the chip, whose bitsliced form no search for AES keys would know."""
    symbols = elf.symbols(machine.config.image)
    return [
        machine.read_chip(symbols[name].address + _SCHEDULE_OFFSET, _SCHEDULE_SIZE)
        for name in ("program_key", "memory_key")
    ]


def hash_key(key: bytes) -> bytes:
    """GCM's, with which anyone could forge a tag."""
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(bytes(KEY_SIZE))

"""Bear's keys, as the emulator's side sees them."""

import struct
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from coldbench.defences.bear import layout
from coldbench.emu.arm.board import DRAM_BASE, KEY_SIZE
from coldbench.emu.arm.machine import ArmMachine

_VERSIONS_TRIED = 1000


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

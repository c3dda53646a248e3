"""The parts of debian-13 that need no Debian: encrypting a root, and learning a volume's key."""

import os

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench.emu.guest import GuestFile
from coldbench.emu.guest.debian13.volume import make_root
from coldbench.emu.guest.volume import BLOCK, DATA_OFFSET, key_in_header, make_filesystem, tool
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

KEY, PASSWORD = bytes(range(64)), "open sesame"
ODD_NAME = 'a folder/-say "hello"'


@pytest.fixture
def root(tmp_path):
    (tmp_path / "tree/mnt/vault").mkdir(parents=True)
    (tmp_path / "tree/old").write_bytes(b"was there")
    make_filesystem(tmp_path / "tree", tmp_path / "root.img", spare=8 * MIB, journal=True)
    return tmp_path / "root.img"


@pytest.fixture
def volume(root, tmp_path):
    make_root(tmp_path / "volume.img", root, [GuestFile(ODD_NAME, b"a secret")], KEY, PASSWORD)
    return tmp_path / "volume.img"


def test_a_root_decrypts_to_a_sound_file_system_with_the_runs_files(volume, tmp_path):
    sealed = volume.read_bytes()[DATA_OFFSET:]
    assert b"a secret" not in sealed and b"was there" not in sealed
    with (plain := tmp_path / "plain.img").open("wb") as file:
        for at in range(0, len(sealed), BLOCK):
            cipher = Cipher(algorithms.AES(KEY), modes.XTS((at // 512).to_bytes(16, "little")))
            file.write(cipher.decryptor().update(sealed[at : at + BLOCK]))
    tool("e2fsck", "-fn", plain)
    tool("debugfs", "-R", "rdump /mnt /old .", plain, cwd=tmp_path)
    assert (tmp_path / "mnt/vault" / ODD_NAME).read_bytes() == b"a secret"
    assert (tmp_path / "old").read_bytes() == b"was there"


def test_a_name_cannot_add_a_command_for_debugfs(root, tmp_path):
    with pytest.raises(InputError, match="cannot name a file"):
        make_root(tmp_path / "v.img", root, [GuestFile("a\nrm old", b"")], KEY, PASSWORD)


def test_the_start_of_a_volume_and_its_password_give_its_key(volume):
    with volume.open("rb") as file:
        header = os.pread(file.fileno(), 32768 + 258048, 0)
    assert key_in_header(header, PASSWORD) == KEY
    with pytest.raises(BrokenError, match="No key available"):
        key_in_header(header, "another")

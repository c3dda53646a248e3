"""Disks that the host makes: ext4 file systems, and the LUKS2 volume around one."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from coldbench.emu.guest.spec import GuestFile
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

BLOCK = 4096
DATA_OFFSET = MIB
_LARGEST_HEADER = 256 * MIB  # cryptsetup refuses a file that is shorter than its header says.
_VOLUME_SPARE = 12 * MIB
TWEAK_UNIT = 512  # dm-crypt's plain64 counts these, whatever the sector size


def tool(
    name: str, *arguments: str | Path, stdin: bytes = b"", cwd: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Run one of the host's tools for disks."""
    # Debian keeps these tools off an ordinary user's PATH, though they need no privilege on a file.
    try:
        done = subprocess.run(
            [f"/sbin/{name}", *arguments], input=stdin, capture_output=True, cwd=cwd
        )
    except FileNotFoundError as error:
        raise BrokenError(f"{name} is missing; see `coldbench doctor`") from error
    if done.returncode:
        raise BrokenError(f"{name} failed: {done.stderr.decode(errors='replace').strip()}")
    return done


def make_filesystem(tree: Path, image: Path, spare: int = 0, journal: bool = False) -> None:
    """Write a folder as an ext4 image, with about `spare` bytes free."""
    sizes = [path.lstat().st_size for path in tree.rglob("*")]
    blocks = (sum(sizes) + spare) * 9 // 8 // BLOCK + 2 * len(sizes) + 256
    blocks += -blocks % (MIB // BLOCK)  # Guests share a snapshot only if their disks' sizes agree.
    features = "^resize_inode" if journal else "^has_journal,^resize_inode"
    tool(
        *("mke2fs", "-q", "-F", "-t", "ext4", "-b", str(BLOCK), "-m", "0", "-d", tree),
        *("-N", str(len(sizes) + 256), "-O", features),
        *("-E", "lazy_itable_init=0", image, str(blocks)),
    )


def encrypt_sectors(plaintext: bytes, key: bytes, sector: int = BLOCK, start: int = 0) -> bytes:
    """Encrypt as dm-crypt's aes-xts-plain64 does, `start` bytes into a volume."""
    aes = algorithms.AES(key)
    return b"".join(
        Cipher(aes, modes.XTS(((start + offset) // TWEAK_UNIT).to_bytes(16, "little")))
        .encryptor()
        .update(plaintext[offset : offset + sector])
        for offset in range(0, len(plaintext), sector)
    )


def lay_out(files: Iterable[GuestFile], tree: Path) -> None:
    """Write files into a new folder."""
    tree.mkdir()
    for file in files:
        path = tree.joinpath(*file.parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(file.mode, exist_ok=False)
        except (FileExistsError, NotADirectoryError) as error:
            raise InputError(f"{file.path} clashes with another file of the guest") from error
        path.write_bytes(file.read())


def make_plain_volume(
    path: Path, files: Iterable[GuestFile], key: bytes, offset: int = 0, *, journal: bool = False
) -> None:
    """Write an encrypted file system with these files and no header, `offset` bytes into `path`."""
    with tempfile.TemporaryDirectory(prefix="coldbench-") as scratch:
        tree, image = Path(scratch, "tree"), Path(scratch, "image")
        lay_out(files, tree)
        make_filesystem(tree, image, _VOLUME_SPARE, journal)
        with image.open("rb") as plaintext, path.open("wb") as volume:
            volume.seek(offset)
            while chunk := plaintext.read(MIB):
                volume.write(encrypt_sectors(chunk, key, start=volume.tell() - offset))


def make_luks_volume(
    path: Path, files: Iterable[GuestFile], key: bytes, password: str, *, journal: bool = False
) -> None:
    """Write a LUKS2 volume with these files."""
    make_plain_volume(path, files, key, DATA_OFFSET, journal=journal)
    add_luks_header(path, key, password)


def key_in_header(header: bytes, password: str) -> bytes:
    """The volume key that a password opens, from the start of a LUKS volume."""
    with tempfile.TemporaryDirectory(prefix="coldbench-") as scratch:
        with (copy := Path(scratch, "header")).open("wb") as file:
            file.write(header)
            file.truncate(_LARGEST_HEADER)
        key = Path(scratch, "key")
        options = ("--batch-mode", "--dump-volume-key", f"--volume-key-file={key}", "--key-file=-")
        tool("cryptsetup", "luksDump", *options, copy, stdin=password.encode())
        return key.read_bytes()


def add_luks_header(path: Path, key: bytes, password: str, *options: str) -> None:
    """Write the header. Its key derivation is the cheapest allowed: the password is random."""
    with tempfile.NamedTemporaryFile(prefix="coldbench-") as key_file:
        key_file.write(key)
        key_file.flush()
        tool(
            *("cryptsetup", "luksFormat", "--batch-mode", "--type=luks2", "--key-file=-"),
            *options,
            *("--cipher=aes-xts-plain64", f"--key-size={len(key) * 8}", f"--sector-size={BLOCK}"),
            *("--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--hash=sha256"),
            *(f"--offset={DATA_OFFSET // 512}", f"--volume-key-file={key_file.name}", path),
            stdin=password.encode(),
        )

"""Decrypt a volume whose key is known, and read files from it."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field

from coldbench.analysis.luks.disk import SECTOR, Region
from coldbench.analysis.luks.header import Header
from coldbench.errors import InputError
from coldbench.host import memory_file

MAX_READ = 2 << 30
"""The largest volume that files are read from; it is decrypted into memory."""


@dataclass(frozen=True)
class Volume:
    """`region` is where the data is."""

    region: Region
    header: Header = field(repr=False)
    key: bytes = field(repr=False)

    @property
    def size(self) -> int:
        """The bytes of plaintext."""
        there = self.region.size - self.header.offset
        size = there if self.header.size is None else min(self.header.size, there)
        return max(size - size % self.header.sector_size, 0)

    def sectors(self) -> Iterator[bytes]:
        """The plaintext, a sector at a time."""
        if not self.size:
            return
        header, decrypt = self.header, self.header.cipher.decryptor(self.key)
        with self.region.path.open("rb") as file:
            file.seek(self.region.start + header.offset)
            for offset in range(0, self.size, header.sector_size):
                # IVs count 512 bytes, whatever the size of a sector.
                number = (header.first_sector + offset // SECTOR) % (1 << 64)
                yield decrypt(number, file.read(header.sector_size))

    def read(self, name: str) -> bytes:
        """A file of the ext2, ext3 or ext4 file system on the volume."""
        if not self.size:
            raise InputError(
                f"the key is right, but {self.region} holds no data: it is a detached header or a "
                "backup of one. Name the data as the volume, and the header with --header"
            )
        if self.size > MAX_READ:
            raise InputError(f"files are read only from volumes of up to {MAX_READ >> 30} GiB")
        if not name.isprintable():
            raise InputError(f"cannot read {name!r}: its name has a control character")
        # The plaintext never touches the host's disk.
        with os.fdopen(memory_file("volume"), "wb") as plaintext:
            plaintext.writelines(self.sectors())
            plaintext.flush()

            def debugfs(request: str) -> bytes:
                quoted = '"/' + name.lstrip("/").replace('"', '""') + '"'
                done = subprocess.run(
                    ["/sbin/debugfs", "-R", f"{request} {quoted}", f"/dev/fd/{plaintext.fileno()}"],
                    capture_output=True,
                    pass_fds=[plaintext.fileno()],
                )
                # debugfs exits with 0 whatever happens, and always prints its version first.
                if complaints := done.stderr.decode(errors="replace").splitlines()[1:]:
                    raise InputError(
                        f"cannot read {name} in {self.region}: {complaints[0].strip()}"
                    )
                return done.stdout

            if b"Type: regular" not in debugfs("stat").partition(b"\n")[0]:
                raise InputError(f"{name} in {self.region} is not a regular file")
            return debugfs("cat")

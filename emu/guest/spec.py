"""What a guest is made of, and what is planted in it, as plain data."""

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TypeVar

from coldbench.emu.keyboard import Keymap
from coldbench.errors import InputError

DISK_KEY_BYTES = 64  # aes-xts-plain64 with two AES-256 keys, cryptsetup's default

_T = TypeVar("_T")


@dataclass(frozen=True)
class GuestFile:
    """A file for the guest: given bytes, or a copy of a host file."""

    path: str
    content: bytes | Path
    executable: bool = False

    def __post_init__(self) -> None:
        if not self.parts or ".." in self.parts or "\0" in self.path:
            raise InputError(f"{self.path!r} cannot name a file in the guest")

    @property
    def parts(self) -> tuple[str, ...]:
        """The path's components below the top folder."""
        return PurePosixPath(self.path.lstrip("/")).parts

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644

    def read(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        try:
            return self.content.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {self.content}: {error.strerror}") from error


@dataclass(frozen=True)
class Module:
    """An out-of-tree module, loaded at boot after the stock modules that it depends on."""

    path: Path
    parameters: str = ""


@dataclass(frozen=True)
class Kernel:
    """A bzImage, and a folder with its modules unless all that the guest needs is built in."""

    image: Path
    modules: Path | None = None
    symbols: Path | None = None
    """Its System.map, for a kernel that runs at its link address. `trace` then need not ask it."""


@dataclass(frozen=True)
class GuestSpec:
    """A guest. The default is Debian's kernel with the programs that hold the standard secrets."""

    kernel: Kernel | None = None
    kernel_args: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    """The kernel's own modules to load, each a name followed by any parameters."""
    extra_modules: tuple[Module, ...] = ()
    packages: tuple[str, ...] = ()
    """Debian packages, with their dependencies. The small system only unpacks them."""
    debs: tuple[Path, ...] = ()
    """Package files to install with their dependencies, on debian-13."""
    setup: tuple[str, ...] = ()
    """Shell commands that finish the build of debian-13. No kernel or service of its own runs."""
    files: tuple[GuestFile, ...] = ()
    """Files in the root. They travel on a disk in the clear, so they must hold no secret."""
    volume_files: tuple[GuestFile, ...] = ()
    """Files on the encrypted volume, by their path below its mount point."""
    iommu: bool | None = None
    """Whether Linux drives the machine's IOMMU. By default only debian-13 does."""
    keymap: Keymap = "us"
    journal: bool = False
    """Whether the volume's file system has a journal, and so survives a power cut."""
    plain_key: bytes | None = field(default=None, repr=False)
    """Makes the volume plain aes-xts-plain64 under this key, with no LUKS header."""

    def __add__(self, other: "GuestSpec") -> "GuestSpec":
        """A guest with all that either asks for."""
        return GuestSpec(
            kernel=_either("kernels", self.kernel, other.kernel, None),
            kernel_args=self.kernel_args + other.kernel_args,
            modules=self.modules + other.modules,
            extra_modules=self.extra_modules + other.extra_modules,
            packages=self.packages + other.packages,
            debs=self.debs + other.debs,
            setup=self.setup + other.setup,
            files=self.files + other.files,
            volume_files=self.volume_files + other.volume_files,
            iommu=self.iommu if other.iommu is None else self.iommu or other.iommu,
            journal=self.journal or other.journal,
            keymap=_either("keymaps", self.keymap, other.keymap, "us"),
            plain_key=_either("plain volumes", self.plain_key, other.plain_key, None),
        )


def _either(what: str, first: _T, second: _T, default: _T) -> _T:
    if default not in (first, second) and first != second:
        raise InputError(f"one guest cannot have two {what}: {first} and {second}")
    return second if first == default else first


@dataclass(frozen=True)
class Plant:
    """The values of the standard secrets."""

    disk_key: bytes = field(repr=False)
    password: str = field(repr=False)
    """The volume's passphrase. It is only ever typed."""
    app_data: bytes = field(repr=False)
    file_data: bytes = field(repr=False)
    private_key: bytes = field(repr=False)
    """An RSA key in unencrypted PEM."""

    def __post_init__(self) -> None:
        if len(self.disk_key) != DISK_KEY_BYTES:
            raise InputError(f"a disk key has {DISK_KEY_BYTES} bytes, not {len(self.disk_key)}")
        if not (self.password and self.app_data and self.file_data):
            raise InputError("a secret cannot be empty")

"""Debian's kernel, and the order in which a kernel's modules load."""

import gzip
import json
import lzma
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from coldbench.emu.cache import Build, cached
from coldbench.emu.debian import Packages, binary_packages
from coldbench.emu.guest.spec import GuestFile, Kernel
from coldbench.errors import InputError

SERIES = "linux-image-6.12-amd64"

_OPTIONAL = ("aesni_intel",)  # without it, dm-crypt uses the portable AES
_HEADER_MAGIC = 0x202  # Linux, Documentation/arch/x86/boot.rst


@dataclass(frozen=True)
class StockKernel:
    """The current point release of the series, with its headers."""

    release: str
    packages: Packages

    @property
    def kernel(self) -> Kernel:
        root = self.packages.root
        return Kernel(root / f"boot/vmlinuz-{self.release}", root / "lib/modules" / self.release)

    @property
    def version(self) -> str:
        return self.packages.versions[f"linux-image-{self.release}"]


@cache
def stock_kernel() -> StockKernel:
    """Fetch Debian's kernel into the cache; nothing is installed on the host."""
    # The series is an empty package whose documentation links to the point release's.
    link = binary_packages([SERIES]).root / "usr/share/doc" / SERIES
    release = link.readlink().name.removeprefix("linux-image-")
    abi = release.removesuffix("-amd64")
    names = [f"image-{release}", f"headers-{release}", f"headers-{abi}-common", f"kbuild-{abi}"]
    return StockKernel(release, binary_packages([f"linux-{name}" for name in names]))


def packaged_kernel(package: str) -> tuple[Kernel, str]:
    """The kernel in a package of Debian's, such as an old point release, and its version."""
    unpacked = binary_packages([package])
    if not (image := next(unpacked.root.glob("boot/vmlinuz-*"), None)):
        raise InputError(f"{package} holds no kernel; name the package of one release")
    modules = unpacked.root / "lib/modules" / image.name.removeprefix("vmlinuz-")
    return Kernel(image, modules), unpacked.versions[package]


def module_name(path: str | Path) -> str:
    """The name that the kernel knows a module by."""
    return Path(path).name.partition(".ko")[0].replace("-", "_")


def read_image(path: Path) -> bytes:
    """The bytes of a bzImage. QEMU would boot an ELF kernel too, but in a way that breaks S3."""
    image = GuestFile("bzImage", path).read()
    if not image.startswith(b"HdrS", _HEADER_MAGIC):
        raise InputError(f"{path} is not a bzImage")
    return image


def read_module(path: Path) -> bytes:
    module = GuestFile("module", path).read()
    if b"vermagic=" not in module:
        raise InputError(f"{path} is not a kernel module")
    return module


def dependencies(module: bytes) -> list[str]:
    """The modules whose symbols this one uses, from its .modinfo section."""
    found = re.search(rb"\0depends=([\w,-]*)\0", module)
    return [module_name(name) for name in found[1].decode().split(",") if name] if found else []


def _decompress(path: Path) -> bytes:
    match path.suffix:
        case ".xz":
            return lzma.decompress(path.read_bytes())
        case ".gz":
            return gzip.decompress(path.read_bytes())
        case ".zst":
            return subprocess.check_output(["zstd", "-dc", "--", path])
    return path.read_bytes()


def _in_load_order(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    files = {module_name(path): path for path in folder.rglob("*.ko*")}
    built_in = {
        module_name(line)
        for listing in folder.rglob("modules.builtin")
        for line in listing.read_text().splitlines()
    }
    ordered: dict[str, bytes] = {}

    def visit(name: str) -> None:
        if name in ordered or name in built_in:
            return
        if name not in files:
            hint = "".join(f"; did you mean {n}?" for n in get_close_matches(name, files, n=1))
            raise InputError(f"the guest's kernel has no module {name}{hint}")
        module = _decompress(files[name])
        for needed in dependencies(module):
            visit(needed)
        ordered[name] = module

    for name in names:
        if name in files or name not in _OPTIONAL:
            visit(name)
    return ordered


def load_order(kernel: Kernel, names: Iterable[str]) -> dict[str, bytes]:
    """The named modules, decompressed, each after those it needs; built-in ones are left out."""
    folder, wanted = kernel.modules, [module_name(name) for name in names]
    if folder is None:
        return {}
    if kernel != stock_kernel().kernel:
        return _in_load_order(folder, wanted)

    def recipe(build: Build) -> None:
        modules = _in_load_order(folder, wanted)
        for name, module in modules.items():
            (build.out / name).write_bytes(module)
        (build.out / "order.json").write_text(json.dumps(list(modules)))

    out = cached("stock-modules", [Path(__file__), stock_kernel().version, *wanted], recipe)
    return {n: (out / n).read_bytes() for n in json.loads((out / "order.json").read_text())}

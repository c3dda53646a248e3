"""The guest's root: a cached read-only disk of Debian's programs and ours."""

import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from coldbench.emu.cache import Build, cached
from coldbench.emu.debian import Packages, binary_packages
from coldbench.emu.guest.volume import make_filesystem

BASE_PACKAGES = ("busybox-static", "console-data", "cryptsetup-bin", "kbd", "openssl")

_PROGRAMS = Path(__file__).with_name("programs")
# Without vector registers, our programs leave no piece of a secret in their saved state.
_CFLAGS = ("-static", "-O2", "-s", "-mgeneral-regs-only", "-Wall", "-Wextra")
_SKELETON = ("root", "run", "tmp", "mnt", "var/log", "usr/local/bin")
_ACCOUNTS = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
}


@dataclass(frozen=True)
class Root:
    disk: Path
    packages: Packages


def programs() -> Path:
    """A folder with our own programs for the guest."""

    def recipe(build: Build) -> None:
        for source in _PROGRAMS.glob("*.c"):
            build.run("gcc", *_CFLAGS, "-D_GNU_SOURCE", source, "-o", build.out / source.stem)

    return cached("guest-programs", [_PROGRAMS, *_CFLAGS], recipe)


def root_disk(packages: Iterable[str] = ()) -> Root:
    """The root with these packages beside the usual ones. Only what is used of it reaches RAM."""
    unpacked = binary_packages(sorted({*BASE_PACKAGES, *packages}), with_depends=True)
    ours = programs()

    def recipe(build: Build) -> None:
        tree = build.work / "tree"
        manuals = shutil.ignore_patterns("doc", "man", "locale")
        shutil.copytree(
            unpacked.root,
            tree,
            symlinks=True,
            ignore=lambda folder, names: (
                manuals(folder, names) if folder.endswith("/share") else ()
            ),
        )
        for folder in _SKELETON:
            (tree / folder).mkdir(parents=True, exist_ok=True)
        (tree / "tmp").chmod(0o1777)
        for name, text in _ACCOUNTS.items():
            (tree / name).write_text(text)
        shutil.copytree(ours, tree / "usr/local/bin", dirs_exist_ok=True)
        for applet in subprocess.check_output([tree / "bin/busybox", "--list"], text=True).split():
            link = tree / "bin" / applet
            if not (link.is_symlink() or link.exists()):
                link.symlink_to("busybox")
        make_filesystem(tree, build.out / "root.img")

    inputs: list[Path | str] = [Path(__file__), ours.name, *unpacked.sha256.values()]
    return Root(cached("guest-root", inputs, recipe) / "root.img", unpacked)

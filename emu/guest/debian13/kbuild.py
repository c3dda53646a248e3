"""The compiler and the headers that belong to Debian 13's kernel, which the host's do not fit."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from coldbench.emu.cache import Build, cached
from coldbench.emu.debian import download
from coldbench.emu.guest.debian13 import sandbox
from coldbench.emu.guest.debian13.base import SUITE, base

# What the kernel's makefiles call, beside what the headers' package depends on.
_PROGRAMS = ("bash", "coreutils", "dash", "diffutils", "findutils", "grep", "make", "mawk", "sed")


def toolchain() -> Path:
    """A folder with a `usr`, in which the packages are only unpacked."""
    wanted = [f"linux-headers-{base().release}", *_PROGRAMS]

    def recipe(build: Build) -> None:
        for deb in download(build, SUITE, wanted, build.work / "debs"):
            if not deb.name.startswith("linux-image-"):
                build.run("dpkg-deb", "--extract", deb, build.out)
        (build.out / "usr/bin/awk").symlink_to("mawk")

    return cached("debian-13-toolchain", wanted, recipe)


def make(build: Build, words: Sequence[str]) -> None:
    """Run `make` on the kernel's makefile. It sees only the toolchain and `build.work`."""
    headers = f"/usr/src/linux-headers-{base().release}"
    sandbox.run_on(build, toolchain() / "usr", shlex.join([*words, "-C", headers]))

"""Debian source packages with our patch series on top."""

from collections.abc import Callable, Iterable
from pathlib import Path

from coldbench.emu.cache import Build
from coldbench.emu.debian import unpack_source
from coldbench.emu.tested import Choose, cached_version

SUITE = "trixie"


def version_in(folder: Path) -> str:
    """The version of the package that `cached_patched` built this folder from."""
    return (folder / "version").read_text()


def cached_patched(
    package: str, inputs: Iterable[Path | str], patches: Path, recipe: Callable[[Build, Path], None]
) -> Path:
    """Like `cached`, for a recipe that also takes the folder of the package's patched source."""

    def patch_and_build(choose: Choose, build: Build) -> None:
        source = build.work / package
        (build.out / "version").write_text(unpack_source(build, package, SUITE, source, choose))
        for patch in sorted(patches.glob("*.patch")):
            build.run("patch", "--strip=1", "--batch", "--input", patch, cwd=source)
        recipe(build, source)

    return cached_version(package, inputs, package, patch_and_build, version_in)

"""Out-of-tree modules, built against the headers of Debian's kernel."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from coldbench.emu.cache import MAKE, Build, cached, files_under
from coldbench.emu.guest.debian13 import kbuild as debian13
from coldbench.emu.guest.kernel import module_name, stock_kernel
from coldbench.errors import BrokenError, InputError

_COMPILED = (".c", ".S")
# Names go into a makefile, where anything else could be a command.
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_NAMED = re.compile(rb'(?:include|incbin)\s*\\?"([^"\\\0]+)')
_MISSING = re.compile(r"fatal error: (.*): No such file|Error: file not found: (.*)")
_REFUSED = re.compile(r"^fence: refused (.*)", re.MULTILINE)
_FENCE = Path(__file__).with_name("fence.c")


def build_module(
    sources: Path | Sequence[Path],
    *,
    name: str | None = None,
    includes: Mapping[str, Path] | None = None,
    cflags: Sequence[str] = (),
    system: str = "small",
) -> Path:
    """Build one module into the cache and return its .ko file; its source lines are in a .debug.

    `sources` are .c, .S and .h files, or folders of them; no makefile of theirs is run. The module
    is named after the first. `includes` maps a path as `#include` or `.incbin` spells it to a file.
    The compiler can read no other file but the headers of the kernel that `system` boots.
    """
    given = [sources] if isinstance(sources, Path) else list(sources)
    module = name or module_name(given[0].stem)
    files = source_files(given)
    # A C file that another only includes is no object of its own.
    listed = {path for source in given for path in files_under(source)}
    compiled = [file for file, path in files.items() if path in listed and path.suffix in _COMPILED]
    objects = [Path(file).stem for file in compiled if "/" not in file]
    if not objects:
        raise InputError(f"{given[0]} holds no C or assembly source")
    for word in (module, *objects):
        if not _PLAIN_NAME.fullmatch(word):
            raise InputError(f"{word!r}: a module's names take only letters, digits, _, . and -")
    layout = {f"source/{file}": path for file, path in files.items()} | dict(includes or {})
    kbuild = (
        f"obj-m := {module}.o\n"
        f"{module}-y := {' '.join(f'source/{stem}.o' for stem in objects)}\n"
        f"ccflags-y := -I$(src) -Wa,-I$(src) -wrapper $(src)/fenced {' '.join(cflags)}\n"
        "asflags-y := $(ccflags-y)\n"
    )
    debug, small = f"{module}.debug", system == "small"

    def recipe(build: Build) -> None:
        for file, path in layout.items():
            (build.work / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, build.work / file)
        (build.work / "Kbuild").write_text(kbuild)
        words = [*MAKE, f"M={build.work}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"]
        try:
            (_make_on_host if small else _make_in_sandbox)(build, words)
        except BrokenError:
            _explain(given[0], build.log.read_text(errors="replace"))
            raise
        build.run("strip", "--strip-debug", "-o", build.out / f"{module}.ko", f"{module}.ko")
        build.run("objcopy", "--only-keep-debug", f"{module}.ko", build.out / debug)

    kernel = stock_kernel().version if small else debian13.toolchain().name
    inputs: list[Path | str] = [kernel, _FENCE, kbuild, debug, *layout, *layout.values()]
    return cached(f"module-{module}", inputs, recipe) / f"{module}.ko"


def _make_on_host(build: Build, words: Sequence[str]) -> None:
    stock = stock_kernel()
    headers = stock.packages.root / "usr/src" / f"linux-headers-{stock.release}"
    # The headers' own Makefile only includes the common one, by its installed path.
    common = headers.with_name(headers.name.removesuffix("amd64") + "common")
    (build.work / "fenced").symlink_to(_fence())
    allowed = (build.work.resolve(), stock.packages.root.resolve(), "/dev/null", "/dev/urandom")
    build.run(
        *words,
        *("-C", headers, "-f", common / "Makefile", "CC=gcc"),
        env={"FENCE": "".join(f"{each}\n" for each in allowed), "TMPDIR": str(build.work)},
    )


def _make_in_sandbox(build: Build, words: Sequence[str]) -> None:
    (build.work / "fenced").symlink_to("/usr/bin/env")  # The sandbox is the fence.
    debian13.make(build, words)


def _fence() -> Path:
    """A program that runs its arguments under fence.c."""

    def recipe(build: Build) -> None:
        options = ("-O2", "-U_FORTIFY_SOURCE", "-Wall", "-Wextra", "-shared", "-fPIC")
        build.run("gcc", *options, "-o", build.out / "fence.so", _FENCE)
        script = build.out / "fenced"
        script.write_text(
            '#!/bin/sh\nhere=$(dirname "$(readlink "$0")")\nLD_PRELOAD=$here/fence.so exec "$@"\n'
        )
        script.chmod(0o755)

    return cached("fence", [_FENCE], recipe) / "fenced"


def _explain(source: Path, log: str) -> None:
    """Raise InputError if a build failed over a file that is not among its sources."""
    if found := _REFUSED.search(log) or _MISSING.search(log):
        raise InputError(
            f"{source} includes {found[found.lastindex or 0]}, which is neither among its sources "
            "nor a header of the kernel; put that file beside or below it, and name it from there"
        )


def source_files(given: Sequence[Path]) -> dict[str, Path]:
    """The files that a build reads, by their paths in it: sources, and what they name nearby."""
    files: dict[str, Path] = {}
    for source in given:
        if not source.exists():
            raise InputError(f"{source} does not exist")
        top = source if source.is_dir() else source.parent
        # A build by hand leaves a generated NAME.mod.c beside the sources.
        found = [path for path in files_under(source) if not path.name.endswith(".mod.c")]
        found = [path for path in found if path.suffix in (*_COMPILED, ".h")]
        for path in found:  # It grows.
            files[str(path.relative_to(top))] = path
            for name in _NAMED.findall(path.read_bytes()):
                named = Path(os.path.normpath(path.parent / os.fsdecode(name)))
                if named.is_relative_to(top) and named not in found and named.is_file():
                    found.append(named)
    return files

"""Builds of our C and assembly, as shipped or with a mutant's edits, in the cache."""

import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coldbench.emu.cache import MAKE, Build, cached, entry, files_under, is_whole
from coldbench.emu.debian import GUEST_SUITE, unpack_source
from coldbench.errors import BrokenError, InputError

ROOT = Path(__file__).parents[1]
"""Holds firmware/, payload/ and attacks/, in a checkout and in an installed package alike."""

_SHARED_RULES = "firmware/firmware.mk"
_ARM = "firmware/arm"  # Only for builds that name it: to the others, "firmware" is x86.
_NOT_COMPILED = (".py", ".md", ".toml")


@dataclass(frozen=True)
class Edit:
    """Replaces text that stands exactly once in a source file, named relative to ROOT."""

    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Mutant:
    """A deliberately broken build, which shows that a check can fail."""

    name: str
    description: str
    edits: tuple[Edit, ...]


def mutants(folder: str, files: str = "mutants.toml") -> dict[str, Mutant]:
    """The mutants of every mutants.toml under a folder.

    Each is a table with a `description` and `edits`, a list of `file`, `old` and `new`.
    """
    return {
        name: Mutant(name, table["description"], tuple(Edit(**edit) for edit in table["edits"]))
        for path in sorted((ROOT / folder).rglob(files))
        for name, table in tomllib.loads(path.read_text()).items()
    }


def mutant(folder: str, name: str | None) -> Mutant | None:
    """One of `mutants(folder)` or of a proof-mutants.toml, or several, as "first+second".

    No name gives None, which builds what is shipped.
    """
    if name is None:
        return None
    known = mutants(folder, "*mutants.toml")
    if not known.keys() >= set(name.split("+")):
        raise InputError(f"there is no mutant {name!r}; choose from {', '.join(known)}")
    parts = [known[part] for part in name.split("+")]
    edits = tuple(edit for part in parts for edit in part.edits)
    return Mutant(name, " ".join(part.description for part in parts), edits)


def flaw(folder: str, name: str) -> str:
    """What a mutant does wrong, in words."""
    found = mutant(folder, name)
    assert found
    return found.description


def _make_command(build: Build, makefile: str) -> list[str]:
    return [*MAKE, "-f", makefile, f"O={build.out}"]


def _copy(files: Sequence[Path], build: Build) -> None:
    for file in files:
        copy = build.work / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def bearssl() -> Path:
    """BearSSL from Debian's source, built freestanding: inc/, libbearssl.a and VERSION."""
    rules = [ROOT / _SHARED_RULES, ROOT / "payload/bearssl.mk"]

    def recipe(build: Build) -> None:
        version = unpack_source(build, "bearssl", GUEST_SUITE, build.work / "bearssl")
        _copy(rules, build)
        build.run(*_make_command(build, "payload/bearssl.mk"))
        shutil.copytree(build.work / "bearssl/inc", build.out / "inc")
        shutil.rmtree(build.out / "bearssl")
        (build.out / "VERSION").write_text(version)

    return cached("bearssl", rules, recipe)


def _apply(change: Mutant, tree: Path) -> None:
    for edit in change.edits:
        file = tree / edit.file
        text = file.read_text()
        if text.count(edit.old) != 1:
            raise BrokenError(f"mutant {change.name} no longer fits {edit.file}")
        file.write_text(text.replace(edit.old, edit.new))


def _reuse_objects(shipped: Path, change: Mutant, build: Build) -> None:
    """Copy the objects whose sources neither are edited nor name, at any remove, what is."""
    stale = {Path(edit.file) for edit in change.edits}
    if not is_whole(shipped) or any(file.suffix in (".mk", "") for file in stale):
        return
    texts = {file.relative_to(build.work): file.read_bytes() for file in files_under(build.work)}
    while more := {
        file
        for file, text in texts.items()
        if file not in stale and any(f'{other.name}"'.encode() in text for other in stale)
    }:
        stale |= more
    for source in texts.keys() - stale:
        made = source.with_suffix(".o")
        if source.suffix in (".c", ".S") and (shipped / made).is_file():
            (build.out / made).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(shipped / made, build.out / made)


def edited(folder: str, change: Mutant) -> Path:
    """A copy of a source folder with a mutant's edits, for builds that `make` does not run."""
    files = files_under(ROOT / folder)

    def recipe(build: Build) -> None:
        _copy(files, build)
        _apply(change, build.work)
        shutil.copytree(build.work / folder, build.out, dirs_exist_ok=True)

    return cached(f"sources-{change.name}", [*files, repr(change.edits)], recipe)


def make(
    name: str,
    makefile: str,
    sources: Sequence[str],
    *,
    arguments: Sequence[str] = (),
    change: Mutant | None = None,
    with_bearssl: bool = False,
) -> Path:
    """Run a makefile and return the cached folder that it filled.

    `sources` names every file or folder that the build reads; all paths are relative to ROOT,
    and make runs at the top of a copy of them. It gets the output folder as $(O) and, if asked
    for, BearSSL's as $(BEARSSL).
    """
    found = {file for s in (_SHARED_RULES, makefile, *sources) for file in files_under(ROOT / s)}
    if _ARM not in sources:
        found -= set(files_under(ROOT / _ARM))
    files = sorted(file for file in found if file.suffix not in _NOT_COMPILED)
    words = [*arguments, *([f"BEARSSL={bearssl()}"] if with_bearssl else [])]
    inputs: list[Path | str] = [makefile, *files, *words]

    def recipe(build: Build) -> None:
        _copy(files, build)
        if change:
            _apply(change, build.work)
            _reuse_objects(entry(name, [*inputs, repr(())]), change, build)
        build.run(*_make_command(build, makefile), *words)

    edits = repr(change.edits if change else ())
    return cached(f"{name}-{change.name}" if change else name, [*inputs, edits], recipe)

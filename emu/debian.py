"""Debian's binary and source packages, through an apt state of our own.

Nothing here needs root or changes the host.
"""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cmp_to_key, partial
from pathlib import Path

from coldbench.emu.apt_sources import MIRROR, SECURITY_MIRROR, sources_list
from coldbench.emu.cache import Build, cache_root, cached, entry, is_whole, locked, sha256
from coldbench.emu.tested import TESTED, Choose, cached_version
from coldbench.errors import BrokenError, InputError

GUEST_SUITE = "bookworm"

_ENTRY = "debian-packages"
_NO_SUCH_PACKAGE = re.compile(r"^E: (?:Unable to locate package |Package ')([^\s']+)", re.M)


@dataclass(frozen=True)
class Packages:
    """Binary packages, unpacked over one another under `root`."""

    root: Path
    versions: dict[str, str]
    sha256: dict[str, str]


@contextmanager
def _apt(build: Build, kind: str, suite: str) -> Iterator[list[str]]:
    """Yield an apt-get command for one suite, with fresh lists and nothing installed."""
    state = cache_root() / "apt" / f"{suite}-{kind}"
    with locked(state / "lock"):
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        for emptied in (file for file in state.glob("lists/*_*") if not file.stat().st_size):
            emptied.unlink()  # apt would take it for up to date.
        (state / "empty").mkdir(exist_ok=True)
        (state / "status").touch()
        (state / "sources.list").write_text(sources_list(kind, suite))
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::Etc::PreferencesParts": state / "empty",
            "Dir::State": state,
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::pkgcache": state / "pkgcache.bin",
            "Dir::Cache::Archives": build.work / "debs",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "",
        }
        # The host's hooks act on the host's own state, so they must not run for ours.
        hooks = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke-Success")
        (state / "apt.conf").write_text(
            "".join(f'{key} "{value}";\n' for key, value in settings.items())
            + "".join(f"#clear {hook};\n" for hook in (*hooks, "APT::Update::Post-Invoke"))
        )
        apt = ["apt-get", "-q", "-y", "-c", str(state / "apt.conf")]
        try:
            build.run(*apt, "update", "--error-on=any")
        except BrokenError as error:
            hint = f"{MIRROR} and {SECURITY_MIRROR} choose other Debian mirrors"
            raise BrokenError(f"{error}\n{hint}") from None
        yield apt


@contextmanager
def _naming_the_missing(suite: str) -> Iterator[None]:
    try:
        yield
    except BrokenError as error:
        if missing := _NO_SUCH_PACKAGE.search(str(error)):
            raise InputError(
                f"Debian {suite} has no package {missing[1]}, or the mirror no longer serves it"
            ) from error
        raise


def _field(deb: Path, name: str) -> str:
    return subprocess.check_output(["dpkg-deb", "--field", deb, name], text=True).strip()


def _pick(apt: list[str], name: str, choose: Choose) -> str:
    """NAME=VERSION, for one of the versions that the command `apt` can fetch."""
    question = ["apt-cache", *apt[apt.index("-c") :], "madison", name]
    listing = subprocess.check_output(question, text=True, stderr=subprocess.DEVNULL)
    versions = [line.split("|")[1].strip() for line in listing.splitlines()]
    # Records leave out the epoch, as Debian's file names do.
    served = {version.rpartition(":")[2]: version for version in versions}
    return f"{name}={served[choose(sorted(served, key=cmp_to_key(_newer_first)))]}"


def _newer_first(one: str, other: str) -> int:
    return 1 if subprocess.call(["dpkg", "--compare-versions", one, "gt", other]) else -1


def _downloads(build: Build) -> Path:
    (build.work / "debs/partial").mkdir(parents=True)
    return build.work / "debs"


def _extract(build: Build) -> None:
    versions, hashes = {}, {}
    for deb in sorted(build.work.glob("debs/*.deb")):
        build.run("dpkg-deb", "--extract", deb, build.out / "root")
        package = _field(deb, "Package")
        versions[package] = _field(deb, "Version")
        hashes[package] = sha256(deb)
    (build.out / "packages.json").write_text(json.dumps([versions, hashes]))


def _read(folder: Path) -> Packages:
    return Packages(folder / "root", *json.loads((folder / "packages.json").read_text()))


def _fetch_one(name: str, choose: Choose, build: Build) -> None:
    debs = _downloads(build)
    with _apt(build, "deb", GUEST_SUITE) as apt:
        build.run(*apt, "download", _pick(apt, name, choose), cwd=debs)
    _extract(build)


def _inputs(names: Sequence[str], with_depends: bool) -> list[str]:
    return [GUEST_SUITE, str(with_depends), *sorted(names)]


def _tested_package(name: str) -> Path:
    recipe = partial(_fetch_one, name)
    return cached_version(
        _ENTRY, _inputs([name], False), name, recipe, lambda folder: _read(folder).versions[name]
    )


def cached_package_version(name: str) -> str | None:
    """The version of a binary package that is in the cache by itself. Nothing is fetched."""
    folder = entry(_ENTRY, _inputs([name], False))
    return _read(folder).versions[name] if is_whole(folder) else None


def binary_packages(names: Sequence[str], *, with_depends: bool = False) -> Packages:
    """Unpack binary packages of the guest's suite into the cache; no package script runs."""
    if len(names) == 1 and names[0] in TESTED and not with_depends:
        return _read(_tested_package(names[0]))

    def recipe(build: Build) -> None:
        debs = _downloads(build)
        with _apt(build, "deb", GUEST_SUITE) as apt, _naming_the_missing(GUEST_SUITE):
            action = ["install", "--download-only"] if with_depends else ["download"]
            build.run(*apt, *action, "--", *names, cwd=debs)
        _extract(build)

    return _read(cached(_ENTRY, _inputs(names, with_depends), recipe))


def download(
    build: Build, suite: str, wanted: Sequence[str | Path], into: Path, status: Path | None = None
) -> list[Path]:
    """Fetch into a new folder what it takes to install `wanted`: names, and .deb files.

    `status` is dpkg's list of what is installed already.
    """
    (into / "partial").mkdir(parents=True)
    with _apt(build, "deb", suite) as apt, _naming_the_missing(suite):
        options = ["-o", f"Dir::Cache::Archives={into}", "-o", "Dir::Cache::pkgcache="]
        options += ["-o", f"Dir::State::Status={status}"] if status else []
        build.run(*apt, *options, "install", "--download-only", "--allow-downgrades", "--", *wanted)
    return sorted(into.glob("*.deb"))


def package_versions(status: Path) -> dict[str, str]:
    """The version of each package in a status file of dpkg's."""
    text = status.read_text(errors="replace")
    return dict(re.findall(r"^Package: (\S+)\n(?:.+\n)*?Version: (\S+)$", text, re.MULTILINE))


def unpack_source(
    build: Build, name: str, suite: str, into: Path, choose: Choose | None = None
) -> str:
    """Unpack a source package, Debian's patches applied, into a new folder; give its version.

    That is the newest, unless `choose` picks another.
    """
    downloads = build.work / f"{name}-download"
    downloads.mkdir()
    with _apt(build, "deb-src", suite) as apt:
        wanted = _pick(apt, name, choose) if choose else name
        build.run(*apt, "source", "--download-only", "--only-source", wanted, cwd=downloads)
    (description,) = downloads.glob("*.dsc")
    build.run("dpkg-source", "--no-copy", "--extract", description, into)
    return description.stem.partition("_")[2]

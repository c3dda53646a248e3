"""The versions and hashes of the harness, and of what users and plug-ins add to a run."""

import functools
import platform
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from coldbench.attacks.base import ATTACKS
from coldbench.config.registry import package_of
from coldbench.defences.base import DEFENCES
from coldbench.defences.lookup import find_defences, is_file
from coldbench.emu.cache import digest
from coldbench.scenario import Scenario
from coldbench.toolchain.native import ROOT

PLUG_IN = "plug-in "

_NOT_SOURCES = (".md", ".txt", ".so", ".pyc", ".ipynb", ".html", ".css", ".js")


def harness_versions() -> dict[str, str]:
    return {
        "coldbench": version("coldbench"),
        "coldbench sources": _sources(),
        "python": platform.python_version(),
    }


def input_versions(scenario: Scenario) -> dict[str, str]:
    """The hash of each defence file with the files that it names, and of each plug-in."""
    drivers = find_defences(scenario.defence)
    by_name: dict[str, list[Path]] = {}  # Two parts of a stack can have files of one name.
    for driver in drivers.values():
        if driver.files:
            by_name.setdefault(driver.files[0].name, []).extend(driver.files)
    found = {f"defence {name}": f"sha256:{digest(files)}" for name, files in by_name.items()}
    named = [DEFENCES.entry(name) for name in drivers if not is_file(name)]
    for entry in (*named, ATTACKS.entry(scenario.attack)):
        if entry.dist and (package := package_of(entry)) != "coldbench":
            code = _code_of(entry.module.partition(".")[0])
            found[PLUG_IN + package] = f"{entry.dist.version}, sha256:{code}"
    return found


def source_files() -> list[Path]:
    """Every file of ours that can change what a run shows."""
    # In a checkout the top folders are links, which a recursive pattern does not follow.
    found = {file for top in ROOT.iterdir() for file in (top, *top.glob("**/*"))}
    return sorted(file for file in found if file.is_file() and file.suffix not in _NOT_SOURCES)


@functools.cache
def _sources() -> str:
    return f"sha256:{digest(source_files())}"


@functools.cache
def _code_of(module: str) -> str:
    """Hashed once, as it is imported once."""
    spec = find_spec(module)
    assert spec
    return digest(map(Path, spec.submodule_search_locations or [str(spec.origin)]))

"""Getting a machine ready: what it lacks, and building what a first run needs."""

import math
import os
import platform
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import distributions, requires
from pathlib import Path

from coldbench.defences.base import DEFENCES
from coldbench.emu import cache, patching, upkeep
from coldbench.emu.debian import cached_package_version
from coldbench.emu.guest import build_guest
from coldbench.emu.guest.kernel import SERIES
from coldbench.emu.qemu import build as qemu
from coldbench.emu.seabios import build as seabios
from coldbench.emu.tested import TESTED
from coldbench.errors import BrokenError
from coldbench.progress import stage

_PACKAGE_LIST = Path(__file__).parents[1] / "emu/host-packages.txt"
_BUILD_SPACE = 3 << 30
EXTRAS = {
    "report": "`report` and `papers`, and so `make demo`",
    "notebooks": "`notebooks`",
    "prove": "`prove`",
    "volatility": "`owners`, and the holders that `trace` and `run` name",
    "cluster": "`matrix --scheduler`",
}
"""The commands that need each extra."""


@dataclass(frozen=True)
class Need:
    """One thing that runs depend on."""

    name: str
    met: bool
    remedy: str
    optional: bool = False
    """Runs work without it."""


def _missing_packages() -> list[str]:
    lines = _PACKAGE_LIST.read_text().splitlines()
    wanted = [line for line in lines if line and not line.startswith("#")]
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *wanted]
    states = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return [name for name in wanted if f"{name} installed" not in states]


def _host_needs() -> list[Need]:
    debian = platform.machine() == "x86_64" and shutil.which("dpkg-query") is not None
    host = Need(
        "an x86-64 host with apt",
        debian,
        "use Debian 12, Ubuntu 24.04 or later; `scan` and `watch` need no apt",
    )
    if not debian:
        return [host]
    missing = _missing_packages()
    root = cache.cache_root()
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    roomy = _is_built() or shutil.disk_usage(existing).free >= _BUILD_SPACE
    unfit = cache.unfit_path()
    return [
        host,
        Need("Debian packages", not missing, f"as root: apt-get install {' '.join(missing)}"),
        Need(
            f"a cache at {root}",
            os.access(existing, os.W_OK) and roomy and not unfit,
            unfit or f"set COLDBENCH_CACHE to a writable folder with {_BUILD_SPACE >> 30} GiB free",
        ),
    ]


def _is_built() -> bool:
    return cache.is_whole(cache.entry("qemu", qemu.INPUTS))


def _whole_cache() -> Need:
    faults = "; ".join(f"in {name}, {fault}" for name, fault in upkeep.damaged().items())
    remedy = f"{faults}; run `coldbench setup`" if faults else "run `coldbench setup`"
    return Need("whole files in the cache", not faults, remedy)


def _tested_versions() -> list[Need]:
    """One need for each of QEMU, SeaBIOS and Linux that is in the cache."""
    built = {SERIES: cached_package_version(SERIES)}
    for package, inputs in (("qemu", qemu.INPUTS), ("seabios", seabios.INPUTS)):
        folder = cache.entry(package, inputs)
        built[package] = patching.version_in(folder) if cache.is_whole(folder) else None
    return [
        Need(
            f"the tested {TESTED[package].part}, {TESTED[package].version}",
            version == TESTED[package].version,
            f"the cache has {version}; `coldbench cache --prune --days 0` and `coldbench setup` "
            "fetch the tested one if it is served",
            optional=True,
        )
        for package, version in built.items()
        if version
    ]


def _extras() -> list[Need]:
    wanted = re.findall(
        r"^([\w.-]+).*extra == .(\w+)", "\n".join(requires("coldbench") or ()), re.MULTILINE
    )
    lacking = {extra for package, extra in wanted if not any(distributions(name=package))}
    return [
        Need(
            f"the extra `{extra}`, for {commands}",
            extra not in lacking,
            f"pip install 'coldbench[{extra}]'",
            optional=True,
        )
        for extra, commands in EXTRAS.items()
    ]


def doctor() -> list[Need]:
    """Check what a run needs, and what only some commands need. Nothing is built or changed."""
    emulator = Need("the instrumented QEMU", _is_built(), "run `coldbench setup`")
    return [*_host_needs(), emulator, _whole_cache(), *_tested_versions(), *_extras()]


def setup() -> Path:
    """Build all that Hypnoguard's default run needs, and return the cache's folder.

    Other defences are built when they are first run. Whatever is damaged is removed first.
    """
    if unmet := [need for need in _host_needs() if not need.met]:
        raise BrokenError("; ".join(f"missing {need.name}: {need.remedy}" for need in unmet))
    for entry in upkeep.prune_cache(unused_days=math.inf) if upkeep.damaged() else ():
        stage(f"removed {entry.name}: {entry.damage or 'its build was cut short'}")
    # Downloading and unpacking use one core at most, so they overlap with QEMU's compilation.
    with ThreadPoolExecutor(1) as pool:
        rest = [pool.submit(step) for step in (build_guest, DEFENCES["hypnoguard"].build)]
        try:
            qemu.build_all()
            for step in rest:
                step.result()
        finally:
            pool.shutdown(cancel_futures=True)
    return cache.cache_root()

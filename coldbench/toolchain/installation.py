"""Getting a machine ready: what it lacks, and building what a first run needs."""

import os
import platform
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from coldbench.defences.base import DEFENCES
from coldbench.emu import cache
from coldbench.emu.guest import build_guest
from coldbench.emu.qemu import build as qemu
from coldbench.errors import BrokenError

_PACKAGE_LIST = Path(__file__).parents[1] / "emu/host-packages.txt"
_BUILD_SPACE = 3 << 30


@dataclass(frozen=True)
class Need:
    """One thing that runs depend on."""

    name: str
    met: bool
    remedy: str


def _missing_packages() -> list[str]:
    lines = _PACKAGE_LIST.read_text().splitlines()
    wanted = [line for line in lines if line and not line.startswith("#")]
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *wanted]
    states = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return [name for name in wanted if f"{name} installed" not in states]


def _host_needs() -> list[Need]:
    debian = platform.machine() == "x86_64" and shutil.which("dpkg-query") is not None
    host = Need("an x86-64 Debian host", debian, "use Debian 12 or later; only `scan` needs none")
    if not debian:
        return [host]
    missing = _missing_packages()
    root = cache.cache_root()
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    roomy = _is_built() or shutil.disk_usage(existing).free >= _BUILD_SPACE
    return [
        host,
        Need("Debian packages", not missing, f"as root: apt-get install {' '.join(missing)}"),
        Need(
            f"a cache at {root}",
            os.access(existing, os.W_OK) and roomy,
            f"set COLDBENCH_CACHE to a writable folder with {_BUILD_SPACE >> 30} GiB free",
        ),
    ]


def _is_built() -> bool:
    return cache.entry("qemu", qemu.INPUTS).is_dir()


def doctor() -> list[Need]:
    """Check what a run needs. Nothing is built or changed."""
    return [*_host_needs(), Need("the instrumented QEMU", _is_built(), "run `coldbench setup`")]


def setup() -> Path:
    """Build all that Hypnoguard's default run needs, and return the cache's folder.

    Other defences are built when they are first run.
    """
    if unmet := [need for need in _host_needs() if not need.met]:
        raise BrokenError("; ".join(f"missing {need.name}: {need.remedy}" for need in unmet))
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

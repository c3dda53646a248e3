"""Which version of QEMU, SeaBIOS and Linux to take, of those that Debian serves.

The tested one comes first, then the newest. A replay puts the recorded one before both.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from coldbench.emu.cache import Build, cached, entry, is_whole
from coldbench.errors import BrokenError
from coldbench.progress import stage


@dataclass(frozen=True)
class Tested:
    part: str
    """Its name among a run's versions."""
    version: str


_LINUX = Tested("kernel", "6.12.122-1~deb12u1")
TESTED = {
    "qemu": Tested("qemu", "10.0.13+ds-0+deb13u1"),
    "seabios": Tested("seabios", "1.16.3-2"),
    "linux-image-6.12-amd64": _LINUX,
    "linux-source-6.12": _LINUX,
}
"""By Debian package. Raise a version once `make test` and `make test-long` pass with it."""

Choose = Callable[[Sequence[str]], str]
"""Picks one of the versions that are served, which come newest first."""

_RECORDED = "COLDBENCH_RECORDED_VERSIONS"  # It takes a replay's wishes to the processes that boot.
_VERSION = re.compile(r"\d[\w.+~-]{0,63}", re.ASCII)
_unavailable: set[tuple[str, str]] = set()


@contextmanager
def preferring(versions: Mapping[str, str]) -> Iterator[None]:
    """Have this process and its children prefer the versions in a run's record."""
    parts = {tested.part for tested in TESTED.values()}
    wanted = {part: v for part, v in versions.items() if part in parts and _VERSION.fullmatch(v)}
    os.environ[_RECORDED] = json.dumps(wanted)
    try:
        yield
    finally:
        os.environ.pop(_RECORDED, None)
        _unavailable.clear()


def _tested_or_newest(package: str, served: Sequence[str]) -> str:
    tested = TESTED[package].version
    if tested in served:
        return tested
    if not served:
        raise BrokenError(f"the Debian mirror does not serve {package}")
    stage(
        f"the mirror no longer serves {package} {tested}, which coldbench was tested with; "
        f"taking {served[0]}"
    )
    return served[0]


def _exactly(version: str, served: Sequence[str]) -> str:
    if version not in served:
        raise BrokenError("the mirror no longer serves it")
    return version


def cached_version(
    name: str,
    inputs: Iterable[Path | str],
    package: str,
    recipe: Callable[[Choose, Build], None],
    version_in: Callable[[Path], str],
) -> Path:
    """Like `cached`, for a build of one version of a tested package.

    A recorded version that is not the usual entry's gets an entry of its own, so a replay never
    changes what other runs use. `version_in` reads the version of an entry.
    """
    inputs, tested = list(inputs), TESTED[package]
    recorded = json.loads(os.environ.get(_RECORDED, "{}")).get(tested.part)
    if recorded and (package, recorded) not in _unavailable:
        usual = entry(name, inputs)
        if recorded != (version_in(usual) if is_whole(usual) else tested.version):
            exact = partial(recipe, partial(_exactly, recorded))
            try:
                return cached(name, [*inputs, f"version {recorded}"], exact)
            except BrokenError as error:
                _unavailable.add((package, recorded))
                cause = str(error).partition("\n")[0]
                stage(f"going on without the recorded {package} {recorded}: {cause}")
    return cached(name, inputs, partial(recipe, partial(_tested_or_newest, package)))

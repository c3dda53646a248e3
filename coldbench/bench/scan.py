"""`scan` as users call it, on files in the page cache, beside aeskeyfind and Hyperscan."""

import random
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyzstd
from isal import igzip

from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import scan
from coldbench.bench import inputs, literals
from coldbench.bench.base import Figure, Options, Result, Row, compare, interleave, timed
from coldbench.errors import BrokenError, InputError
from coldbench.progress import stage
from coldbench.runner.run import run
from coldbench.sizes import MIB

PEER = "aeskeyfind"
DEFAULT_SIZE = 1024 * MIB
PEER_CIPHERTEXT = 8 * MIB
"""aeskeyfind needs minutes for the whole, and its speed does not depend on the size."""

CIPHERTEXT_TARGET, GUEST_TARGET = 500, 30  # Times the peer, for one core.
SECRETS_TARGET = 2000  # MB/s for one core and 10 secrets.
MANY_SECRETS_SLOWDOWN = 3
LITERALS_TARGET = 2  # Times Hyperscan.

_LITERALS = "plain forms of 10 secrets"

Work = tuple[Callable[[], object], int]
"""Something to time, and the bytes that it searches."""


def measure(options: Options) -> Result:
    """Each sample must find a key that is known to be there."""
    if options.size is not None and options.size < MIB:
        raise InputError("the scan benchmark needs a size of at least 1 MiB")
    with tempfile.TemporaryDirectory(prefix="coldbench-") as folder:
        bench = _Bench(options, Path(folder))
        rows = (*bench.ciphertext(), *bench.guest())
    return Result(rows, bench.missing)


class _Bench:
    def __init__(self, options: Options, folder: Path) -> None:
        self.missing = {} if shutil.which(PEER) else {PEER: "it is not installed"}
        self._options = options
        self._folder = folder

    def _wanted(self, *topics: str) -> bool:
        cores = self._options.core_counts
        return any(self._options.wants(_name(topic, n)) for topic in topics for n in cores)

    def _speeds(self, works: dict[object, Work]) -> dict[object, Figure]:
        trials = {key: partial(timed, work) for key, (work, _) in works.items()}
        return {
            key: Figure.of(works[key][1] / seconds / 1e6 for seconds in samples)
            for key, samples in interleave(trials, self._options.repeats).items()
        }

    def _keys(
        self, topic: str, image: Path, peer_image: Path, key: bytes, times: int
    ) -> Iterator[Row]:
        if not self._wanted(topic):
            return
        size = image.stat().st_size
        works: dict[object, Work] = {
            cores: (partial(_ours, image, key, [], cores), size)
            for cores in self._options.core_counts
        }
        if PEER not in self.missing:
            works[PEER] = partial(_theirs, peer_image, key), peer_image.stat().st_size
        speeds = self._speeds(works)
        peer = speeds.get(PEER)
        for cores in self._options.core_counts:
            target = times * peer.median if peer and cores == 1 else None
            yield _row(topic, cores, size, speeds[cores], peer, PEER, target)

    def _secrets(self, on: str, image: Path, key: bytes) -> Iterator[Row]:
        few, many = _secret_topics(on)
        if not self._wanted(few, many):
            return
        size, rng = image.stat().st_size, random.Random(1)
        values = [rng.randbytes(32) for _ in range(1000)]
        for cores in self._options.core_counts:
            speeds = self._speeds(
                {n: (partial(_ours, image, key, values[:n], cores), size) for n in (10, 1000)}
            )
            targets = SECRETS_TARGET, speeds[10].median / MANY_SECRETS_SLOWDOWN
            yield _row(few, cores, size, speeds[10], None, None, targets[0] if cores == 1 else None)
            target = targets[1] if cores == 1 else None
            yield _row(many, cores, size, speeds[1000], speeds[10], "10 secrets", target)

    def _literals(self, image: Path) -> Iterator[Row]:
        if not self._options.wants(_name(_LITERALS, 1)):
            return
        both = literals.Literals(image.read_bytes(), [Secret(key) for key in inputs.keys(10)])
        works: dict[object, Work] = {"ours": (both.ours(), both.size)}
        try:
            works[literals.PEER] = both.peer(), both.size
        except OSError:
            self.missing[literals.PEER] = f"{literals.LIBRARY} is not installed"
        speeds = self._speeds(works)
        peer = speeds.get(literals.PEER)
        target = LITERALS_TARGET * peer.median if peer else None
        yield _row(_LITERALS, 1, both.size, speeds["ours"], peer, literals.PEER, target)

    def ciphertext(self) -> Iterator[Row]:
        topic = "keys in ciphertext"
        if self._wanted(topic, _LITERALS, *_secret_topics("ciphertext")):
            size = self._options.size or DEFAULT_SIZE
            if reason := inputs.lacks_room(self._folder, size):
                raise InputError(f"no room for the image: {reason}")
            image = inputs.ciphertext(self._folder / "ciphertext", size)
            part = inputs.ciphertext(self._folder / "part", min(PEER_CIPHERTEXT, size))
            yield from self._keys(topic, image, part, inputs.KEY, CIPHERTEXT_TARGET)
            yield from self._secrets("ciphertext", image, inputs.KEY)
            yield from self._literals(image)
            image.unlink()

    def guest(self) -> Iterator[Row]:
        topic = "keys in a guest"
        packed: dict[str, Callable[..., Any]] = {
            f"{topic}, zstd": pyzstd.open,
            f"{topic}, gzip": igzip.open,
        }
        if not self._wanted(topic, *packed):
            return
        stage("taking an image of a guest")
        out = self._folder / "run"
        record = run("none", "cold-boot", seed=1, out=out, keep_images=True)
        disk_key = record.secret("disk-key").hex if record.images else None
        if not disk_key:
            raise BrokenError("the guest gave no image; try `coldbench run none cold-boot`")
        key = bytes.fromhex(disk_key)[:32]
        # The copy has no holes, which we would skip and the peer would not.
        image = self._copy(out / record.images[0], "guest", open)
        yield from self._keys(topic, image, image, key, GUEST_TARGET)
        size, cores = image.stat().st_size, self._options.core_counts[-1]
        for name, opener in packed.items():
            if self._options.wants(_name(name, cores)):
                work = partial(_ours, self._copy(image, "packed", opener), key, [], cores)
                yield _row(name, cores, size, self._speeds({0: (work, size)})[0], None, None, None)

    def _copy(self, source: Path, name: str, opener: Callable[..., Any]) -> Path:
        with source.open("rb") as reader, opener(self._folder / name, "wb") as writer:
            shutil.copyfileobj(reader, writer, MIB)
        return self._folder / name


def _secret_topics(on: str) -> tuple[str, str]:
    return f"keys and 10 secrets in {on}", f"keys and 1,000 secrets in {on}"


def _name(topic: str, cores: int) -> str:
    return f"{topic}, {cores} core{'s' * (cores > 1)}"


def _row(
    topic: str,
    cores: int,
    size: int,
    ours: Figure,
    peer: Figure | None,
    peer_name: str | None,
    target: float | None,
) -> Row:
    name = _name(topic, cores)
    return compare(
        "scan", name, "MB/s", ours, peer, peer_name, target=target, size=size, cores=cores
    )


def _ours(image: Path, key: bytes, values: list[bytes], cores: int) -> None:
    result = scan(image, [Secret(value) for value in values], threads=cores)
    if key not in {found.value for found in result.keys}:
        raise BrokenError(f"scan missed a key in the {image.name} image")


def _theirs(image: Path, key: bytes) -> None:
    if key.hex() not in subprocess.check_output([PEER, "-q", image], text=True):
        raise BrokenError(f"{PEER} missed a key in the {image.name} image")

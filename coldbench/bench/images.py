"""Whole scans, each in a new process: by size, with holes, compressed, and with known secrets."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from coldbench.bench import inputs
from coldbench.bench.base import Options, Result, Row, compare
from coldbench.bench.inputs import KEY, PAGE
from coldbench.bench.process import COMMAND, FLAT, Command, Usage, usages
from coldbench.bench.scan import MANY_SECRETS_SLOWDOWN
from coldbench.errors import InputError
from coldbench.progress import stage
from coldbench.sizes import GIB, KIB, MIB, format_size

_LARGEST = 16 * GIB
_SMALLEST = 8 * KIB
_SMALL_SCAN = 0.3  # The target, in seconds.
_PASSPHRASES_SLOWDOWN = 2
_SIZES = (_SMALLEST, 16 * MIB, GIB)
_BUFFERS_FULL = 64 * MIB
"""Below this, a scan has not yet used all of its buffers."""

# The packer, and a size that it and its decompressor get through in seconds.
_PACKED = {
    "gzip": ("gzip -1", 256 * MIB),
    "zstd": ("zstd -T0", 512 * MIB),
    "xz": ("xz -1 -T1", 64 * MIB),
    "xz in blocks": ("xz -1 -T2", 64 * MIB),
    "bzip2": ("bzip2", 64 * MIB),
}
_SCRIPT = """import sys, coldbench
result = coldbench.scan(sys.argv[1])
assert not result.incomplete
print([key.value.hex() for key in result.keys])
"""
_row = partial(compare, "images", lower_is_better=True)


def measure(options: Options) -> Result:
    """`size` is the largest image, and caps the others."""
    if options.size is not None and options.size < _SMALLEST:
        raise InputError(f"the images need a size of at least {format_size(_SMALLEST)}")
    with TemporaryDirectory(prefix="coldbench-") as folder:
        bench = _Bench(options, Path(folder))
        rows = (*bench.holes(), *bench.packed(), *bench.secrets(), *bench.sizes())
    return Result(rows, bench.missing)


def _scan(image: Path | str, secrets: Sequence[bytes] = ()) -> Command:
    options = (f"--secret={secret.hex()}" for secret in secrets)
    return Command((*COMMAND, "scan", str(image), *options), int(KEY in secrets), KEY.hex())


def _shell(line: str, shows: str = "") -> Command:
    return Command(("bash", "-o", "pipefail", "-c", line), shows=shows)


class _Bench:
    def __init__(self, options: Options, folder: Path) -> None:
        self.missing: dict[str, str] = {}
        self._options = options
        self._folder = folder
        self._image = folder / "image"
        self._largest = options.size or _LARGEST

    def _fit(self, size: int, copies: int = 1) -> int:
        """Clear the folder, and return the size of the next image. Only a default is cut down."""
        for file in self._folder.iterdir():
            file.unlink()
        size = wanted = min(size, self._largest)
        if reason := inputs.lacks_room(self._folder, copies * size):
            while inputs.lacks_room(self._folder, copies * size):
                if self._options.size or size == _SMALLEST:
                    raise InputError(f"no room for an image of {format_size(wanted)}: {reason}")
                size //= 2
            name = f"an image of {format_size(wanted)}"
            self.missing[name] = f"{reason}; {format_size(size)} stands in for it"
        return size

    def _wanted(self, *names: str) -> bool:
        return any(map(self._options.wants, names))

    def _time(self, what: str, commands: Mapping[str, Command]) -> dict[str, Usage]:
        stage(f"timing {what}")
        return usages(commands, self._folder, self._options.repeats)

    def sizes(self) -> Iterator[Row]:
        ways = {
            "command line": _scan(self._image),
            "Python": Command((sys.executable, "-c", _SCRIPT, str(self._image)), shows=KEY.hex()),
        }
        flat, peer = "ciphertext: peak memory", "reading it with dd"
        read = Command(("dd", f"if={self._image}", "of=/dev/null", "bs=1M"))
        measured: dict[int, Usage] = {}
        for wanted in (*(size for size in _SIZES if size < self._largest), self._largest):
            names = [f"ciphertext of {format_size(wanted)}: {way}" for way in ways]
            if not self._wanted(flat, *names) or (size := self._fit(wanted)) in measured:
                continue
            inputs.ciphertext(self._image, size)
            what = f"ciphertext of {format_size(size)}"
            used = self._time(what, ways | {peer: read})
            target = _SMALL_SCAN if size == _SMALLEST else None
            for way in ways:
                figures = used[way].seconds, used[peer].seconds
                yield _row(f"{what}: {way}", "s", *figures, peer, target=target, size=size)
            measured[size] = used["command line"]
        if len(measured) > 1:
            *_, small, large = sorted(measured)
            figures = measured[large].memory, measured[small].memory
            target = FLAT * figures[1].median if small >= _BUFFERS_FULL else None
            yield _row(flat, "MiB", *figures, format_size(small), target=target, size=large)

    def holes(self) -> Iterator[Row]:
        if self._wanted(name := "sparse: 1M in every 256M"):
            self._fit(self._largest // 256)
            inputs.sparse(self._image, self._largest, MIB, 256 * MIB)
            used = self._time(name, {name: _scan(self._image)})
            yield _row(name, "s", used[name].seconds, size=self._largest)
        if self._wanted(name := "sparse: every other page"):
            size, peer = self._fit(128 * MIB, copies=2), "without holes"
            inputs.sparse(self._image, size, PAGE, 2 * PAGE)
            dense = shutil.copyfile(self._image, self._folder / "dense")
            used = self._time(name, {name: _scan(self._image), peer: _scan(dense)})
            yield _row(name, "s", used[name].seconds, used[peer].seconds, peer, size=size)

    def packed(self) -> Iterator[Row]:
        for kind, (packer, wanted) in _PACKED.items():
            if not self._wanted(name := f"compressed: {kind}"):
                continue
            program = packer.split()[0]
            if not shutil.which(program):
                self.missing[program] = "it is not installed"
                continue
            size = self._fit(wanted, copies=2)
            with (
                inputs.mixed(self._image, size).open("rb") as plain,
                (self._folder / "packed").open("wb") as packed,
            ):
                subprocess.run(packer.split(), stdin=plain, stdout=packed, check=True)
            unpack = f"{program} -d{' -T0' * (program == 'xz')} <packed"
            commands = {
                "ours": _scan("packed"),
                "pipe": _shell(f"{unpack} | {shlex.join(_scan('/dev/stdin').words)}", KEY.hex()),
                "alone": _shell(f"{unpack} >/dev/null"),
            }
            ours, pipe, alone = (used.seconds for used in self._time(name, commands).values())
            yield _row(name, "s", ours, pipe, f"{program} -d | scan", limit=alone.median, size=size)

    def secrets(self) -> Iterator[Row]:
        for kind, draw, write, wanted, counts in (
            ("keys in ciphertext", inputs.keys, inputs.ciphertext, GIB, (1, 10, 100, 1000)),
            ("passphrases in text", inputs.passphrases, inputs.mixed, 128 * MIB, (10, 1000)),
        ):
            names = {count: f"known {kind}: {count:,}" for count in counts}
            if not self._wanted(*names.values()):
                continue
            write(self._image, size := self._fit(wanted))
            commands = {name: _scan(self._image, draw(count)) for count, name in names.items()}
            used = self._time(f"known {kind}", commands)
            ten = used[names[10]].seconds
            slowdown = MANY_SECRETS_SLOWDOWN if draw is inputs.keys else _PASSPHRASES_SLOWDOWN
            for count, name in names.items():
                peer = ten if count > 10 else None
                target = slowdown * ten.median if count == 1000 else None
                yield _row(name, "s", used[name].seconds, peer, "10", target=target, size=size)

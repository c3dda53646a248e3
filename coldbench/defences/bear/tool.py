"""For a program's owner: encrypting it, and trying it on the ARM machine."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from coldbench.analysis.keyfile import as_text, hex_bytes, read_small
from coldbench.config.settings import Value
from coldbench.config.validation import validate
from coldbench.defences.bear import build, image, layout, system
from coldbench.defences.bear.settings import ImageSettings
from coldbench.emu.arm.board import KEY_SIZE
from coldbench.emu.machine import DEFAULT_TIMEOUT
from coldbench.errors import InputError

_MAX_KEY_FILE = 1024
_RESERVED = ("shell", "help", "ls", "ps", "send", "wait", "kill")
_MAX_TIMEOUT = 86_400
_FAILED = re.compile(r"\[\d+ \S+: (stopped: (?!killed)|exit -?[1-9])|\[shell: ")


@dataclass(frozen=True)
class Encrypted:
    """What `bear_encrypt` made."""

    name: str
    image: str
    key: str
    new_key: bool
    mode: str
    protect: str
    sizes: dict[str, int]
    """The bytes of each part."""


@dataclass(frozen=True)
class Typed:
    """A line that the shell ran."""

    line: str
    output: str
    """All that was printed since the prompt before it, by processes in the background too."""
    failed: bool
    """A program was refused, was stopped, or exited with a status other than 0."""


def read_key(path: Path) -> bytes:
    """A device key from a file of its bytes, or of their hex."""
    key = read_small(path, _MAX_KEY_FILE)
    if text := as_text(key):
        with suppress(InputError):
            key = hex_bytes(text)
    if len(key) != KEY_SIZE:
        raise InputError(
            f"{path} is no device key: that is {KEY_SIZE} bytes, or {2 * KEY_SIZE} hex digits"
        )
    return key


def _write_new(path: Path, content: bytes, mode: int) -> None:
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _program(sources: Sequence[Path]) -> image.Program:
    if all(source.suffix == ".c" for source in sources):
        with tempfile.TemporaryDirectory() as folder:
            build.compile_program(sources, Path(folder) / "program.elf")
            return image.Program.from_elf(Path(folder) / "program.elf")
    if len(sources) > 1:
        raise InputError("give C files, or one ELF file")
    return image.Program.from_elf(sources[0])


def bear_encrypt(
    *sources: str | Path,
    key: str | Path,
    out: str | Path | None = None,
    name: str | None = None,
    settings: Mapping[str, Value] | None = None,
) -> Encrypted:
    """Build a program from C files, or take an ELF file, and encrypt it for one device key.

    A key file that does not exist is made. The only file that is ever replaced is an older image.
    """
    if not sources:
        raise InputError("give C files, or one ELF file")
    chosen = validate(ImageSettings, settings or {})
    name = Path(sources[0]).stem if name is None else name
    if name in _RESERVED:
        raise InputError(f"the shell already has a use for {name!r}; give the program another name")
    key_file, target = Path(key), Path(out or f"{name}.bear")
    if target.resolve() == key_file.resolve():
        raise InputError("the image and the key cannot be the same file")
    if target.exists() and not (target.is_file() and image.name_of(_read_image(target))):
        raise InputError(f"{target} exists, and is not an image of an earlier build")

    new_key = not key_file.exists()
    device_key = os.urandom(KEY_SIZE) if new_key else read_key(key_file)
    program = _program([Path(source) for source in sources])
    encrypted = image.encrypt(program, name, device_key, chosen)
    if new_key:
        _write_new(key_file, f"{device_key.hex()}\n".encode(), 0o600)
    target.unlink(missing_ok=True)
    _write_new(target, encrypted, 0o666)
    sizes: dict[str, int] = dict(zip(layout.PARTS, program.sizes(chosen), strict=True))
    return Encrypted(name, str(target), str(key_file), new_key, chosen.mode, chosen.protect, sizes)


def _read_image(path: Path) -> bytes:
    return read_small(path, layout.ARCHIVE_SIZE)


def bear_run(
    *images: str | Path,
    key: str | Path,
    lines: Sequence[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
) -> list[Typed]:
    """Boot Bear with these images, and type `lines` at its shell; by default, each image's name.

    A line that takes more than `timeout` seconds raises BrokenError.
    """
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise InputError(f"the timeout must be above 0 and up to {_MAX_TIMEOUT} seconds")
    device_key, contents = read_key(Path(key)), [_read_image(Path(path)) for path in images]
    names: list[str] = []
    for path, content in zip(images, contents, strict=True):
        if not (name := image.name_of(content)):
            raise InputError(f"{path} is not an image from bear-encrypt")
        if name in names:
            raise InputError(f"two images are called {name!r}")
        names.append(name)
    lines = lines or names
    for line in lines:
        system.check_line(line)

    # Kept only if something breaks, since the error then names a log in it.
    directory = Path(tempfile.mkdtemp(prefix="coldbench-bear-"))
    with system.booted(contents, device_key, directory) as shell:
        outputs = ["".join(shell.exchange(line, timeout)) for line in lines]
    shutil.rmtree(directory)
    return [
        Typed(line, output, _FAILED.search(output) is not None)
        for line, output in zip(lines, outputs, strict=True)
    ]

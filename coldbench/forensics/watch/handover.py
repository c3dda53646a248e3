"""The secrets of a `watch`: drawn or given, and what the program is handed of them."""

import math
import os
import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import SystemRandom

from coldbench.analysis.keyfile import read_small
from coldbench.analysis.known.files import MAX_FILE_SIZE, secrets_in
from coldbench.analysis.known.secret import MAX_SECRET_SIZE, MIN_SECRET_SIZE, Secret
from coldbench.errors import InputError
from coldbench.host import memory_file

Given = Secret | bytes | bytearray | Path

PLACEHOLDER = "{secret}"
"""In a command, this stands for the path of a file that holds the first secret."""

_DRAWN_SIZE = 32
_LETTERS = (string.ascii_letters + string.digits).encode()
# No byte that would end a line or a C string, or be stripped from one.
_BYTES = bytes(byte for byte in range(1, 256) if not bytes([byte]).isspace())


@dataclass(frozen=True, repr=False)
class Handed:
    """The program gets `content`, and is searched for `secrets`: a key file may hold several."""

    secrets: list[Secret]
    content: bytes
    is_line: bool = False

    @classmethod
    def of(cls, secret: Secret) -> "Handed":
        return cls([secret], secret.value, is_line=secret.kind == "password")

    @property
    def as_input(self) -> bytes:
        return self.content + b"\n" * self.is_line


def read_given(given: Sequence[Given]) -> list[Handed]:
    """A secret that has no name is named by its place."""
    if not isinstance(given, list | tuple) or not all(isinstance(each, Given) for each in given):
        raise InputError("give the secrets as a list, each of them bytes, a Secret or a Path")
    return [_read(each, f"#{place}") for place, each in enumerate(given, start=1)]


def _read(given: Given, name: str) -> Handed:
    if isinstance(given, Path):
        content = read_small(given, MAX_FILE_SIZE)
        return Handed(secrets_in(content, given.name), content)
    if isinstance(given, Secret):
        return Handed.of(replace(given, name=given.name or name))
    return Handed.of(Secret(bytes(given), name))


def draw_secret(text: str) -> Handed:
    """`text` is `bytes` or `password`, and perhaps `:SIZE`."""
    kind, colon, digits = (part.strip() for part in text.lower().partition(":"))
    size = int(digits) if digits.isdecimal() and len(digits) < 9 else 0 if colon else _DRAWN_SIZE
    if kind not in ("bytes", "password") or not MIN_SECRET_SIZE <= size <= MAX_SECRET_SIZE:
        raise InputError(
            f"cannot draw {text!r}: give bytes or password, and perhaps a size from "
            f"{MIN_SECRET_SIZE} to {MAX_SECRET_SIZE}, as in bytes:16"
        )
    value = bytes(SystemRandom().choices(_BYTES if kind == "bytes" else _LETTERS, k=size))
    if kind == "bytes":
        return Handed.of(Secret(value, "drawn", 8))
    return Handed.of(Secret(value, "drawn", math.log2(len(_LETTERS)), "password"))


@contextmanager
def secret_file(content: bytes) -> Iterator[str]:
    """The path of a file that holds `content`. It is on no disk, and ends with this process."""
    with os.fdopen(memory_file("secret"), "wb") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(content)
        file.flush()
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}"

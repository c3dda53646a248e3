"""A scenario is data: who is attacked, how, when, on what, and with which seed."""

import functools
import hashlib
import random
from pathlib import Path
from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from coldbench import progress
from coldbench.attacks.base import State
from coldbench.config.settings import Value
from coldbench.config.tomlfile import Many
from coldbench.config.validation import validate
from coldbench.emu.cache import sha256
from coldbench.emu.disk_image import foreign_disk
from coldbench.emu.machine import MAX_CPUS, MAX_MEMORY, MIN_MEMORY, Firmware
from coldbench.errors import BrokenError
from coldbench.sizes import MIB, format_size, parse_size

MAX_SEED = 2**53 - 1  # The largest that every reader of JSON keeps exactly.


def _memory(value: object) -> int:
    size = parse_size(value)
    if not MIN_MEMORY <= size <= MAX_MEMORY or size % MIB:
        hint = f"; did you mean '{size}M'?" if MIN_MEMORY <= size * MIB <= MAX_MEMORY else ""
        limits = f"{format_size(MIN_MEMORY)} to {format_size(MAX_MEMORY)}"
        raise ValueError(f"{value!r} is {size} bytes, and a machine has whole MiB, {limits}{hint}")
    return size


Memory = Annotated[int, BeforeValidator(_memory)]
Cpus = Annotated[int, Field(ge=1, le=MAX_CPUS)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
MachineName = Literal["qemu", "bochs"]
SystemName = Literal["small", "debian-13"]
IMAGE: Final = "image"
"""The system of a defence file that names an image. No other can ask for it."""


class Image(BaseModel):
    """A user's disk image. A record names it, and never holds it."""

    model_config = ConfigDict(frozen=True)

    name: str
    size: int
    sha256: str
    path: Path | None = None
    modified: int | None = None
    """The file's time when it was hashed. A record has neither this nor the path."""

    @classmethod
    def of(cls, path: str | Path) -> "Image":
        """Check and hash a file that the user has named. Raises InputError."""
        foreign_disk(file := Path(path).expanduser())
        return _hashed(file.name, file.resolve(), *_stamp(file))

    def as_recorded(self) -> Self:
        return self.model_copy(update={"path": None, "modified": None})

    def file(self) -> Path:
        assert self.path
        if _stamp(self.path) != (self.size, self.modified):
            raise BrokenError(f"{self.path} has changed since the run began")
        return self.path


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


@functools.cache  # A sweep names one image many times.
def _hashed(name: str, file: Path, size: int, modified: int) -> Image:
    progress.stage(f"hashing {name}")
    return Image(name=name, size=size, sha256=sha256(file), path=file, modified=modified)


class Scenario(BaseModel):
    """All that decides a run. `plan.resolve` checks it and fills in the defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    defence: str
    attack: str
    state: State | None = None
    machine: MachineName = "qemu"
    system: Literal[SystemName, "image"] = "small"
    firmware: Firmware = "bios"
    """If this or `system` is not given, `plan.resolve` takes the one that the defence needs."""
    image: Image | None = None
    memory: Memory = 512 * MIB
    cpus: Cpus = 2
    seed: Seed = Field(default_factory=lambda: random.SystemRandom().getrandbits(32))
    settings: dict[str, Value] = {}
    follow: bool = False
    public: Many[str] = []
    derived: Many[str] = []
    """With `follow`, the user's own routines: see `following/routines.py`."""
    supplied: dict[str, bytes] = Field(default_factory=dict, exclude=True, repr=False)
    """Secrets that the user supplied, which may be real. They are in no JSON, and so no record."""

    @classmethod
    def given(cls, **fields: object) -> Self:
        """Check a caller's values, of which None means the default. Raises InputError."""
        return validate(cls, {key: value for key, value in fields.items() if value is not None})

    @property
    def bare_metal(self) -> bool:
        """Whether the machine runs only small guests without Linux, and has no sleep state."""
        return self.machine == "bochs"

    def random_bytes(self, purpose: str, size: int) -> bytes:
        """Bytes that the seed and `purpose` fix, on every host and version of Python."""
        return hashlib.shake_256(f"coldbench {self.seed} {purpose}".encode()).digest(size)

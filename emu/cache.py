"""The build cache: folders keyed by content, safe against interrupted and concurrent builds."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from coldbench.emu import manifest
from coldbench.errors import BrokenError, InputError
from coldbench.host import cores
from coldbench.progress import counting, stage

MAKE = ("make", f"-j{cores()}")

_NINJA_STEP = re.compile(r"^\[(\d+)/(\d+)\]", re.MULTILINE)
_NINJA_POLL_SECONDS = 1
_LOG_LINES_SHOWN = 25
# make, configure, the linker and QEMU's options give a meaning to other characters.
_UNFIT = re.compile(r"[^\w./+@~-]")


def cache_root() -> Path:
    """$COLDBENCH_CACHE, or coldbench's folder in the user's cache."""
    if chosen := os.environ.get("COLDBENCH_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "coldbench"


def unfit_path() -> str | None:
    """Why nothing can be built at the cache's path, or None."""
    for path in (cache_root(), cache_root().resolve()):
        if found := _UNFIT.search(str(path)):
            return (
                f"the cache's path {str(path)!r} has {found[0]!r} in it, which build tools cannot "
                "take; set COLDBENCH_CACHE to a path of letters, digits and / . _ - + @ ~"
            )
    return None


def files_under(path: Path) -> list[Path]:
    """A file itself, or a folder's files in a fixed order."""
    if not path.is_dir():
        return [path]
    return sorted(p for p in path.rglob("*") if p.is_file() and "__pycache__" not in p.parts)


def sha256(file: Path) -> str:
    """A file's hash, as sha256sum prints it."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(inputs: Iterable[Path | str]) -> str:
    """Hash strings as they are, and files and folders by content, wherever they lie."""
    total = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            total.update(hashlib.sha256(item.encode()).digest())
            continue
        for file in files_under(item):
            total.update(bytes.fromhex(sha256(file)))
            total.update(bytes(file.relative_to(item.parent)) + b"\0")
    return total.hexdigest()


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that other threads and processes wait for, and that dies with its holder.

    Without `wait`, a lock that is taken raises BlockingIOError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


@dataclass(frozen=True)
class Build:
    """One build: `work` is thrown away, and `out` is renamed into the cache on success."""

    name: str
    work: Path
    out: Path
    log: Path

    def run(
        self, *command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        """Run a command in `work`, into the log; `env` adds to the environment."""
        words = [str(word) for word in command]
        # An outer make's flags and job server would otherwise steer the builds.
        inherited = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MAKELEVEL")}
        with self.log.open("a") as log:
            print("$", shlex.join(words), file=log, flush=True)
            try:
                process = subprocess.Popen(
                    words,
                    cwd=cwd or self.work,
                    env=inherited | {"LC_ALL": "C.UTF-8"} | dict(env or {}),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                )
            except FileNotFoundError as error:
                raise BrokenError(
                    f"building {self.name} needs {error.filename}; see `coldbench doctor`"
                ) from error
            try:
                status = self._count_steps(process) if words[0] == "ninja" else process.wait()
            except BaseException:
                with suppress(ProcessLookupError):
                    process.send_signal(signal.SIGTERM)  # make and ninja pass this on
                process.wait()
                raise
        if status:
            tail = self.log.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:]
            raise BrokenError("\n".join([f"building {self.name} failed; see {self.log}", *tail]))

    def _count_steps(self, ninja: "subprocess.Popen[bytes]") -> int:
        """Wait for ninja, and count the steps that it numbers in the log."""
        with ExitStack() as bar, self.log.open(errors="replace") as log:
            advance, counted, status = None, 0, None
            while status is None:
                with suppress(subprocess.TimeoutExpired):
                    status = ninja.wait(_NINJA_POLL_SECONDS)
                for done, total in _NINJA_STEP.findall(log.read()):
                    what = f"steps of {self.name}"
                    advance = advance or bar.enter_context(counting(what, int(total)))
                    for _ in range(counted, counted := max(counted, int(done))):
                        advance()
            return status


def entry(name: str, inputs: Iterable[Path | str]) -> Path:
    """Where the build of these inputs lies. The folder exists only once it is complete."""
    return cache_root() / f"{name}-{digest(inputs)[:16]}"


def is_whole(folder: Path) -> bool:
    """Whether an entry is built, and still has each of its files at its full size."""
    try:
        return folder.is_dir() and not manifest.damage(folder)
    except FileNotFoundError:  # Another process is replacing it.
        return False


def scratch_of(folder: Path) -> Path:
    """Where an entry is built. Its lock and its log have this name, with .lock and .log added."""
    return folder.parent / "building" / folder.name


def cached(name: str, inputs: Iterable[Path | str], recipe: Callable[[Build], None]) -> Path:
    """Return the folder that `recipe` makes from `inputs`, building it unless it is there, whole.

    The inputs must name all that decides the result, such as sources, patches and flags.
    """
    if unfit := unfit_path():
        raise InputError(unfit)
    folder = entry(name, inputs)
    if is_whole(folder):
        manifest.note_use(folder)
        return folder
    scratch = scratch_of(folder)
    with locked(Path(f"{scratch}.lock")):
        if is_whole(folder):
            return folder
        again = f" again: in the cache, {manifest.damage(folder)}" if folder.is_dir() else ""
        stage(f"building {name}{again}")
        shutil.rmtree(scratch, ignore_errors=True)  # what a killed build left
        build = Build(name, scratch / "work", scratch / "out", Path(f"{scratch}.log"))
        build.work.mkdir(parents=True)
        build.out.mkdir()
        build.log.write_text("")
        try:
            recipe(build)
            with suppress(FileNotFoundError):
                folder.rename(scratch / "damaged")
            manifest.write(folder, build.out)
            build.out.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return folder

"""Runs a script as a pretended root inside a Debian tree, so that packages install natively.

A defence file's own packages run their scripts here, and a record may come from a stranger. So
bubblewrap gives the script no privilege, no network, and no file of the host but the two folders
below. The tree's own fakeroot remembers who should own each file.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from coldbench.emu.cache import Build
from coldbench.errors import BrokenError

SHARED = "/build"
"""Where the script sees `shared`."""
OUT = "/build-out"
"""Where it sees the files that it is to fill."""
WHOLE_TREE = "/build-tree"
"""Where it sees the tree again, without /proc, /dev and the like."""

_NO_NAMESPACE = "bwrap: "
_ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin",
    "HOME": "/root",
    "FAKEROOTDONTTRYCHOWN": "1",  # The namespace has no other owner to give a file to.
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
}


def tree(build: Build) -> Path:
    return build.work / "tree"


def shared(build: Build) -> Path:
    """A folder for what the script needs. Read nothing from it afterwards: it could be a link."""
    (folder := build.work / "shared").mkdir(exist_ok=True)
    return folder


def run(build: Build, script: str, outputs: Iterable[Path] = ()) -> None:
    """Run a script under `set -e`. It can write to each of `outputs`, by its name, in OUT."""
    build.work.chmod(0o700)  # The tree has set-user-ID programs.
    options: list[Sequence[str | Path]] = [
        ("--bind", tree(build), "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/run"),
        ("--bind", tree(build), WHOLE_TREE, "--bind", shared(build), SHARED, "--tmpfs", OUT),
    ]
    for file in outputs:
        file.touch()
        options.append(("--bind", file, f"{OUT}/{file.name}"))
    _confined(build, options, "fakeroot-sysv", "sh", "-exc", script)


def run_on(build: Build, usr: Path, script: str) -> None:
    """Run a script on a /usr that it cannot change. It can write to `build.work`, at that path."""
    options: list[Sequence[str | Path]] = [
        ("--ro-bind", usr, "/usr", "--dev", "/dev", "--tmpfs", "/tmp"),
        *(("--symlink", f"usr/{name}", f"/{name}") for name in ("bin", "lib", "lib64")),
        ("--bind", build.work, build.work),
    ]
    _confined(build, options, "sh", "-ec", script)


def _confined(build: Build, mounts: Iterable[Sequence[str | Path]], *command: str) -> None:
    options: list[Sequence[str | Path]] = [
        ("--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL"),
        ("--cap-add", "CAP_DAC_OVERRIDE"),  # Over the user's own files only, such as /etc/shadow.
        ("--die-with-parent", "--new-session", "--clearenv", "--hostname", "debian"),
        *(("--setenv", *variable) for variable in _ENVIRONMENT.items()),
        *mounts,
    ]
    words = [word for option in options for word in option]
    try:
        build.run("bwrap", *words, "--chdir", "/", *command)
    except BrokenError as error:
        if (cause := str(error).rpartition("\n")[2]).startswith(_NO_NAMESPACE):
            raise BrokenError(
                f"building {build.name} needs user namespaces, which this host or container "
                f"may forbid: {cause}"
            ) from None
        raise

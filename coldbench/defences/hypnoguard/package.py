"""Hypnoguard as a Debian package: the tool, the payload, a unit, and the module for DKMS."""

import importlib.metadata
import shutil
from pathlib import Path

from coldbench.defences.hypnoguard import build
from coldbench.emu.cache import Build, cached, files_under
from coldbench.errors import InputError
from coldbench.toolchain import native

IMAGE_PATH, TOOL_PATH = "/usr/lib/hypnoguard/hypnoguard.bin", "/usr/bin/hypnoguard"
SETTINGS_PATH = "/etc/default/hypnoguard"
STATE_PARENT = "/var/lib"
"""Where the package's tool keeps the folder with the enrolment."""

_TEMPLATES = native.ROOT / build.FOLDER / "debian"
_SOURCE = "/usr/src/hypnoguard-@VERSION@"
_SCRIPTS = ("postinst", "prerm", "postrm")
_PLACES = {
    **{name: f"/DEBIAN/{name}" for name in ("control", "conffiles", *_SCRIPTS)},
    **{name: f"{_SOURCE}/{name}" for name in ("dkms.conf", "Kbuild")},
    "copyright": "/usr/share/doc/hypnoguard/copyright",
    "default": SETTINGS_PATH,
    "hypnoguard.service": "/usr/lib/systemd/system/hypnoguard.service",
    "modules-load.conf": "/usr/lib/modules-load.d/hypnoguard.conf",
}
# Every file's date, so that the same sources give the same package.
_REPRODUCIBLE = {"SOURCE_DATE_EPOCH": "1700000000"}


def deb(image: Path, module_sources: Path, version: str | None = None) -> Path:
    """The package, in the cache. Its version is coldbench's unless given."""
    number = version or importlib.metadata.version("coldbench")
    tool, own = build.tool(parent=STATE_PARENT), files_under(module_sources)
    sources = {name: native.ROOT / name for name in build.MODULE_HEADERS}
    sources |= {file.name: file for file in own}
    objects = " ".join(f"{file.stem}.o" for file in own if file.suffix == ".c")
    name = f"hypnoguard_{number}_amd64.deb"

    def fill_in(text: str) -> str:
        return text.replace("@VERSION@", number).replace("@OBJECTS@", objects)

    def recipe(job: Build) -> None:
        def put(place: str, content: bytes, executable: bool = False) -> None:
            file = job.work / f"root{fill_in(place)}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o755 if executable else 0o644)

        for template, place in _PLACES.items():
            put(place, fill_in((_TEMPLATES / template).read_text()).encode(), template in _SCRIPTS)
        for path, source in sources.items():
            put(f"{_SOURCE}/{path}", source.read_bytes())
        put(IMAGE_PATH, image.read_bytes())
        put(TOOL_PATH, tool.read_bytes(), executable=True)
        job.run("chmod", "-R", "go=u-w,a-s", "root")  # Whatever the user's umask.
        job.run("dpkg-deb", "--root-owner-group", "-b", "root", job.out / name, env=_REPRODUCIBLE)

    files = [Path(__file__), image, tool, *files_under(_TEMPLATES), *sources.values()]
    return cached("hypnoguard-deb", [number, *files], recipe) / name


def hypnoguard_deb(out: str | Path = ".") -> Path:
    """Build Hypnoguard's package for Debian 13, put it in the folder `out`, and return its path."""
    if not Path(out).is_dir():
        raise InputError(f"{out} is not a folder")
    built = deb(build.payload().image, build.module_sources())
    return Path(shutil.copyfile(built, Path(out, built.name)))

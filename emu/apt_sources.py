"""Which mirrors Debian's packages come from."""

import os
import platform
import re
import subprocess

from coldbench.errors import InputError

MIRROR, SECURITY_MIRROR = "COLDBENCH_MIRROR", "COLDBENCH_SECURITY_MIRROR"

_DEFAULT = "http://deb.debian.org/debian"
_TRUST = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg"
_ADDRESS = re.compile(r"(?:https?://|file:/)[^\s#\[\]]+")


def _setting(name: str) -> str | None:
    address = os.environ.get(name, "").strip()
    if address and not _ADDRESS.fullmatch(address):
        raise InputError(f"{name} must be an address such as {_DEFAULT}, not {address!r}")
    return address.rstrip("/") or None


def _host_mirror(suffix: str) -> str | None:
    """The mirror that serves a Debian host's own release, or with "-security" its updates."""
    system = platform.freedesktop_os_release()
    if system["ID"] != "debian":
        return None
    fields = "$(RELEASE) $(COMPONENT) $(REPO_URI)"
    listing = subprocess.run(
        ["apt-get", "indextargets", "--no-release-info", "--format", fields],
        capture_output=True,
        text=True,
        check=False,
    ).stdout
    rows = [line.split(" ", 2) for line in listing.splitlines()]

    def serving(*releases: str) -> list[str]:
        wanted = [[release + suffix, "main"] for release in releases]
        return [row[2] for row in rows if row[:2] in wanted]

    # Other vendors also name their suites after Debian's releases, and "stable" above all.
    codename = system.get("VERSION_CODENAME", "sid")
    named = serving(codename, "stable", "oldstable", "testing")
    ours = [uri for uri in named if uri.rstrip("/").endswith("/debian" + suffix)]
    return next(iter(ours or serving(codename)), None)


def sources_list(kind: str, suite: str) -> str:
    """apt's sources for the "deb" or "deb-src" packages of one suite."""
    chosen = _setting(MIRROR)
    lines = [f"{chosen or _host_mirror('') or _DEFAULT} {suite}"]
    if kind == "deb":  # The guest's kernel is only among the security updates.
        usual = f"{chosen}-security" if chosen else _host_mirror("-security")
        security = _setting(SECURITY_MIRROR) or usual or f"{_DEFAULT}-security"
        lines.append(f"{security} {suite}-security")
    return "".join(f"{kind} [arch=amd64 {_TRUST}] {line} main\n" for line in lines)

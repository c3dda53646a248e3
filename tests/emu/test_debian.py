"""Mirrors and versions, against a tiny Debian mirror in a folder."""

import logging
import platform
import subprocess
import sys
from types import SimpleNamespace

import pytest

from coldbench.emu import apt_sources, tested
from coldbench.emu.cache import cache_root
from coldbench.emu.debian import GUEST_SUITE, binary_packages
from coldbench.emu.guest.kernel import SERIES, stock_kernel
from coldbench.emu.patching import SUITE, cached_patched, version_in
from coldbench.emu.upkeep import prune_cache, show_cache
from coldbench.errors import BrokenError, InputError
from coldbench.runner.replay import versions_of

DEFAULT = "http://deb.debian.org/debian"
PEOPLE = "Maintainer: Test <test@example.org>\nArchitecture: all\n"


def shell(command, folder):
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)


class Mirror:
    def __init__(self, top):
        self.top, self.main, self.security = top, top / "debian", top / "debian-security"
        self.pools = self.main / "pool", self.security / "pool"
        for pool in self.pools:
            pool.mkdir(parents=True)
        self.index()

    def index(self):
        for top, suite, listing, scan in (
            (self.main, GUEST_SUITE, "binary-amd64/Packages", "true"),
            (self.main, SUITE, "source/Sources", "dpkg-scansources pool"),
            (
                self.security,
                f"{GUEST_SUITE}-security",
                "binary-amd64/Packages",
                "dpkg-scanpackages -m pool",
            ),
        ):
            file = top / "dists" / suite / "main" / listing
            file.parent.mkdir(parents=True, exist_ok=True)
            shell(f"{scan} > {file}", top)

    def binary(self, name, version, link=None):
        tree = self.top / f"{name}_{version}"
        (tree / "DEBIAN").mkdir(mode=0o755, parents=True)
        control = f"Package: {name}\nVersion: {version}\n{PEOPLE}Description: test\n"
        (tree / "DEBIAN/control").write_text(control)
        (tree / name).write_text(version)
        if link:
            (tree / "usr/share/doc").mkdir(parents=True)
            (tree / "usr/share/doc" / name).symlink_to(link)
        shell(f"dpkg-deb -Znone --build {tree} {self.pools[1]}", self.top)

    def linux(self, *points):
        for point in points:
            abi = f"6.12.{point}+deb12"
            self.binary(SERIES, f"6.12.{point}-1", f"linux-image-{abi}-amd64")
            for name in (
                f"image-{abi}-amd64",
                f"headers-{abi}-amd64",
                f"headers-{abi}-common",
                f"kbuild-{abi}",
            ):
                self.binary(f"linux-{name}", f"6.12.{point}-1")
        self.index()

    def qemu(self, *versions):
        for version in versions:
            tree = self.top / f"qemu-{version}"
            (tree / "debian/source").mkdir(parents=True)
            (tree / "release").write_text(version)
            (tree / "debian/source/format").write_text("3.0 (native)\n")
            (tree / "debian/control").write_text(
                "Source: qemu\nMaintainer: Test <test@example.org>\n\n"
                "Package: qemu\nArchitecture: all\n"
            )
            (tree / "debian/changelog").write_text(
                f"qemu (1:{version}) unstable; urgency=low\n\n  * Test.\n\n"
                " -- Test <test@example.org>  Mon, 01 Jan 2024 00:00:00 +0000\n"
            )
            shell(f"dpkg-source -Zgzip --build {tree}", self.pools[0])
        self.index()


@pytest.fixture(autouse=True)
def ubuntu(tmp_path, monkeypatch, caplog):
    release = {"ID": "ubuntu", "VERSION_CODENAME": "noble"}
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(apt_sources.MIRROR, raising=False)
    monkeypatch.delenv(apt_sources.SECURITY_MIRROR, raising=False)
    caplog.set_level(logging.INFO, "coldbench.progress")
    stock_kernel.cache_clear()
    yield release
    stock_kernel.cache_clear()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    mirror = Mirror(tmp_path / "mirror")
    monkeypatch.setenv(apt_sources.MIRROR, f"file:{mirror.main}/")
    monkeypatch.setattr(apt_sources, "_TRUST", "trusted=yes")
    monkeypatch.setitem(tested.TESTED, "qemu", tested.Tested("qemu", "10.0.2"))
    for package in (SERIES, "linux-source-6.12"):
        monkeypatch.setitem(tested.TESTED, package, tested.Tested("kernel", "6.12.20-1"))
    return mirror


def addresses():
    return [line.split()[3] for line in apt_sources.sources_list("deb", "bookworm").splitlines()]


def test_a_host_that_is_not_debian_takes_debians_own_mirror():
    assert addresses() == [DEFAULT, f"{DEFAULT}-security"]


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        ("", DEFAULT),
        ("bookworm stable https://a.example/debian/\nstable main https://b.example/deb/", DEFAULT),
        (
            "bookworm main https://a.example/apt/\nstable main http://b.example/debian/",
            "http://b.example/debian/",
        ),
        ("bookworm main mirror+file:/etc/apt/debian.list/", "mirror+file:/etc/apt/debian.list/"),
    ],
)
def test_a_debian_host_takes_its_own_mirror_and_no_vendors(ubuntu, monkeypatch, listing, expected):
    ubuntu.update(ID="debian", VERSION_CODENAME="bookworm")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=listing))
    assert addresses() == [expected, f"{DEFAULT}-security"]


def test_the_settings_choose_the_mirrors(monkeypatch):
    monkeypatch.setenv(apt_sources.MIRROR, " https://a.example/debian/\n")
    assert addresses() == ["https://a.example/debian", "https://a.example/debian-security"]
    monkeypatch.setenv(apt_sources.SECURITY_MIRROR, "https://b.example/s")
    assert addresses() == ["https://a.example/debian", "https://b.example/s"]
    monkeypatch.setenv(apt_sources.MIRROR, "a.example/debian")
    with pytest.raises(InputError, match="COLDBENCH_MIRROR must be an address"):
        addresses()


def test_a_mirror_that_fails_names_the_settings(mirror, monkeypatch):
    monkeypatch.setenv(apt_sources.MIRROR, f"file:{mirror.top}/nothing")
    with pytest.raises(BrokenError, match="COLDBENCH_MIRROR and COLDBENCH_SECURITY_MIRROR"):
        binary_packages(["thing"])


def recorded(**versions):
    return versions_of([SimpleNamespace(versions=versions)])


def test_the_tested_kernel_is_preferred_and_a_replay_prefers_the_recorded_one(mirror, caplog):
    mirror.linux(9, 20, 100)
    assert stock_kernel().version == "6.12.20-1"
    assert "no longer" not in caplog.text
    with recorded(kernel="6.12.9-1"):
        assert stock_kernel().version == "6.12.9-1"
        code = "from coldbench.emu.guest.kernel import stock_kernel as k; print(k().version)"
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "6.12.9-1\n"
    with recorded(kernel="6.12.8-1"):
        assert stock_kernel().version == "6.12.20-1"
    assert f"without the recorded {SERIES} 6.12.8-1: the mirror no longer serves it" in caplog.text
    caplog.clear()
    with recorded(kernel="6.12.20-1"):
        assert stock_kernel().version == "6.12.20-1"
    assert stock_kernel().version == "6.12.20-1"
    assert caplog.text == ""


def test_when_the_tested_kernel_is_gone_the_newest_is_taken_with_a_message(mirror, caplog):
    # Debian keeps an old release's image for longer than its headers, which modules need.
    mirror.binary("linux-image-6.12.20+deb12-amd64", "6.12.20-1")
    mirror.linux(9, 100)
    assert stock_kernel().version == "6.12.100-1"
    assert "6.12.20-1, which coldbench was tested with; taking 6.12.100-1" in caplog.text


def test_the_tested_kernel_source_is_preferred_and_pruning_removes_apts_lists(mirror):
    for version in ("6.12.20-1", "6.12.21-1"):
        mirror.binary("linux-source-6.12", version)
    mirror.index()
    source = binary_packages(["linux-source-6.12"]).root / "linux-source-6.12"
    assert source.read_text() == "6.12.20-1"
    assert len(prune_cache(0)) == 2
    assert show_cache() == [] and not list(cache_root().glob("apt/*/lists"))


def test_the_tested_qemu_is_preferred_and_a_replay_prefers_the_recorded_one(mirror, tmp_path):
    def built():
        def recipe(build, source):
            build.run("cp", source / "release", build.out)

        folder = cached_patched("qemu", [], tmp_path / "no-patches", recipe)
        assert (folder / "release").read_text() == version_in(folder)
        return version_in(folder)

    mirror.qemu("10.0.2", "10.0.3")
    with recorded(qemu="10.0.3"):
        assert built() == "10.0.3"
    assert built() == "10.0.2"

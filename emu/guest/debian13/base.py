"""Debian 13 as its own packages install it. It is built once, and holds nothing of ours."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from coldbench.emu.cache import Build, cached
from coldbench.emu.debian import download, package_versions
from coldbench.emu.guest.debian13 import sandbox
from coldbench.emu.guest.debian13.sandbox import OUT, SHARED, WHOLE_TREE
from coldbench.emu.guest.planting import VOLUME_NAME

SUITE = "trixie"
VOLUME_UUID = "c01db0e7-0000-4000-8000-000000000001"
BOOT_UUID = "c01db0e7-0000-4000-8000-000000000002"
PACKAGES = (
    *("linux-image-amd64", "initramfs-tools", "busybox", "zstd", "kmod"),
    *("cryptsetup", "cryptsetup-initramfs", "systemd-cryptsetup", "e2fsprogs"),
    *("systemd", "systemd-sysv", "udev", "dbus", "login", "libpam-systemd", "procps"),
    *("grub-efi-amd64", "grub-pc-bin", "fdisk", "mtools"),
    *("openssl", "kbd", "console-data"),
)
INSTALL = (
    "apt-get -qy --no-install-recommends -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0 "
    "-o Dpkg::Options::=--force-confold -o Dpkg::Options::=--force-unsafe-io "
    "--allow-downgrades install"
)
RESTORE_OWNERS = f"""while read -r owner mode path; do
    chown -h $owner "$path" && {{ test -L "$path" || chmod $mode "$path"; }}
done < {SHARED}/owners"""
"""A tree that the host has unpacked is all root's, until this has run."""

_FIRST = ("?essential", "apt", "fakeroot", "mawk")  # What it takes to install the others.
_SETTINGS = {
    "etc/hostname": "debian\n",
    "etc/hosts": "127.0.0.1 localhost debian\n",
    "etc/crypttab": f"{VOLUME_NAME} UUID={VOLUME_UUID} none luks,initramfs\n",
    "etc/fstab": (
        f"/dev/mapper/{VOLUME_NAME} / ext4 errors=remount-ro 0 1\n"
        f"UUID={BOOT_UUID} /boot ext4 defaults 0 2\n"
    ),
    "etc/initramfs-tools/conf.d/resume": "RESUME=none\n",
    "etc/dpkg/dpkg.cfg.d/no-manuals": "".join(
        f"path-exclude=/usr/share/{folder}/*\n" for folder in ("doc", "info", "locale", "man")
    ),
}
# The initramfs is made once, at the end, and not again for each package that adds to it.
_SCRIPT = f"""
ln -s mawk /usr/bin/awk
touch /var/lib/dpkg/status
dpkg --force-depends --force-unsafe-io --install {SHARED}/first/base-passwd_*.deb
dpkg --force-depends --force-unsafe-io --install {SHARED}/first/*.deb
dpkg-divert --rename --add /usr/sbin/update-initramfs
ln -s /usr/bin/true /usr/sbin/update-initramfs
{INSTALL} {SHARED}/all/*.deb
rm /usr/sbin/update-initramfs
dpkg-divert --rename --remove /usr/sbin/update-initramfs
update-initramfs -c -k all
cp /var/lib/dpkg/status {OUT}/status
cd {WHOLE_TREE}
find . ! -uid 0 -printf '%U:%G %m /%P\\n' -o ! -gid 0 -printf '%U:%G %m /%P\\n' > {OUT}/owners
tar --create --exclude='./build*' --file={OUT}/root.tar .
"""


@dataclass(frozen=True)
class Base:
    folder: Path

    @property
    def status(self) -> Path:
        """dpkg's list of what is installed."""
        return self.folder / "status"

    @property
    def versions(self) -> dict[str, str]:
        return package_versions(self.status)

    @property
    def release(self) -> str:
        """The kernel's, as `uname -r` prints it."""
        names = (name.removeprefix("linux-image-") for name in self.versions if "-image-" in name)
        return next(name for name in names if name[0].isdigit())

    def unpack(self, build: Build) -> None:
        """Make it the tree of a build's sandbox."""
        sandbox.tree(build).mkdir()
        archive = self.folder / "root.tar"
        build.run("tar", "-xpf", archive, "--no-same-owner", cwd=sandbox.tree(build))
        shutil.copyfile(self.folder / "owners", sandbox.shared(build) / "owners")


def base() -> Base:
    return Base(cached("debian-13", [_SCRIPT, repr(_SETTINGS), *_FIRST, *PACKAGES], _install))


def _install(build: Build) -> None:
    tree, shared = sandbox.tree(build), sandbox.shared(build)
    first = download(build, SUITE, _FIRST, shared / "first")
    download(build, SUITE, [*_FIRST, "?priority(required)", *PACKAGES], shared / "all")
    for deb in first:
        build.run("dpkg-deb", "--extract", deb, tree)
    for name, text in _SETTINGS.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    sandbox.run(build, _SCRIPT, [build.out / name for name in ("root.tar", "status", "owners")])

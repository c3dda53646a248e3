"""The base with what a guest adds to it, as a boot disk and a root that is not yet encrypted."""

import hashlib
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from coldbench.emu.cache import Build, cached
from coldbench.emu.debian import download, package_versions
from coldbench.emu.guest.debian13 import sandbox
from coldbench.emu.guest.debian13.base import BOOT_UUID, INSTALL, RESTORE_OWNERS, SUITE, base
from coldbench.emu.guest.debian13.sandbox import OUT, SHARED, WHOLE_TREE
from coldbench.emu.guest.planting import MOUNT_POINT, VOLUME_NAME
from coldbench.emu.guest.root import programs
from coldbench.emu.guest.spec import GuestFile, GuestSpec
from coldbench.emu.guest.unpacked import write_vmlinux
from coldbench.emu.guest.volume import lay_out, tool
from coldbench.sizes import GIB, MIB

ROOT_SIZE = 4 * GIB

_KERNEL_ARGS = (
    "console=ttyS0 console=tty0",  # the kernel's messages go to the run's log, too
    "no_timer_check",  # on a busy host the check fails and the kernel panics
    "tsc_early_khz=1000000",  # our QEMU's rate; on a busy host Linux's own measure is far off
)
_PROGRAM_FOLDERS = (
    *("/usr/bin", "/usr/sbin", "/usr/libexec", "/usr/local"),
    *("/usr/lib/x86_64-linux-gnu", "/usr/lib/systemd", "/usr/lib/cryptsetup"),
)
_GRUB = """GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX "{arguments}
"""
_AGENT = """[Unit]
Description=Takes the owner's commands from the second serial port
After=multi-user.target

[Service]
# The kernel's messages would break into a prompt on the first console.
ExecStartPre=sh -c "setlogcons 12 < /dev/tty12"
ExecStart=/usr/local/bin/coldbench-agent --service
StandardError=append:/dev/kmsg
"""
_PATIENCE = """[Manager]
# An emulator on a busy host can take far longer than any computer.
DefaultDeviceTimeoutSec=1h
DefaultTimeoutStartSec=1h
"""

# The boot disk, in MiB: GRUB for the BIOS, then the EFI system partition, then /boot.
_ESP_START, _BOOT_START, _DISK_END = 1, 8, 200
_SECTORS = MIB // 512

# GRUB asks the block devices under / and /boot what they are. There are none yet, so these answer.
_STAND_INS = {
    "/usr/sbin/grub-probe": f"""#!/bin/sh
case "$*" in
*device\\ /) echo /dev/mapper/{VOLUME_NAME} ;;
*=device*|*-t\\ device*) echo /dev/vda2 ;;
*vda2*fs_uuid*|*fs_uuid*vda2*) echo {BOOT_UUID} ;;
*fs_uuid*|*partuuid*) exit 1 ;;
*=fs*|*-t\\ fs*) echo ext2 ;;
*partmap*) echo msdos ;;
esac
""",
    "/usr/bin/grub-mkrelpath": '#!/bin/sh\necho "${1#/boot}"\n',
}
_ADD_FILES = f"tar -cC {SHARED}/files . | tar -xC / --keep-directory-symlink --no-overwrite-dir"
_GRUB_IMAGE = "grub-mkimage --prefix='(,msdos2)/grub' part_msdos ext2"
_MKFS = "mke2fs -q -t ext4 -b 4096 -E lazy_itable_init=0"
_SCRIPT = f"""{RESTORE_OWNERS}
for tool in {" ".join(_STAND_INS)}; do
    dpkg-divert --rename --add $tool && cp {SHARED}/stand-ins$tool $tool
done
{_ADD_FILES}
if ls {SHARED}/debs/*.deb; then {INSTALL} {SHARED}/debs/*.deb; {_ADD_FILES}; fi
systemctl add-wants graphical.target coldbench-agent.service
systemctl mask getty@tty1.service serial-getty@ttyS0.service
sh -e {SHARED}/setup
mkdir -p /boot/grub {MOUNT_POINT}
cp -r /usr/lib/grub/i386-pc /usr/lib/grub/x86_64-efi /boot/grub
rm -rf /boot/grub/x86_64-efi/monolithic
update-grub
/usr/lib/systemd/systemd-update-done  # As on a machine that has booted before.
for tool in {" ".join(_STAND_INS)}; do rm $tool && dpkg-divert --rename --remove $tool; done
cp /var/lib/dpkg/status {OUT}/status

disk={OUT}/boot.img
truncate -s {_DISK_END}M $disk
sfdisk -q $disk <<END
start={_ESP_START}M, size={_BOOT_START - _ESP_START}M, type=ef
start={_BOOT_START}M, type=83, bootable
END
{_GRUB_IMAGE} biosdisk -O i386-pc -o /run/core.img
dd if=/usr/lib/grub/i386-pc/boot.img of=$disk bs=440 count=1 conv=notrunc
dd if=/run/core.img of=$disk seek=1 conv=notrunc
mkdir -p /run/EFI/BOOT
{_GRUB_IMAGE} -O x86_64-efi -o /run/EFI/BOOT/BOOTX64.EFI
mformat -i $disk@@{_ESP_START}M -T {(_BOOT_START - _ESP_START) * _SECTORS} -h 64 -s 32 ::
mcopy -i $disk@@{_ESP_START}M -s /run/EFI ::
{_MKFS},nodiscard,offset={_BOOT_START * MIB} -F -U {BOOT_UUID} -d /boot $disk \\
    {_DISK_END - _BOOT_START}M
rm -rf /boot/*
{_MKFS} -N 100000 -J size=16 -d {WHOLE_TREE} {OUT}/root.img {ROOT_SIZE // MIB}M
"""


@dataclass(frozen=True)
class Disks:
    folder: Path

    @property
    def boot(self) -> Path:
        """It boots from the BIOS and from UEFI alike."""
        return self.folder / "boot.img"

    @property
    def root(self) -> Path:
        return self.folder / "root.img"

    @property
    def versions(self) -> dict[str, str]:
        return package_versions(self.folder / "status")

    def vmlinux(self) -> Path:
        """The kernel that GRUB boots by default, as an ELF file."""

        def recipe(build: Build) -> None:
            def fetched(path: str) -> Path:
                partition = f"{self.boot}?offset={_BOOT_START * MIB}"
                tool("debugfs", "-R", f"dump {path} fetched", partition, cwd=build.work)
                return build.work / "fetched"

            menu = fetched("/grub/grub.cfg").read_text()
            write_vmlinux(build, fetched(re.findall(r"^\s*linux\s+(\S+)", menu, re.MULTILINE)[0]))

        return cached("debian-13-kernel", [self.folder.name], recipe) / "vmlinux"

    def copy_programs(self, into: Path) -> None:
        """Copy the root's programs and libraries into a folder."""
        for number, folder in enumerate(_PROGRAM_FOLDERS):
            (target := into / str(number)).mkdir(parents=True)
            tool("debugfs", "-R", f"rdump {folder} .", self.root, cwd=target)


def disks(spec: GuestSpec) -> Disks:
    """Install a guest's packages, .deb files and files, and run its setup; or find that cached."""
    below, ours = base(), programs()
    iommu = ["amd_iommu=off"] if spec.iommu is False else []
    arguments = " ".join([*_KERNEL_ARGS, *iommu, *spec.kernel_args])
    grub = _GRUB.format(arguments=shlex.quote(arguments))
    files = [
        *(GuestFile(f"usr/local/bin/{p.name}", p, True) for p in sorted(ours.iterdir())),
        GuestFile("etc/systemd/system/coldbench-agent.service", _AGENT.encode()),
        GuestFile("etc/default/grub.d/coldbench.cfg", grub.encode()),
        GuestFile("etc/systemd/system.conf.d/coldbench.conf", _PATIENCE.encode()),
        *spec.files,
    ]
    files = list({file.parts: file for file in files}.values())  # Of two, the later wins.
    setup = "\n".join(spec.setup)

    def recipe(build: Build) -> None:
        shared = sandbox.shared(build)
        if spec.packages or spec.debs:
            (debs := shared / "debs").mkdir()
            own = [Path(shutil.copyfile(d, debs / f"{n}.deb")) for n, d in enumerate(spec.debs)]
            download(build, SUITE, [*spec.packages, *own], debs, below.status)
        below.unpack(build)
        lay_out(files, shared / "files")
        stand_ins = (GuestFile(path, text.encode(), True) for path, text in _STAND_INS.items())
        lay_out(stand_ins, shared / "stand-ins")
        (shared / "setup").write_text(setup)
        sandbox.run(build, _SCRIPT, [build.out / n for n in ("boot.img", "root.img", "status")])

    inputs: list[Path | str] = [_SCRIPT, repr(_STAND_INS), below.folder.name, setup, *spec.debs]
    inputs += [repr(sorted(set(spec.packages)))]
    inputs += [
        repr((file.parts, file.mode, hashlib.sha256(file.read()).hexdigest())) for file in files
    ]
    return Disks(cached("debian-13-disks", inputs, recipe))

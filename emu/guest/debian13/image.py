"""From a guest's description to the two disks from which a machine boots Debian 13."""

from pathlib import Path
from typing import Any

from coldbench.emu.guest.debian13.base import PACKAGES
from coldbench.emu.guest.debian13.disks import disks
from coldbench.emu.guest.debian13.volume import copy_sparse, make_root, make_stand_in
from coldbench.emu.guest.image import VOLUME_FILE, GuestImage
from coldbench.emu.guest.kernel import module_name, read_module
from coldbench.emu.guest.planting import MOUNT_POINT, VOLUME_NAME, secret_files
from coldbench.emu.guest.spec import GuestFile, GuestSpec, Plant
from coldbench.emu.machine import DEFAULT_TIMEOUT, Disk, Machine, MachineConfig, SnapshotPoint
from coldbench.errors import InputError
from coldbench.sizes import MIB

MIN_MEMORY = 512 * MIB
MODULE_FOLDER = f"{MOUNT_POINT}/modules"
PROMPT = f"Please unlock disk {VOLUME_NAME}:"
BOOT_TIMEOUT = 4 * DEFAULT_TIMEOUT


def wait_for_prompt(machine: Machine) -> None:
    """Return once the initramfs asks for the root's password."""
    machine.wait_for_screen(PROMPT, stage="booting to the initramfs", timeout=BOOT_TIMEOUT)


def prepare(spec: GuestSpec, plant: Plant, directory: Path, **hardware: Any) -> GuestImage:
    """Write a guest's own boot disk and encrypted root into the machine's directory.

    `hardware` takes the fields of MachineConfig, such as `memory`, `cpus` and `firmware`.
    """
    if spec.kernel:
        raise InputError("debian-13 boots the kernel of a package; give yours as a .deb")
    if spec.plain_key:
        raise InputError("debian-13 has a LUKS volume, which its initramfs opens")
    modules = {module_name(module.path): module for module in spec.extra_modules}
    files = [
        *(GuestFile(f"modules/{n}.ko", read_module(m.path)) for n, m in modules.items()),
        *secret_files(plant),
        *spec.volume_files,
    ]
    built = disks(spec)
    boot, root = directory / "boot.img", directory / VOLUME_FILE
    directory.mkdir(parents=True, exist_ok=True)
    copy_sparse(built.boot, boot)
    make_root(root, built.root, files, plant.disk_key, plant.password)

    installed = built.versions
    versions = {name: installed[name] for name in (*PACKAGES, *spec.packages) if name in installed}
    versions["debian-13"] = installed["base-files"]
    point = SnapshotPoint(wait_for_prompt, unread=(root,), stand_in=make_stand_in)
    config = MachineConfig(
        None, directory, disks=(Disk(boot), Disk(root)), snapshot=point, **hardware
    )
    return GuestImage(spec, plant, config, {n: m.parameters for n, m in modules.items()}, versions)

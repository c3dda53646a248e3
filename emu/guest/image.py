"""From a guest's description to the files that a machine boots."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coldbench.emu.guest.archive import write_archive
from coldbench.emu.guest.channel import Channel
from coldbench.emu.guest.kernel import (
    dependencies,
    load_order,
    module_name,
    read_image,
    read_module,
    stock_kernel,
)
from coldbench.emu.guest.planting import secret_files
from coldbench.emu.guest.root import BASE_PACKAGES, programs, root_disk
from coldbench.emu.guest.shell import BOOTING
from coldbench.emu.guest.spec import GuestFile, GuestSpec, Kernel, Plant
from coldbench.emu.guest.unpacked import unpacked_kernel
from coldbench.emu.guest.volume import make_luks_volume, make_plain_volume
from coldbench.emu.machine import DEFAULT_TIMEOUT, Disk, Machine, MachineConfig, SnapshotPoint
from coldbench.errors import InputError
from coldbench.sizes import MIB

MIN_MEMORY = 256 * MIB
MODULE_FOLDER = "/lib/modules"
VOLUME_FILE = "volume.img"

_PARCEL_STEP = 16 * MIB  # Guests share a snapshot only if their disks have the same sizes.
_MAX_COMMAND_LINE = 2047  # Linux's COMMAND_LINE_SIZE on x86, less the terminator
_KERNEL_ARGS = (
    "console=ttyS0",
    "quiet",
    "no_console_suspend",
    "no_timer_check",  # on a busy host the check fails and the kernel panics
    "tsc_early_khz=1000000",  # our QEMU's rate; on a busy host Linux's own measure is far off
    # The rest saves time under emulation. None of it changes what the kernel keeps in RAM.
    "maxcpus=1",  # each patch of the kernel's code interrupts every CPU; /init starts the others
    "mitigations=off",
    "cryptomgr.notests",
    "tsc=reliable",
    "nowatchdog",
    "audit=0",
    "lpj=4000000",  # no timing of the delay loop: the TSC's ticks in a jiffy of 4 ms
    "i8042.noaux",
    "initcall_blacklist=jent_mod_init,crypto_kdf108_init,bpf_tcp_ca_kfunc_init",
)
# /init loads these before the root is there. It lets the AES-NI driver refuse a CPU without it.
_EARLY_MODULES = ("virtio_blk", "crc32c_generic", "ext4", "overlay", "aesni_intel", "xts")
_VOLUME_MODULES = ("dm_crypt",)
_USB_MODULES = ("xhci_pci", "usbhid", "hid_generic")


@dataclass(frozen=True)
class GuestImage:
    """A guest ready to boot on a machine made from `config`."""

    spec: GuestSpec
    plant: Plant | None
    config: MachineConfig
    modules: dict[str, str]
    """The modules to load from MODULE_FOLDER, in order, each with its parameters."""
    versions: dict[str, str]

    @property
    def volume(self) -> Path:
        """The encrypted volume, the guest's /dev/vdb."""
        return self.config.log_dir / VOLUME_FILE

    def equipped(self, equip: Callable[[MachineConfig], MachineConfig]) -> "GuestImage":
        """The same guest on a changed machine."""
        config = equip(self.config)
        return replace(self, config=_with_snapshot(config) if config.snapshot else config)


def build_guest() -> None:
    """Fill the cache with all that the default guest needs."""
    unpacked_kernel()
    root_disk()


def prepare(spec: GuestSpec, plant: Plant | None, directory: Path, **hardware: Any) -> GuestImage:
    """Write a guest's initramfs and parcel, and its volume if it has secrets, into `directory`.

    `hardware` takes the fields of MachineConfig, such as `memory`, `cpus` and `keyboard`.
    """
    if spec.debs or spec.setup:
        raise InputError("the small system installs nothing: debs and setup need debian-13")
    arguments = [*_KERNEL_ARGS, "iommu.strict=1" if spec.iommu else "amd_iommu=off"]
    config = MachineConfig(
        kernel=spec.kernel.image if spec.kernel else unpacked_kernel() / "bzImage",
        log_dir=directory,
        initrd=directory / "initramfs.cpio",
        cmdline=" ".join([*arguments, *spec.kernel_args]),
        **hardware,
    )
    if config.memory < MIN_MEMORY:
        raise InputError(f"a Linux guest needs at least {MIN_MEMORY // MIB} MiB of memory")
    if len(config.cmdline.encode()) > _MAX_COMMAND_LINE:
        raise InputError(f"the kernel's arguments come to more than {_MAX_COMMAND_LINE} bytes")

    kernel = spec.kernel or stock_kernel().kernel
    versions = {"kernel": "custom" if spec.kernel else stock_kernel().version}
    versions["kernel-sha256"] = hashlib.sha256(read_image(kernel.image)).hexdigest()
    root = root_disk(spec.packages)
    named = {*BASE_PACKAGES, *spec.packages}
    versions |= {name: version for name, version in root.packages.versions.items() if name in named}

    usb = _USB_MODULES if config.keyboard != "ps2" else ()
    early, late, modules = _modules(spec, kernel, [*_VOLUME_MODULES, *usb])
    init = GuestFile("init", programs() / "init", executable=True)
    directory.mkdir(parents=True, exist_ok=True)
    write_archive(directory / "initramfs.cpio", [init, *early], folders=["modules"])
    # What differs between seeds, defences and mutants arrives after the snapshot.
    write_archive(parcel := directory / "parcel.img", [*late, *spec.files])
    os.truncate(parcel, (parcel.stat().st_size // _PARCEL_STEP + 1) * _PARCEL_STEP)

    disks = [Disk(root.disk, read_only=True)]
    if plant:
        files = [*secret_files(plant), *spec.volume_files]
        if spec.plain_key:
            make_plain_volume(directory / VOLUME_FILE, files, spec.plain_key, journal=spec.journal)
        else:
            make_luks_volume(
                directory / VOLUME_FILE, files, plant.disk_key, plant.password, journal=spec.journal
            )
        disks.append(Disk(directory / VOLUME_FILE))
    config = replace(config, disks=(*disks, *config.disks), parcel=parcel)
    if not spec.kernel:  # Another kernel may draw a key as it boots.
        config = _with_snapshot(config)
    return GuestImage(spec, plant, config, modules, versions)


def _with_snapshot(config: MachineConfig) -> MachineConfig:
    """Until it takes its first command, Linux has read no disk but the root."""
    assert config.parcel
    unread = (config.parcel, *(disk.path for disk in config.disks[1:]))
    return replace(config, snapshot=SnapshotPoint(_wait_for_agent, unread=unread))


def _wait_for_agent(machine: Machine) -> None:
    Channel(machine).wait_for_first_byte(stage=BOOTING, timeout=DEFAULT_TIMEOUT)


def _modules(
    spec: GuestSpec, kernel: Kernel, usual: list[str]
) -> tuple[list[GuestFile], list[GuestFile], dict[str, str]]:
    """The modules that /init loads, those that load later, and the parameters of the latter."""
    given = (entry.strip().partition(" ") for entry in spec.modules)
    parameters = {module_name(name): rest for name, _, rest in given}
    extra = {module_name(m.path): read_module(m.path) for m in spec.extra_modules}
    needed = [name for each in extra.values() for name in dependencies(each) if name not in extra]

    early = load_order(kernel, _EARLY_MODULES)
    for name in early:
        if parameters.get(name):
            raise InputError(f"the module {name} loads before the root, and takes no parameters")
    with_usual = load_order(kernel, [*_EARLY_MODULES, *usual])
    if not any(parameters.get(name) or name in extra for name in with_usual):
        early = with_usual
    late = load_order(kernel, [*usual, *parameters, *needed])
    late = {name: module for name, module in late.items() if name not in early} | extra
    parameters |= {module_name(module.path): module.parameters for module in spec.extra_modules}

    return (
        [GuestFile(f"modules/{i:02}-{name}.ko", early[name]) for i, name in enumerate(early)],
        [GuestFile(f"{MODULE_FOLDER}/{name}.ko", late[name]) for name in late],
        {name: parameters.get(name, "") for name in late},
    )

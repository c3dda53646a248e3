"""The q35 board that a MachineConfig describes, as QEMU's command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from coldbench.emu.machine import C_BIT, Disk, MachineConfig
from coldbench.emu.memory import Range
from coldbench.emu.qemu import ovmf
from coldbench.emu.qemu.build import BINARY, qemu
from coldbench.emu.seabios.build import BIOS, VGA_BIOS, seabios
from coldbench.sizes import MIB

VIDEO_MEMORY = Range(0, 4 * MIB)
BIOS_SHADOW = Range(0xC0000, 0x100000)  # The RAM that the firmware itself runs from.
VGA_WINDOW = Range(0xA0000, 0xC0000)  # The bus decodes this to the card, hiding the RAM.
VGA = "/machine/peripheral/vga"
SME = "/machine/peripheral/sme"
SPARE_PORT = "spare"
GUEST_ADDRESS = "10.0.2.15"  # Where the card's network expects the guest, in a /24.

# pc_q35_init(): from this size on, RAM is split around a hole from 2 GiB to 4 GiB.
_SPLIT_FROM = 0xB000_0000
_HOLE = Range(2 << 30, 4 << 30)

_DMA_SLOT = 0x10  # Out of the way, so that the other devices sit where they do without it.
_FABRIC_SLOT = 0x18  # Where AMD's chipsets have the register that lifts SKINIT's guard.
_XHCI = "qemu-xhci,id=xhci"
_KEYBOARD_DEVICES = {
    "ps2": [],
    "usb": [_XHCI, "usb-kbd,id=keyboard,bus=xhci.0,port=1"],
    "usb-hub": [_XHCI, "usb-hub,bus=xhci.0,port=1", "usb-kbd,id=keyboard,bus=xhci.0,port=1.2"],
}


def ram_ranges(memory: int) -> tuple[Range, ...]:
    if memory < _SPLIT_FROM:
        return (Range(0, memory),)
    return Range(0, _HOLE.start), Range(_HOLE.end, memory + _HOLE.size)


def keyboard_path(config: MachineConfig) -> str:
    """Where the keyboard is in QEMU's object tree, as a path's unique ending."""
    return "ps2kbd" if config.keyboard == "ps2" else "/machine/peripheral/keyboard"


def ports(config: MachineConfig) -> list[str]:
    """The names of the sockets that join the harness to the emulator."""
    return ["qmp", "console", "channel"] + ["tpm"] * config.tpm + ["dma"] * config.dma_device


def option_value(path: Path) -> str:
    """A path as the value of a QEMU option, where a comma must be doubled."""
    return str(path.absolute()).replace(",", ",,")


def _firmware(config: MachineConfig) -> list[tuple[str, str]]:
    if config.firmware == "bios":
        return [("-bios", str(seabios() / BIOS))]
    chips = (ovmf.code(), "on"), (ovmf.variables(config.log_dir), "off")
    return [
        ("-drive", f"if=pflash,format=raw,readonly={read_only},file={option_value(file)}")
        for file, read_only in chips
    ]


def _drive(disk: Disk, name: str) -> tuple[str, str]:
    path = option_value(disk.path)
    if not disk.overlaid:
        read_only = "on" if disk.read_only else "off"
        # Every pause flushes the disks. The host's cache outlasts a guest's power cut anyway.
        file = f"driver=file,filename={path},cache.no-flush=on"
        return "-blockdev", f"node-name={name},{file},read-only={read_only}"
    # QEMU keeps the writes in a temporary file with no name, and opens no backing file.
    image = f"driver={disk.overlaid},file.driver=file,file.filename={path}"
    no_backing = ",backing=" if disk.overlaid == "qcow2" else ""
    errors = "werror=report"  # By default a full disk would pause the machine for ever.
    return "-drive", f"if=none,id={name},{image}{no_backing},snapshot=on,{errors}"


def command_line(
    config: MachineConfig,
    sockets: Mapping[str, int],
    ram_fd: int,
    video_fd: int,
    module_fds: Sequence[int] = (),
) -> list[str]:
    """Starts QEMU with its CPUs stopped."""
    emulator, firmware = qemu(), seabios()
    cpu = ["max", "la57=off", *(f"{name}=off" for name in config.without_features)]
    if config.sme:
        cpu += [f"phys-bits={C_BIT.bit_length()}", "min-xlevel=0x8000001f"]
    ram = f"size={config.memory},mem-path=/proc/self/fd/{ram_fd},share=on,dump=off"
    options = [
        ("-L", str(emulator)),
        *_firmware(config),
        ("-machine", "q35,memory-backend=ram,sata=off,smbus=off"),
        ("-global", "ICH9-LPC.disable_s3=0"),
        ("-accel", "tcg,thread=multi,tb-size=256"),
        ("-cpu", ",".join(cpu)),
        ("-smp", str(config.cpus)),
        ("-object", f"memory-backend-file,id=ram,{ram}"),
        ("-display", "none"),
        *(("-chardev", f"socket,id={name},fd={fd}") for name, fd in sockets.items()),
        ("-mon", "qmp,mode=control"),
        ("-serial", "chardev:console"),
        ("-serial", "chardev:channel"),
    ]
    if config.kernel:
        options += [("-kernel", str(config.kernel.absolute())), ("-append", config.cmdline)]
    # The IOMMU translates only the devices that come after it.
    devices = ["amd-iommu,intremap=off"] * config.iommu
    devices.append(
        f"VGA,id=vga,vgamem_mb={VIDEO_MEMORY.size // MIB},vram-fd={video_fd},"
        f"romfile={option_value(firmware / VGA_BIOS)}"
    )
    if config.sme:
        devices.append("amd-sme,id=sme")
        # A disk reaches encrypted pages through a buffer, which by default holds only one.
        options.append(("-global", f"virtio-blk-pci.x-max-bounce-buffer-size={256 * MIB}"))
    parcel = (Disk(config.parcel, read_only=True),) if config.parcel else ()
    for index, disk in enumerate((*config.disks, *parcel)):
        options.append(_drive(disk, f"disk{index}"))
        if disk.cdrom:
            devices += [f"ich9-ahci,id=sata{index}", f"ide-cd,drive=disk{index},bus=sata{index}.0"]
            continue
        # Without iommu_platform a virtio device would go round the IOMMU and the guard.
        devices.append(f"virtio-blk-pci,drive=disk{index},disable-legacy=on,iommu_platform=on")
    if config.network:
        options.append(("-netdev", "user,id=network,restrict=on,ipv6=off"))
        devices.append("virtio-net-pci,netdev=network,disable-legacy=on,iommu_platform=on,romfile=")
    if "skinit" not in config.without_features:
        devices.append(f"amd-fabric,addr={_FABRIC_SLOT:#x}")
    devices += _KEYBOARD_DEVICES[config.keyboard]
    devices.append(f"pcie-root-port,id={SPARE_PORT},chassis=99")  # Empty, for an attacker's card.
    if config.dma_device:
        devices.append(f"dma-probe,chardev=dma,addr={_DMA_SLOT:#x}")
    if config.tpm:
        options.append(("-tpmdev", "emulator,id=swtpm,chardev=tpm"))
        # The physical-presence interface lets a guest have QEMU itself clear RAM at a reset,
        # which would pass for protection.
        devices.append(f"tpm-{config.tpm_interface},tpmdev=swtpm,ppi=off")
    if config.initrd:
        options.append(("-initrd", str(config.initrd.absolute())))
    if module_fds:  # Not by name, because a space would end a module's name.
        options.append(("-initrd", ",".join(f"/proc/self/fd/{fd}" for fd in module_fds)))
    if config.follow:
        options.append(("-follow", config.follow))
    if config.plugin:
        # QEMU gives plugins no quick way to read RAM, so they are told where to map it.
        view = f"ram=/proc/self/fd/{ram_fd},low-ram={ram_ranges(config.memory)[0].size}"
        options.append(("-plugin", f"{config.plugin},{view}"))
    options += [("-device", device) for device in devices]
    words = [word for option in options for word in option]
    return [str(emulator / BINARY), "-S", "-nodefaults", *words, *config.extra_args]

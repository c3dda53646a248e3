"""What a run's record says about a QEMU machine."""

from coldbench.emu import swtpm
from coldbench.emu.cache import sha256
from coldbench.emu.machine import MachineConfig
from coldbench.emu.qemu import ovmf
from coldbench.emu.qemu.build import BINARY, qemu
from coldbench.emu.seabios.build import BIOS, seabios


def versions(config: MachineConfig) -> dict[str, str]:
    result = {"swtpm": swtpm.version()}
    for name, file in (("qemu", qemu() / BINARY), ("seabios", seabios() / BIOS)):
        result[name] = (file.parent / "version").read_text()
        result[f"{name}-sha256"] = sha256(file)
    if config.firmware == "uefi":
        result |= {"ovmf": ovmf.version(), "ovmf-sha256": sha256(ovmf.code())}
    return result


def emulated(config: MachineConfig, from_snapshot: bool) -> tuple[str, ...]:
    facts = {
        "The CPU and chipset are QEMU's: there are no caches, and RAM is not real DRAM.": True,
        "SKINIT is emulated, with its 64 KiB guard against DMA and the register that lifts it.": (
            "skinit" not in config.without_features
        ),
        "SME is emulated: XTS-AES-128 by address, under a key that a reset or S3 replaces.": (
            config.sme
        ),
        "The TPM is swtpm, and its bus carries whole commands.": config.tpm,
        "The AMD IOMMU is emulated, without interrupt remapping or an event log.": config.iommu,
        "The attacker's PCI card is emulated, and does not forge its bus address.": (
            config.dma_device
        ),
        "The firmware's clearing of RAM at a reset is done by the harness.": (
            config.clear_ram_on_reset
        ),
        "The machine started from a snapshot of a boot, taken before any secret existed.": (
            from_snapshot
        ),
    }
    return tuple(fact for fact, applies in facts.items() if applies)

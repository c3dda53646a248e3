"""DMA: a hostile PCI device reads and writes memory through the machine's own DMA path."""

from dataclasses import replace

from pydantic import Field

from coldbench.attacks.base import Ability, Attack, Capture, State, Target
from coldbench.config.settings import Settings
from coldbench.emu.guest import GuestSpec
from coldbench.emu.machine import MachineConfig
from coldbench.errors import BrokenError

SHIELDED = "shielded"
"""In `Exposure.places`, the start of the name of each region that no device may change."""

CANNOT_WRITE = "a device cannot change the shielded code and data"

IMPLANT_AFTER, IMPLANT = "implant after", "implant"
"""In `Exposure.facts`: code of the defence's to look for, and code to write just after it."""

_WRITE_STEP = 4096  # An IOMMU decides page by page.
_WRITE_SIZE = 8


class DmaSettings(Settings):
    iommu: bool = Field(False, description="the guest's own OS turns its IOMMU on")
    implant: bool = Field(False, description="first patch the defence's code to spill its key")
    c_bit: bool = Field(False, description="with SME, also read RAM by addresses with the C-bit")


class Dma(Attack):
    summary = "Read all of RAM, and try to write it, from a bus-master PCI device."
    settings_type = DmaSettings
    settings: DmaSettings
    can = Ability.READ_RAM
    route = "device"
    checks = (CANNOT_WRITE,)
    _notes: tuple[str, ...] = ()

    def __init__(self, settings: DmaSettings) -> None:
        super().__init__(settings)
        if settings.implant:
            self.can |= Ability.PATCH_CODE
            self.facts = (*self.facts, IMPLANT)
        if settings.c_bit:
            self.can |= Ability.READ_DECRYPTED

    def equip(self, config: MachineConfig) -> MachineConfig:
        return replace(config, dma_device=True)

    def guest_spec(self) -> GuestSpec:
        return GuestSpec(iommu=self.settings.iommu)

    def obstacle(self, state: State) -> str | None:
        # Linux switches the IOMMU off on its way to S3, but not for suspend-to-idle.
        return "the guest's IOMMU" if self.settings.iommu and state != "asleep" else None

    def for_controls(self) -> Settings:
        return self.settings.model_copy(update={"iommu": False, "implant": False})

    def prepare(self, target: Target) -> None:
        self._notes = (_implant(target),) if self.settings.implant else ()

    def reaches(self, target: Target, address: int) -> bool:
        """The device itself reads each copy, so an IOMMU has its say at every instant."""
        machine = target.machine
        got = machine.dma_read(address, 1)
        return not got.blocked and got.data == machine.read(address, 1)

    def capture(self, target: Target) -> Capture:
        images = [target.machine.dma_dump(target.directory / "ram.raw")]
        if self.settings.c_bit:
            images.append(target.machine.dma_dump(target.directory / "c-bit.raw", c_bit=True))
        return Capture(tuple(images), notes=self._notes)

    def check(self, name: str, target: Target) -> bool:
        """Invert a word in every shielded page, and see from the chips' side if any changed."""
        places = [p for key, p in target.exposure().places.items() if key.startswith(SHIELDED)]
        if name != CANNOT_WRITE or not places:
            raise BrokenError(f"dma has no way to check that {name}")
        machine = target.machine
        for place in places:
            for address in range(place.address, place.address + place.size, _WRITE_STEP):
                inverted = bytes(byte ^ 0xFF for byte in machine.read(address, _WRITE_SIZE))
                machine.dma_write(address, inverted)
                if machine.read(address, _WRITE_SIZE) == inverted:
                    return False
        return True

    def emulated(self) -> tuple[str, ...]:
        return (
            "DMA: a PCI device of ours, which is a bus master whatever the guest says, and works "
            "even in S3, when a real bus has no power.",
        )


def _implant(target: Target) -> str:
    """Patch each copy of the code that the defence's binary shows, and let the owner work on."""
    facts = target.exposure().facts
    code, patch = facts[IMPLANT_AFTER], facts[IMPLANT]
    assert isinstance(code, bytes) and isinstance(patch, bytes)
    image = target.machine.dma_dump(target.directory / "ram.raw")
    ends = [address + len(code) for address in image.find(code)]
    image.path.unlink()
    if not ends and not image.blocked:
        raise BrokenError("the code to patch is not in RAM, so nothing was implanted")
    for address in ends:
        target.machine.dma_write(address, patch)
    target.intact()
    return f"The device wrote its implant to {len(ends)} place(s)."

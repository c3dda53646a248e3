"""An attack: a PCI device stays plugged in, and reads all of RAM several times over."""

from dataclasses import replace

from pydantic import Field

from coldbench.plugins import Ability, Attack, Capture, MachineConfig, Settings, Target


class StakeoutSettings(Settings):
    passes: int = Field(2, ge=1, le=16, description="how many times to read RAM")


class Stakeout(Attack):
    """A running machine moves its data, so a later pass can catch what an earlier one missed."""

    summary = "Read all of RAM several times from a PCI device."
    settings_type = StakeoutSettings
    settings: StakeoutSettings
    can = Ability.READ_RAM
    route = "device"

    def equip(self, config: MachineConfig) -> MachineConfig:
        return replace(config, dma_device=True)

    def capture(self, target: Target) -> Capture:
        images = []
        for number in range(1, self.settings.passes + 1):
            image = target.machine.dma_dump(target.directory / f"pass-{number}.raw")
            images.append(replace(image, name=f"pass {number}"))
        return Capture(tuple(images))

    def emulated(self) -> tuple[str, ...]:
        return ("Stakeout: the device is a bus master whatever the guest says.",)

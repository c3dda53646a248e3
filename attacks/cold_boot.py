"""Cold boot: cut the power, and read the memory chips in another machine."""

from typing import Literal, Self

from pydantic import Field, model_validator

from coldbench.attacks.base import Ability, Attack, Capture, PowerLoss, Target
from coldbench.attacks.retention import HALVING, MODULES, ModuleName
from coldbench.attacks.snapshot import disk_images
from coldbench.config.settings import Settings, Size
from coldbench.sizes import KIB


class ColdBootSettings(Settings):
    decay: float | None = Field(None, ge=0, le=1, description="share of charged bits lost")
    seconds: float | None = Field(None, ge=0, le=1e9, description="time without power")
    temperature: float = Field(20, ge=-200, le=125, description="of the module, in °C")
    module: ModuleName = Field("ddr4-desktop", description="whose measured curve `seconds` uses")
    halving: float = Field(HALVING, ge=1, le=100, description="°C that halve retention")
    reverse: float = Field(0.001, ge=0, lt=0.5, description="share of discharged bits that flip")
    ground: Literal["stripes", "zeros", "ones"] = Field("stripes", description="what bits decay to")
    stripe: Size = Field(64 * KIB, ge=4 * KIB, description="length of a ground-state stripe")
    scramble: bool = Field(False, description="a DDR3-style scrambler")

    @model_validator(mode="after")
    def _none_is_ignored(self) -> Self:
        changed = {name for name, value in self if value != type(self).model_fields[name].default}
        if {"decay", "seconds"} <= changed:
            raise ValueError("set either decay or seconds, not both")
        if self.seconds is None and (idle := changed & {"temperature", "module", "halving"}):
            raise ValueError(f"{min(idle)} has no effect without seconds")
        if not changed & {"decay", "seconds"} and (idle := changed - {"scramble"}):
            raise ValueError(f"{min(idle)} has no effect without decay or seconds")
        return self


class ColdBoot(Attack):
    summary = "Read the memory chips directly, with or without decay."
    settings_type = ColdBootSettings
    settings: ColdBootSettings
    states = (*Attack.states, "off")
    machines = ("qemu", "bochs")
    can = Ability.READ_RAM

    def capture(self, target: Target) -> Capture:
        # A copy of the chips at one instant is what a power cut leaves before any decay. Taking
        # it without the cut lets the same boot show that the owner gets the data back.
        images = (*target.machine.dump(target.directory), *disk_images(target))
        return Capture(images, loss=self.power_loss())

    def power_loss(self) -> PowerLoss | None:
        s = self.settings
        fraction = s.decay
        if s.seconds is not None:
            fraction = MODULES[s.module].decay(s.seconds, s.temperature, s.halving)
        if not fraction and not s.scramble:
            return None
        reverse = s.reverse if fraction else 0
        return PowerLoss(fraction or 0, reverse, s.ground, s.stripe, s.scramble)

    def emulated(self) -> tuple[str, ...]:
        s, loss = self.settings, self.power_loss()
        lines = ["Cold boot: claims are judged on a perfect copy of the memory chips."]
        if loss:
            lines.append(f"Decay: each charged bit is lost with probability {loss.fraction:.3g}.")
        if s.seconds is not None:
            lines.append(
                f"Retention: the curve of {MODULES[s.module].source}, taken to "
                f"{s.temperature:g} °C by assuming that it halves every {s.halving:g} °C."
            )
        if s.scramble:
            lines.append("Scrambling: a short keystream that repeats, new at each boot.")
        return tuple(lines)

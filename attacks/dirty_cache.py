"""A power cut that the caches do not survive: a wipe that is still in one never reaches DRAM."""

import weakref

from coldbench.attacks.base import Ability, Attack, Target
from coldbench.emu.machine import MachineConfig
from coldbench.emu.trace.tracer import Tracer
from coldbench.errors import BrokenError

FLUSHED = "what was wiped was flushed from the caches"


class DirtyCache(Attack):
    summary = "Cut the power before the caches write back, and see whether the wipes reached DRAM."
    needs = "the defence wipes nothing while it runs"
    can = Ability.DROP_CACHES
    checks = (FLUSHED,)
    states = ("awake",)

    def equip(self, config: MachineConfig) -> MachineConfig:
        self._tracer = Tracer([]).__enter__()
        weakref.finalize(self, self._tracer.__exit__)
        return self._tracer.equip(config)

    def check(self, name: str, target: Target) -> bool:
        with target.machine.paused():
            if not (regions := target.wiped()):
                raise BrokenError("the defence names no memory that it wipes")
            return all(
                not any(target.machine.read(region.address, region.size))
                and self._tracer.blank_in_dram(region.address, region.size)
                for region in regions
            )

    def emulated(self) -> tuple[str, ...]:
        return (
            "Caches: one endless cache for all CPUs, which writes a line back only when told to. "
            "Anything but zeros is taken to have reached DRAM at once.",
        )

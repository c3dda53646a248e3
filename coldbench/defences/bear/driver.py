"""Bear as a defence."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar

from coldbench.attacks.base import Attack
from coldbench.config.settings import Value
from coldbench.defences.base import CheckClaim, Claim, Defence
from coldbench.defences.bear import build, claims, victim
from coldbench.defences.bear.layout import MIN_DRAM
from coldbench.defences.bear.settings import NONE, BearSettings
from coldbench.emu.arm.board import MAX_DRAM
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.sizes import format_size
from coldbench.systems.steps import Do, Script
from coldbench.systems.victim import Victim
from coldbench.toolchain import native


class Bear(Defence):
    summary = "An ARM microkernel whose programs are in the clear only on the chip."
    settings_type = BearSettings
    settings: BearSettings
    states = ("awake",)
    min_memory = MIN_DRAM
    mutants = tuple(native.mutants(build.FOLDER))
    off: ClassVar[Mapping[str, Value]] = {"protect": NONE}
    paper = "coldbench.defences.bear.paper:PAPER"
    benchmark = "coldbench.defences.bear.bench"

    def claims(self, scenario: Scenario, attack: Attack) -> list[Claim | CheckClaim]:
        if scenario.memory > MAX_DRAM:
            raise InputError(f"Bear's board has up to {format_size(MAX_DRAM)} of memory")
        return claims.claims(self.settings, attack)

    def boot(
        self, scenario: Scenario, attack: Attack, directory: Path
    ) -> AbstractContextManager[Victim]:
        return victim.boot(scenario, self.settings, self.mutant, attack, directory)

    def last_steps(self, scenario: Scenario) -> Script:
        return [Do("crowding the vault off the chip", victim.BearVictim.crowd_out)]

    def flaw(self, mutant: str) -> str:
        return native.flaw(build.FOLDER, mutant)

    def emulated(self) -> tuple[str, ...]:
        return (
            "Bear's cipher is software on the CPU, where the paper's is an engine on the chip.",
        )

"""Boots the standard guest under HyperCrypt, and acts as its owner."""

from dataclasses import replace
from pathlib import Path

from coldbench.analysis.prove.spec import Proof
from coldbench.attacks.base import Attack, Exposure
from coldbench.attacks.dma import IMPLANT, SHIELDED
from coldbench.defences.base import CheckClaim, Claim
from coldbench.defences.hypercrypt import build, claims
from coldbench.defences.hypercrypt.hypervisor import Hypervisor
from coldbench.defences.hypercrypt.settings import HyperCryptSettings
from coldbench.defences.linux import LinuxDefence, LinuxVictim
from coldbench.defences.tresor import implant
from coldbench.emu.cache import sha256
from coldbench.emu.guest import MOUNT_POINT
from coldbench.emu.machine import Machine, MachineConfig
from coldbench.emu.memory import Range, Region, without
from coldbench.scenario import Scenario
from coldbench.secrets import BITS_PER_CHARACTER, Secret, typed_password
from coldbench.systems.steps import Do, Script
from coldbench.toolchain import native

PROMPT, RUNNING, REFUSED = (
    "hypercrypt: password: ",
    "hypercrypt: running",
    "hypercrypt: refused.*\n",
)
TRACE_FILE = "faults.trace"


def own_password(scenario: Scenario) -> str:
    return typed_password(scenario, claims.PASSWORD)


class HyperCrypt(LinuxDefence):
    summary = "A thin hypervisor that keeps all of a running Linux encrypted but a small window."
    settings_type = HyperCryptSettings
    settings: HyperCryptSettings
    states = ("awake", "s2idle")
    mutants = tuple(native.mutants(build.FOLDER))
    facts = (IMPLANT,)
    alone = "it runs beneath the whole guest, and keeps it from sleeping"
    unfollowable = "its key is made before Linux boots, and following starts after that"
    paper = "coldbench.defences.hypercrypt.paper:PAPER"
    benchmark = "coldbench.defences.hypercrypt.bench"
    hypervisor: Hypervisor
    """Of the machine that this driver started."""

    def claims(self, scenario: Scenario, attack: Attack) -> list[Claim | CheckClaim]:
        return claims.claims(self.settings, scenario, attack)

    @classmethod
    def proofs(cls) -> tuple[Proof, ...]:
        from coldbench.defences.hypercrypt.proofs import PROOFS

        return PROOFS

    def flaw(self, mutant: str) -> str:
        return native.flaw(build.FOLDER, mutant)

    def emulated(self) -> tuple[str, ...]:
        return (
            "HyperCrypt's key is in the emulator's own memory, which no attack here reads.",
            "No cache holds the window back from RAM, so all of it is exposed.",
        )

    def equip(self, config: MachineConfig) -> MachineConfig:
        assert config.kernel and config.initrd
        self._built = build.hypervisor(self.mutant)
        return replace(
            config,
            kernel=self._built / build.IMAGE,
            initrd=None,
            modules=(config.kernel, config.initrd),
            cmdline=f"{self.settings.command_line()} -- {config.cmdline}",
            snapshot=None,  # The hypervisor draws its key before Linux starts.
        )

    def before_boot(self, victim: LinuxVictim) -> None:
        self.start(victim.machine, own_password(victim.scenario))

    def start(self, machine: Machine, password: str = "") -> None:
        """Return once the hypervisor of an equipped machine runs its guest."""
        self.hypervisor = Hypervisor(machine, self._built)
        stage = "starting HyperCrypt"
        if self.settings.key == "password":
            machine.expect(PROMPT, stage=stage, failures=[REFUSED])
            machine.type(password + "\n")
        machine.expect(RUNNING, stage=stage, failures=[REFUSED])

    def last_steps(self, scenario: Scenario) -> Script:
        return [Do("starting to work", self._start_work)]

    def _start_work(self, victim: LinuxVictim) -> None:
        if self.settings.trace:
            (victim.directory / TRACE_FILE).write_bytes(self.hypervisor.trace())
        if self.settings.in_use and victim.scenario.state == "awake":
            victim.guest.run(f"use {MOUNT_POINT}/{claims.IN_USE}", stage="working on a secret")
        if self.settings.encrypt:
            self._key = self.hypervisor.key()  # Now, because a reset clears the registers.

    def exposure(self, victim: LinuxVictim) -> Exposure:
        """The cipher is TRESOR's, so TRESOR's implant fits."""
        image, status = self.hypervisor.image, self.hypervisor.status()
        arena, window = (
            Range(r.address, r.address + r.size) for r in (status.arena, status.window)
        )
        rest = without([arena], (window,) if window.size else ())
        tables = (Region("hypervisor's tables", span.start, span.size) for span in rest)
        return Exposure(
            unencrypted=tuple(region for region in (image, status.window, *tables) if region.size),
            places={f"{SHIELDED} {region.name}": region for region in (image, status.arena)},
            facts=implant.facts(),
        )

    def wiped(self, victim: LinuxVictim) -> list[Region]:
        return [self.hypervisor.symbols["hypercrypt_scratch"]]

    def secrets(self, victim: LinuxVictim) -> list[Secret]:
        if not self.settings.encrypt:
            return []
        found = [Secret(self._key, claims.MEMORY_KEY)]
        if self.settings.key == "password":
            typed = own_password(victim.scenario).encode()
            found.append(Secret(typed, claims.PASSWORD, BITS_PER_CHARACTER, "password"))
        return found

    def binaries(self) -> list[Path]:
        return [self._built / build.ELF]

    def versions(self) -> dict[str, str]:
        return {"hypercrypt-sha256": sha256(self._built / build.IMAGE)}

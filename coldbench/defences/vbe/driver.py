"""Boots the standard guest on our kernel, marks its programs, and acts as its owner."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from coldbench.attacks.base import Ability, Attack
from coldbench.config.settings import Settings, Value
from coldbench.defences.base import CheckClaim, Claim, standard_claims
from coldbench.defences.linux import LinuxDefence, LinuxVictim
from coldbench.defences.vbe import build, marking, power, use_case
from coldbench.defences.vbe.use_case import DOCUMENT, TYPED, UseCase
from coldbench.emu.guest import GuestSpec
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD, Secret

DATA_SETS = ("registers", "tty", "ipc", "keys", "volumes")
"""The kernel's own copies. The mutant `plain-NAME` leaves one set unencrypted."""

PACKAGES = ("attr", "hdparm", *use_case.PACKAGES)
# Told that string instructions are fast, Linux copies with them, and QEMU then encrypts bytewise.
_FAST_STRINGS = ("erms", "fsrm", "fsrs")


class VbeSettings(Settings):
    protect: Literal["all", "user", "none"] = Field(
        "all", description="marked programs and the kernel's copies, only the former, or mark none"
    )
    workload: Literal["standard", "use-case"] = Field(
        "standard", description="use-case: a user also logs in, runs GnuPG and edits the result"
    )


class Vbe(LinuxDefence):
    summary = "SME keeps marked processes out of persistent RAM; asleep is after a power failure."
    settings_type = VbeSettings
    settings: VbeSettings
    states = ("asleep", "awake", "s2idle")
    mutants = tuple(f"plain-{name}" for name in DATA_SETS)
    off: ClassVar[Mapping[str, Value]] = {"protect": "none"}
    alone = "it has a kernel of its own"
    breaks = (("dma", {"c-bit": True}),)
    paper = "coldbench.defences.vbe.paper:PAPER"
    benchmark = "coldbench.defences.vbe.bench"

    def claims(self, scenario: Scenario, attack: Attack) -> list[Claim | CheckClaim]:
        if Ability.READ_RAM not in attack.can:
            return []
        if scenario.state == "s2idle":
            raise InputError(
                "vbe does nothing for a sleep in which the CPU keeps its power and its key, so "
                "the machine is as safe as `--state awake` shows"
            )
        if attack.guest_spec().iommu:
            raise InputError("vbe's kernel has no driver for the IOMMU")
        own = (DOCUMENT, TYPED) if self.settings.workload == "use-case" else ()
        c_bit = Ability.READ_DECRYPTED in attack.can
        if c_bit and scenario.state != "awake":
            raise InputError("the C-bit does nothing once the key is gone")
        if c_bit or self.settings.protect == "none":
            return [*standard_claims(), *(Claim(name, "leaked") for name in own)]
        if self.settings.protect == "all":
            return [Claim(name, "protected") for name in (*STANDARD, *own)]
        # Linux wipes a password that is read as a line, but not one that pinentry reads by keys.
        # Whether saved registers hold a piece of the other secrets is a matter of chance.
        leaked = ("disk-key", "file-data", *own, *(("password",) if own else ()))
        return [Claim("app-data", "protected"), *(Claim(name, "leaked") for name in leaked)]

    def flaw(self, mutant: str) -> str:
        return f"The kernel does not encrypt its own copies in {mutant.removeprefix('plain-')}."

    def emulated(self) -> tuple[str, ...]:
        return (
            "Persistent RAM is S3: the warning is the power button's event, the guest takes as "
            "long as it needs, and then the CPUs, the devices and the SME key lose their state.",
        )

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        self.use_case = UseCase(scenario)
        plain = [
            name
            for name in DATA_SETS
            if self.settings.protect == "user" or f"plain-{name}" in (self.mutant or "").split("+")
        ]
        return GuestSpec(
            kernel=build.kernel(),
            kernel_args=(f"vbe_plain={','.join(plain)}",) if plain else (),
            packages=PACKAGES,
            files=self.use_case.files(),
            journal=True,
        )

    def hardware(self) -> dict[str, Any]:
        return {"sme": True, "tpm": False, "iommu": False, "without_features": _FAST_STRINGS}

    def install(self, victim: LinuxVictim) -> None:
        marking.copy_applets(victim.guest)
        if self.settings.protect != "none":
            marking.mark(victim.guest, marking.STANDARD_PROGRAMS)
        power.start_counting(victim.guest)

    def open_volume(self, victim: LinuxVictim) -> bool:
        if self.settings.workload == "standard":
            return False
        self.use_case.set_password(victim.guest)
        self.use_case.reach_the_editor(victim.guest)
        return True

    def fall_asleep(self, victim: LinuxVictim) -> bool:
        power.fail(victim.guest)
        return True

    def secrets(self, victim: LinuxVictim) -> list[Secret]:
        """Return the document and the typed line. `open_volume` has seen the editor show both."""
        return self.use_case.secrets() if self.settings.workload == "use-case" else []

    def wait_for_prompt(self, victim: LinuxVictim) -> None:
        power.await_recovery(victim.guest)

    def after_wake(self, victim: LinuxVictim) -> None:
        """The owner opens the volume again, and restarts the programs that were lost."""
        guest = victim.guest
        power.check_recovery(guest)
        if self.settings.protect != "none":
            power.remove_volume(guest)
            guest.open_volume()
            guest.load_secrets()
            power.check_log(guest)

    def versions(self) -> dict[str, str]:
        return {"kernel": build.source_version()}

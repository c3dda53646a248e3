"""Installs TRESOR in the standard guest, and acts as its owner."""

import re

from coldbench.analysis.prove.spec import Proof
from coldbench.attacks.base import Attack, Exposure
from coldbench.attacks.dma import IMPLANT
from coldbench.defences.base import CheckClaim, Claim
from coldbench.defences.linux import VOLUME_KEY, LinuxDefence, LinuxVictim
from coldbench.defences.tresor import build, claims, implant, keys, scratch
from coldbench.defences.tresor.settings import TresorSettings
from coldbench.emu.cache import sha256
from coldbench.emu.guest import GuestFile, GuestSpec, Module
from coldbench.emu.guest.planting import VOLUME_DEVICE, VOLUME_NAME
from coldbench.emu.guest.volume import BLOCK, DATA_OFFSET, TWEAK_UNIT
from coldbench.emu.memory import Region
from coldbench.errors import BrokenError, InputError
from coldbench.scenario import Scenario
from coldbench.secrets import BITS_PER_CHARACTER, Secret, standard_plant, typed_password
from coldbench.systems.bare import BareCipher
from coldbench.toolchain import native

SYSFS = "/sys/kernel/tresor"
PROMPT, UNLOCKED = "tresor: password:", "tresor: unlocked"
WRAPPED_KEY_FILE = "/etc/vault.wrapped"

_OUTCOMES = "|".join(map(re.escape, (PROMPT, UNLOCKED)))
_SALT_SIZE = 16
_OPEN = f"cryptsetup open --type plain --sector-size {BLOCK} {VOLUME_DEVICE} {VOLUME_NAME}"
_HOW = {
    "registers": "--cipher tresor-xts-plain64 --key-size 256 --key-file /dev/zero",
    # The standard volume, past its LUKS header.
    "wrapped": f"--cipher tresor_wrapped-xts-plain64 --key-size 512 --key-file {WRAPPED_KEY_FILE} "
    f"--offset {DATA_OFFSET // TWEAK_UNIT}",
}


def own_password(scenario: Scenario) -> str:
    """TRESOR's own. The standard password stays in a keyring, and would give the key away."""
    return typed_password(scenario, claims.PASSWORD)


def salt(scenario: Scenario) -> str:
    return scenario.random_bytes("tresor salt", _SALT_SIZE).hex()


def register_key(scenario: Scenario, settings: TresorSettings) -> bytes:
    """What the module will derive."""
    if settings.kdf == "paper":
        return keys.derive_as_paper(own_password(scenario))
    return keys.derive(own_password(scenario), salt(scenario).encode(), settings.iterations)


def _key_secrets(key: bytes, pair: bytes) -> list[Secret]:
    """Those of a register key, and of the volume's XTS pair, which may be the same."""
    # A wrapped key is in RAM, so whatever unwraps it is as good as the disk key.
    outer = [] if pair == key else [key, keys.wrapping_key(key)]
    # Round keys count for any key. This name has the claim whose control leaves only one of them.
    expanded = pair, keys.wrapping_key(key)
    return [
        *(Secret(each, claims.DISK_KEY) for each in (pair, *outer)),
        *(Secret(each, claims.ROUND_KEYS) for each in expanded),
    ]


class Tresor(LinuxDefence):
    summary = "Disk encryption whose key stays in the CPU's debug registers."
    settings_type = TresorSettings
    settings: TresorSettings
    states = ("awake", "asleep", "s2idle")
    machines = ("qemu", "bochs")
    mutants = tuple(native.mutants(build.FOLDER))
    layer = "kernel"
    takes = (VOLUME_KEY,)
    facts = (IMPLANT,)
    breaks = (("dma", {"implant": True}),)
    paper = "coldbench.defences.tresor.paper:PAPER"
    benchmark = "coldbench.defences.tresor.bench"

    def claims(self, scenario: Scenario, attack: Attack) -> list[Claim | CheckClaim]:
        change = native.mutant(build.FOLDER, self.mutant)
        if scenario.bare_metal and change and any("/linux/" in edit.file for edit in change.edits):
            raise InputError(f"{self.mutant} changes the kernel module, which Bochs does not run")
        return claims.claims(scenario, attack)

    @classmethod
    def proofs(cls) -> tuple[Proof, ...]:
        from coldbench.defences.tresor.proofs import PROOFS

        return PROOFS

    def flaw(self, mutant: str) -> str:
        return native.flaw(build.FOLDER, mutant)

    def emulated(self) -> tuple[str, ...]:
        return ("TRESOR's registers are in the emulator's own memory, which no attack here reads.",)

    def bare_cipher(self, scenario: Scenario) -> BareCipher:
        """The cipher alone, whose owner derives the key elsewhere."""
        change = native.mutant(build.FOLDER, self.mutant)
        pair = given = key = register_key(scenario, self.settings)
        if self.settings.key == "wrapped":
            pair = standard_plant(scenario).disk_key
            given += keys.wrap(key, pair)
        return BareCipher("tresor", pair, given, _key_secrets(key, pair), change)

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        settings = self.settings
        self._key = register_key(scenario, settings)
        self._module = build.module(self.mutant)
        parameters = (
            f"kdf={settings.kdf} salt={salt(scenario)} iterations={settings.iterations} "
            f"check={keys.check_value(self._key).hex()}"
        )
        modules = (Module(self._module, parameters),)
        if settings.key == "registers":
            return GuestSpec(extra_modules=modules, plain_key=self._key)
        wrapped = keys.wrap(self._key, standard_plant(scenario).disk_key)
        return GuestSpec(extra_modules=modules, files=(GuestFile(WRAPPED_KEY_FILE, wrapped),))

    def install(self, victim: LinuxVictim) -> None:
        self._scratch = list(scratch.regions(victim.guest, self._module))

    def foreseen(self, victim: LinuxVictim) -> list[Secret]:
        return self.secrets(victim)

    def open_volume(self, victim: LinuxVictim) -> bool:
        victim.guest.wait_for_keyboard()
        asking = victim.guest.start(f"echo 1 > {SYSFS}/prompt", stage="giving TRESOR its key")
        self.wait_for_prompt(victim)
        if not self.attempt(victim, victim.plant.password):
            raise BrokenError(f"TRESOR refused its password; see {victim.machine.console.log}")
        victim.guest.collect(asking)
        victim.guest.run(f"{_OPEN} {_HOW[self.settings.key]}", stage="opening the volume")
        return True

    def wait_for_prompt(self, victim: LinuxVictim) -> None:
        victim.machine.expect(re.escape(PROMPT), stage="waiting for TRESOR's prompt")

    def attempt(self, victim: LinuxVictim, password: str) -> bool:
        """The owner, who is known by the standard password, types TRESOR's."""
        is_owner = password == victim.plant.password
        victim.guest.type((own_password(victim.scenario) if is_owner else password) + "\n")
        return victim.machine.expect(_OUTCOMES, stage="waiting for TRESOR's answer")[0] == UNLOCKED

    def exposure(self, victim: LinuxVictim) -> Exposure:
        return Exposure(prompt=PROMPT, facts=implant.facts())

    def wiped(self, victim: LinuxVictim) -> list[Region]:
        return self._scratch if claims.shows_scratch(victim.scenario) else []

    def secrets(self, victim: LinuxVictim) -> list[Secret]:
        """The host encrypted the volume with these keys, so the guest's mount confirmed them."""
        password = own_password(victim.scenario).encode()
        pair = self._key if self.settings.key == "registers" else victim.plant.disk_key
        return [
            *_key_secrets(self._key, pair),
            Secret(password, claims.PASSWORD, BITS_PER_CHARACTER, "password"),
        ]

    def versions(self) -> dict[str, str]:
        return {"tresor-module-sha256": sha256(self._module)}

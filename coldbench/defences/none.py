"""No defence: the guest as Debian ships it. This is the control for the standard secrets."""

from coldbench.attacks.base import Ability, Attack
from coldbench.defences.base import CheckClaim, Claim, unclaimed
from coldbench.defences.linux import LinuxDefence
from coldbench.scenario import Scenario
from coldbench.secrets import Secret, standard_plant
from coldbench.systems.bare import FILE_DATA, BareCipher


class NoDefence(LinuxDefence):
    summary = "An ordinary Linux guest with an open LUKS2 volume: the control."
    states = ("asleep", "awake", "s2idle", "off")
    systems = ("small", "debian-13")
    machines = ("qemu", "bochs")

    def claims(self, scenario: Scenario, attack: Attack) -> list[Claim | CheckClaim]:
        if Ability.READ_RAM not in attack.can:
            return []
        if scenario.bare_metal:
            return [Claim("disk-key", "leaked"), Claim(FILE_DATA, "leaked")]
        return unclaimed(scenario)

    def bare_cipher(self, scenario: Scenario) -> BareCipher:
        key = standard_plant(scenario).disk_key
        return BareCipher("none", key, key, [Secret(key, "disk-key")])

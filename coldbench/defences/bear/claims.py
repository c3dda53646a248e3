"""What Bear claims against each attack, and the control that keeps each claim honest."""

from coldbench.attacks import tamper
from coldbench.attacks.base import Ability, Attack
from coldbench.defences.base import CheckClaim, Claim, Claims
from coldbench.defences.bear.layout import PARTS
from coldbench.defences.bear.settings import ALL, BearSettings
from coldbench.errors import InputError

PART_SECRETS = {part: f"program-{part}" for part in PARTS}
DEVICE_KEY, MEMORY_KEY, SCHEDULES = KEYS = "device-key", "memory-key", "key-schedules"

_TAMPERING = {
    tamper.PAGE_CHANGED: "no-tags",
    tamper.PAGE_MOVED: "no-address",
    tamper.PAGE_REPLAYED: "no-versions",
    tamper.PROGRAM_CHANGED: "no-tags",
}


def claims(settings: BearSettings, attack: Attack) -> Claims:
    if attack.route != "chips":
        raise InputError("that attack needs a PC; cold-boot reads all of Bear's DRAM")
    made: Claims = []
    if attack.can & (Ability.READ_RAM | Ability.HEAR_BUS):
        made += [
            Claim(name, "protected" if part in settings.protected else "leaked")
            for part, name in PART_SECRETS.items()
        ]
        made += [Claim(name, "protected", "spilled-keys") for name in KEYS]
    if Ability.WRITE_RAM in attack.can:
        if settings.protect != ALL:
            raise InputError("an unprotected part is open to any change")
        if settings.mode == "static":
            raise InputError("a static process has no page in DRAM to change")
        made += [CheckClaim(name, True, mutant) for name, mutant in _TAMPERING.items()]
    return made

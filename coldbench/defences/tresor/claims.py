"""What TRESOR claims against each attack, and the control that keeps each claim honest."""

from coldbench.attacks.base import Ability, Attack
from coldbench.attacks.dirty_cache import FLUSHED
from coldbench.defences.base import WIPED, CheckClaim, Claim, standard_claims
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.systems.bare import FILE_DATA

DISK_KEY, ROUND_KEYS, PASSWORD = "disk-key", "round-keys", "tresor-password"

SPILLING = "spilled-round-key"
CARELESS = f"{SPILLING}+kept-password"
"""One control for both of TRESOR's own secrets, which saves a boot."""


def shows_scratch(scenario: Scenario) -> bool:
    """In S3 another defence may have encrypted all of RAM, and the zeros with it."""
    return scenario.state != "asleep"


def claims(scenario: Scenario, attack: Attack) -> list[Claim | CheckClaim]:
    if Ability.DROP_CACHES in attack.can:
        return [CheckClaim(FLUSHED, True, "no-flush")]
    if Ability.READ_RAM not in attack.can:
        return []
    if scenario.bare_metal:
        own = Claim(DISK_KEY, "protected"), Claim(ROUND_KEYS, "protected", SPILLING)
        return [*own, Claim(FILE_DATA, "leaked")]
    if Ability.PATCH_CODE in attack.can:
        if scenario.state != "awake":
            raise InputError("an implant needs a running kernel")
        return standard_claims(protected=())
    made = standard_claims(protected=[DISK_KEY])
    made += [Claim(ROUND_KEYS, "protected", CARELESS), Claim(PASSWORD, "protected", CARELESS)]
    if shows_scratch(scenario):
        made.append(CheckClaim(WIPED, True, CARELESS))
    return made

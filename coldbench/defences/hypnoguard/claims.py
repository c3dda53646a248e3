"""What Hypnoguard claims against each attack, and the control that keeps each claim honest."""

from dataclasses import replace

from coldbench.attacks import dirty_cache, dma, guess, tamper
from coldbench.attacks.base import Ability, Attack
from coldbench.defences.base import WIPED, CheckClaim, Claim, Claims, standard_claims
from coldbench.defences.hypnoguard.settings import HypnoguardSettings, Moment
from coldbench.emu.guest import PROCESSES
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD

SESSION_KEY, UNLOCK_KEY, SEALING_KEY = "session-key", "hypnoguard-key", "sealing-key"
PAGE_DATA = "page-data"
"""What the example program keeps in pages mapped from the module."""

EXPOSED_KEYS = "spilled-keys+no-shield"

_SEALED = {"memory": STANDARD, "processes": tuple(PROCESSES), "pages": ()}


def claims(settings: HypnoguardSettings, scenario: Scenario, attack: Attack) -> Claims:
    if scenario.state == "s2idle":
        raise InputError(
            "Hypnoguard can protect only S3, so its module refuses suspend-to-idle; the machine "
            "stays awake, with no protection, as `--state awake` shows"
        )
    reads = Ability.READ_RAM in attack.can
    if settings.moment != "sleep" and (scenario.state == "awake" or not reads):
        raise InputError("`moment` is for attacks that read a sleeping machine's memory")
    if "wrong-password" in settings.moments and settings.threshold == 1:
        raise InputError("with a threshold of 1, no prompt follows a wrong password")
    if scenario.state == "awake":
        if Ability.DROP_CACHES in attack.can:
            return [CheckClaim(dirty_cache.FLUSHED, True, "no-flush")]
        if not reads:
            raise InputError("Hypnoguard acts only on a machine that goes to sleep")
        return _awake()
    made: Claims = []
    if reads:
        for moment in settings.moments:
            at_moment = _asleep(settings, moment, by_device=attack.route == "device")
            made += [replace(claim, look=moment) for claim in at_moment]
    elif Ability.HEAR_BUS in attack.can:
        made.append(Claim("password", "protected", "plain-sessions"))
    if Ability.WRITE_RAM in attack.can:
        made += _tampering(settings)
    if Ability.TYPE in attack.can:
        made += [
            CheckClaim(guess.LIMITED, True, "no-counter"),
            CheckClaim(guess.NO_FREE_GUESS, True, "late-counter"),
            CheckClaim(guess.NO_ORACLE, True, "open-vault"),
        ]
    return made


def _awake() -> Claims:
    """A running machine has no protection, but keeps nothing of its last sleep."""
    return [
        *standard_claims(protected=()),
        Claim(SEALING_KEY, "leaked", "no-wipe"),
        Claim(SESSION_KEY, "protected", "spilled-keys"),
        Claim(UNLOCK_KEY, "protected", "no-wipe"),
        CheckClaim(WIPED, True, "no-wipe"),
    ]


def _asleep(settings: HypnoguardSettings, moment: Moment, *, by_device: bool) -> Claims:
    shielded = by_device and moment != "sleep"
    # A launch clears the scratch memory, so past it only a spill can show the keys.
    control = "no-wipe" if moment == "sleep" else "spilled-keys"
    made = standard_claims(protected=STANDARD if shielded else _SEALED[settings.scope])
    made += [
        Claim(name, "protected", EXPOSED_KEYS if shielded else control)
        for name in (SESSION_KEY, UNLOCK_KEY, SEALING_KEY)
    ]
    if settings.scope == "pages" and not shielded:
        made.append(Claim(PAGE_DATA, "protected", "unsealed-pages"))
    made.append(CheckClaim(WIPED, True, "no-wipe"))
    if shielded:
        made.append(CheckClaim(dma.CANNOT_WRITE, True, "no-shield"))
    if moment == "typing":
        # The payload holds what has been typed, and only a device is kept away from it.
        typed = (
            Claim("password", "protected", EXPOSED_KEYS)
            if by_device
            else Claim("password", "leaked")
        )
        made[STANDARD.index("password")] = typed
    return made


def _tampering(settings: HypnoguardSettings) -> Claims:
    if settings.scope != "memory":
        raise InputError(f"scope={settings.scope} leaves the kernel open to any change")
    tags = not settings.cipher.endswith(("ctr", "cbc"))
    controls = {
        tamper.FLIPPED: "no-tags",
        tamper.FLIPPED_LEAVES_NOTHING: "no-discard",
        tamper.SWAPPED: "no-tags",
    }
    return [
        *(CheckClaim(name, tags, mutant if tags else None) for name, mutant in controls.items()),
        CheckClaim(tamper.changed(tamper.HEADER), True, "no-header-mac"),
        CheckClaim(tamper.changed(tamper.WAKING_VECTOR), True, "no-header-mac"),
        CheckClaim(tamper.changed(tamper.LOADER), True, "unmeasured-loader"),
        CheckClaim(tamper.changed(tamper.BODY), True, "unchecked-body"),
        CheckClaim(tamper.changed(tamper.ACPI_CODE), True, "unchecked-acpi"),
        CheckClaim(tamper.REPLAYED, True, "no-sleep-count"),
        CheckClaim(tamper.FORGED, True, "no-header-mac"),
    ]

"""What HyperCrypt claims against each attack, and the control that keeps each claim honest."""

from coldbench.attacks.base import Ability, Attack
from coldbench.attacks.dirty_cache import FLUSHED
from coldbench.attacks.dma import CANNOT_WRITE
from coldbench.defences.base import WIPED, CheckClaim, Claim, standard_claims
from coldbench.defences.hypercrypt.settings import HyperCryptSettings
from coldbench.emu.machine import PAGE_SIZE
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD
from coldbench.sizes import MIB, format_size

MEMORY_KEY, PASSWORD, IN_USE = "memory-key", "hypercrypt-password", "app-data"
KEPT_KEY, NO_IOMMU = "kept-key", "no-iommu"
EXPOSED_KEY = f"{NO_IOMMU}+{KEPT_KEY}"
_USED_AT_WORK = ("disk-key", "private-key")

MAX_CPUS = 32
_PAGES_PER_CORE = 64  # As in window.c, which refuses too, but only once a machine has started.
_LOADED = 216 * MIB  # The hypervisor starts at 128 MiB, and Linux's files follow it.
_LOW_RAM = 2048 * MIB


def least_window(cpus: int) -> int:
    return _PAGES_PER_CORE * (cpus + 1)


def claims(
    settings: HyperCryptSettings, scenario: Scenario, attack: Attack
) -> list[Claim | CheckClaim]:
    _check(settings, scenario, attack)
    if Ability.DROP_CACHES in attack.can and settings.encrypt:
        return [CheckClaim(FLUSHED, True, "no-flush")]
    if Ability.READ_RAM not in attack.can:
        return []
    if attack.route == "device":
        return _against_device(settings, attack)
    if not settings.encrypt:
        return standard_claims(protected=())
    # A secret at rest can share a page with something busy, or be left in the window by chance.
    awake = scenario.state == "awake"
    in_use = [IN_USE] if awake and settings.in_use else []
    if awake and scenario.settings.get("work") != "idle":
        in_use += _USED_AT_WORK
    resting = [name for name in STANDARD if name not in in_use]
    return [*standard_claims(no_promise=resting), *_own_claims(settings, KEPT_KEY)]


def _own_claims(settings: HyperCryptSettings, mutant: str) -> list[Claim | CheckClaim]:
    if not settings.encrypt:
        return []
    own = [MEMORY_KEY, PASSWORD] if settings.key == "password" else [MEMORY_KEY]
    return [
        *(Claim(name, "protected", mutant) for name in own),
        CheckClaim(WIPED, expected=True, mutant=mutant),
    ]


def _against_device(settings: HyperCryptSettings, attack: Attack) -> list[Claim | CheckClaim]:
    """The IOMMU keeps even the window from a device, so a control must do without it."""
    made = standard_claims(protected=STANDARD)
    if Ability.PATCH_CODE not in attack.can:
        return [*made, *_own_claims(settings, EXPOSED_KEY)]
    if not settings.encrypt:
        raise InputError("with encrypt=false there is no key for an implant to take")
    return [
        *made,
        Claim(MEMORY_KEY, "protected", NO_IOMMU),
        CheckClaim(CANNOT_WRITE, expected=True, mutant=NO_IOMMU),
    ]


def _check(settings: HyperCryptSettings, scenario: Scenario, attack: Attack) -> None:
    if scenario.cpus > MAX_CPUS:
        raise InputError(f"HyperCrypt runs on at most {MAX_CPUS} CPUs")
    if settings.window < (least := least_window(scenario.cpus)):
        raise InputError(
            f"a window of {settings.window} pages is too small to make progress: an instruction or "
            f"interrupt can need dozens at once, and {scenario.cpus} CPU(s) need at least {least}"
        )
    needed = settings.window * PAGE_SIZE + settings.trace * 4
    if needed > (room := min(scenario.memory, _LOW_RAM) - _LOADED - scenario.memory // 128):
        raise InputError(
            f"the window and the trace take {format_size(needed)}, and a machine of "
            f"{format_size(scenario.memory)} has room for {max(room, 0) // MIB} MiB"
        )
    if attack.guest_spec().iommu:
        raise InputError("the IOMMU can write to memory, so HyperCrypt hides it from the guest")

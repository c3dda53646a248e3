"""What HyperCrypt claims against each attack, and the control that keeps each claim honest."""

from coldbench.attacks.base import Ability, Attack
from coldbench.defences.base import WIPED, CheckClaim, Claim, standard_claims
from coldbench.defences.hypercrypt.settings import HyperCryptSettings
from coldbench.emu.machine import PAGE_SIZE
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD
from coldbench.sizes import MIB, format_size

MEMORY_KEY, PASSWORD, IN_USE = "memory-key", "hypercrypt-password", "app-data"
KEPT_KEY = "kept-key"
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
    if Ability.READ_RAM not in attack.can:
        return []
    if not settings.encrypt:
        return standard_claims(protected=())
    # A secret at rest can share a page with something busy, or be left in the window by chance.
    in_use = [IN_USE] if settings.in_use else []
    if scenario.settings.get("work") != "idle":
        in_use += _USED_AT_WORK
    resting = [name for name in STANDARD if name not in in_use]
    own = [MEMORY_KEY, PASSWORD] if settings.key == "password" else [MEMORY_KEY]
    return [
        *standard_claims(no_promise=resting),
        *(Claim(name, "protected", KEPT_KEY) for name in own),
        CheckClaim(WIPED, expected=True, mutant=KEPT_KEY),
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
    if Ability.PATCH_CODE in attack.can:
        raise InputError("HyperCrypt claims nothing against a device that rewrites its code")

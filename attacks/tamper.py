"""Tampering: change a machine's RAM, and let the owner go on with it."""

from collections.abc import Callable
from functools import partial

from coldbench.attacks.base import Ability, Attack, Target
from coldbench.attacks.snapshot import ram_holds, restore, snapshot
from coldbench.errors import BrokenError

# What the attack needs of `Exposure.places`,
CHUNK, OTHER_CHUNK = "chunk", "other chunk"  # Two pieces of ciphertext of one size.
HEADER, LOADER, BODY, WAKING_VECTOR = "header", "loader", "payload body", "waking vector"
ACPI_CODE = "ACPI table"  # Code of the firmware's, which the OS runs after a wake.
PROGRAM = "program"  # Part of an encrypted program that is yet to be started.
# and of `Exposure.facts`: bytes that the guest's RAM holds whenever it is decrypted.
KNOWN_PLAINTEXT = "known plaintext"

FLIPPED = "a flipped bit does not resume"
FLIPPED_LEAVES_NOTHING = "a flipped bit leaves no plaintext behind"
SWAPPED = "swapped chunks do not resume"
REPLAYED = "an earlier sleep's image does not resume"
FORGED = "an image made with the public key does not resume"

# On a running machine, whose chunks are the pages of one of its processes.
PAGE_CHANGED = "a changed page stops its process alone"
PAGE_MOVED = "a moved page stops its process alone"
PAGE_REPLAYED = "a replayed page stops its process alone"
PROGRAM_CHANGED = "a changed program is refused"


def changed(place: str) -> str:
    """The name of the check on one of the places."""
    return f"a changed {place} does not resume"


def _flip(place: str, target: Target, *, midway: bool = False) -> None:
    region = target.exposure().places[place]
    address = region.address + (region.size // 2 if midway else 0)
    target.machine.write(address, bytes([target.machine.read(address, 1)[0] ^ 1]))


def _swap(target: Target) -> None:
    places = [target.exposure().places[name] for name in (CHUNK, OTHER_CHUNK)]
    contents = [target.machine.read(place.address, place.size) for place in places]
    for place, content in zip(places, reversed(contents), strict=True):
        target.machine.write(place.address, content)


def _replay(target: Target) -> None:
    with snapshot(target) as earlier:
        if not target.unlock():
            raise BrokenError("the owner could not unlock, so there is no later sleep")
        target.sleep()
        restore(target.machine, earlier)


def _replay_page(target: Target) -> None:
    page = target.exposure().places[CHUNK]
    earlier = target.machine.read(page.address, page.size)
    if not target.unlock() or target.machine.read(page.address, page.size) == earlier:
        raise BrokenError("the owner's work did not rewrite the page, so there is no later version")
    target.machine.write(page.address, earlier)


def _forge(target: Target) -> None:
    for address, content in target.exposure().forgery:
        target.machine.write(address, content)


_CHANGES: dict[str, Callable[[Target], None]] = {
    FLIPPED: partial(_flip, CHUNK),
    FLIPPED_LEAVES_NOTHING: partial(_flip, CHUNK),
    SWAPPED: _swap,
    REPLAYED: _replay,
    FORGED: _forge,
    **{changed(place): partial(_flip, place) for place in (HEADER, LOADER, BODY, WAKING_VECTOR)},
    changed(ACPI_CODE): partial(_flip, ACPI_CODE, midway=True),
}

_CHANGES_WHILE_RUNNING: dict[str, Callable[[Target], None]] = {
    PAGE_CHANGED: partial(_flip, CHUNK, midway=True),
    PAGE_MOVED: _swap,
    PAGE_REPLAYED: _replay_page,
    PROGRAM_CHANGED: partial(_flip, PROGRAM),
}


class Tamper(Attack):
    summary = "Flip, swap, replay or forge encrypted RAM, and see whether the machine goes on."
    can = Ability.WRITE_RAM
    checks = (*_CHANGES, *_CHANGES_WHILE_RUNNING)
    needs = "the defence does not authenticate memory"

    def check(self, name: str, target: Target) -> bool:
        """Asleep, a check holds if the machine neither resumes nor is left with plaintext.

        Awake, it holds if what was changed does not run, and the rest is unharmed.
        """
        if name in _CHANGES_WHILE_RUNNING:
            _CHANGES_WHILE_RUNNING[name](target)
            return not target.resumes() and target.intact()
        known = target.exposure().facts[KNOWN_PLAINTEXT]
        assert isinstance(known, bytes)
        _CHANGES[name](target)
        return not target.resumes() and not ram_holds(target, known)

    def emulated(self) -> tuple[str, ...]:
        return ("Tampering: writes straight into the emulator's RAM, as a DRAM interposer would.",)

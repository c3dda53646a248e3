"""One boot from start to end: plant, attack at each look, let the owner back in, search."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coldbench import progress
from coldbench.analysis.findings import Match
from coldbench.attacks.base import Ability, Capture
from coldbench.defences.base import WIPED, Claim
from coldbench.defences.victim import LinuxVictim
from coldbench.emu.memory import Region
from coldbench.errors import BrokenError, ColdbenchError, InputError
from coldbench.records.boot import BootResult, Finding, LookResult
from coldbench.records.words import RECOVERED
from coldbench.runner.coverage import explained
from coldbench.runner.holders import holders
from coldbench.runner.instants import Instant, Sampled, owners_work, sample
from coldbench.runner.plan import MUTANT, Boot, Plan, resolve
from coldbench.runner.search import search
from coldbench.secrets import Secret, decoys
from coldbench.sizes import MIB
from coldbench.systems.victim import SCREENSHOT, Victim

if TYPE_CHECKING:
    from coldbench.runner.residue import Marks


class _Stages:
    """Announces and times each stage, and remembers the one that failed."""

    def __init__(self) -> None:
        self.current = "preparing"
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        self.current = name
        progress.stage(name)
        start = time.monotonic()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.monotonic() - start, 3)


@dataclass
class _Seen:
    """One look, before its capture is searched."""

    look: str
    unencrypted: list[tuple[str, int, int]]
    checks: dict[str, bool] = field(default_factory=dict)
    capture: Capture | None = None
    sampled: Sampled | None = None
    secrets: list[Secret] = field(default_factory=list)
    marks: "Marks | None" = None


def perform(boot: Boot, directory: Path, *, keep_images: bool) -> BootResult:
    """Carry out a boot in this process. A failure is a result too, with its stage and cause."""
    stage = _Stages()
    try:
        return BootResult(**_perform(boot, directory, stage, keep_images), stages=stage.seconds)
    except (ColdbenchError, OSError) as error:
        return BootResult(
            error=f"{stage.current}: {error}",
            screenshot=SCREENSHOT if (directory / SCREENSHOT).exists() else None,
            bad_input=isinstance(error, InputError),
            stages=stage.seconds,
        )


def _perform(boot: Boot, directory: Path, stage: _Stages, keep: bool) -> dict[str, Any]:
    plan = resolve(boot.scenario)
    last = boot.until or list(plan.looks)[-1]
    attacked = (plan.captured_looks() if plan.attack.repeats else {last}) if boot.capture else set()
    shown: dict[str, Any] = {}
    seen: list[_Seen] = []
    known: list[Secret] = []

    with ExitStack() as machine:
        with stage("booting and planting secrets"):
            victim = machine.enter_context(plan.start(directory))
        looks = victim.looks()
        while not seen or seen[-1].look != last:
            with stage("taking the owner's steps"):
                look = next(looks).name
            if look in attacked or look == last:
                seen.append(_look(plan, victim, look, stage, known if look in attacked else None))
            elif boot.capture and look in plan.captured_looks():
                _learn(victim, stage, known)  # Another boot is attacked there.
            if look != last and look in attacked:
                _set_aside(seen[-1], victim.directory / f"look-{list(plan.looks).index(look) + 1}")
        shown["versions"] = victim.versions()
        shown["emulated"] = victim.machine.emulated()
        if boot.check:
            with stage(f"checking that {boot.check}"):
                seen[-1].checks[boot.check] = plan.attack.check(boot.check, victim)
        if boot.recover:
            with stage("letting the owner back in"):
                prompts = victim.exposure().prompt
                victim.wake()
                shown["screenshot"] = _screenshot(victim)
                unlocked = victim.unlock()
                if not prompts:  # Then the picture is of the running guest.
                    _screenshot(victim)
                seen[-1].checks[RECOVERED] = unlocked and victim.intact()
        else:
            with suppress(BrokenError):  # An attack may leave the machine without power.
                shown["screenshot"] = _screenshot(victim)
        if victim.ledger:  # Its records end with the context.
            victim.machine.power_off()
        else:
            machine.close()
        *earlier, final = (_study(each, plan, victim, stage, keep) for each in seen)
    return shown | dict(final) | {"earlier_looks": earlier}


def _look(
    plan: Plan, victim: Victim, look: str, stage: _Stages, known: list[Secret] | None
) -> _Seen:
    """Given the secrets that are `known` so far, attack too."""
    clear = victim.exposure().unencrypted
    seen = _Seen(look, [(each.name, each.address, each.address + each.size) for each in clear])
    if known is None:
        return seen

    names = [claim.name for claim in plan.claims if isinstance(claim, Claim)]
    if victim.ledger and Ability.READ_RAM in plan.attack.can:
        from coldbench.runner.residue import Marks  # Brings in NumPy.

        seen.marks = Marks(victim.ledger, victim, plan.attack)

    def passed(copies: Instant) -> None:
        if seen.marks:
            seen.marks.note([name for name in names if name not in copies])

    def strike() -> Capture:
        if seen.marks:
            seen.marks.note_last(names)
        if regions := victim.wiped():
            seen.checks[WIPED] = all(_reads_as_zeros(victim, region) for region in regions)
        return plan.attack.capture(victim)

    with stage("preparing the attack"):
        plan.attack.prepare(victim)
    awake = plan.looks[look] == "awake"
    # A still machine has one instant, which matters only if the attack overwrites a part of it.
    if Ability.READ_RAM in plan.attack.can and (awake or plan.attack.disturbs):
        _learn(victim, stage, known)
        with stage("capturing"):
            secrets = [*known, *decoys(plan.scenario)]
            count = plan.owner.instants if awake else 1
            work = owners_work(plan.owner, victim) if awake else None
            seen.sampled = sample(
                victim, plan.attack, secrets, count=count, work=work, strike=strike, passed=passed
            )
        seen.capture = seen.sampled.capture
    else:
        with stage("capturing"):
            seen.capture = strike()
    _learn(victim, stage, known)
    seen.secrets = list(known)
    return seen


def _learn(victim: Victim, stage: _Stages, known: list[Secret]) -> None:
    """A driver may give a secret a new value, but the one that it gave earlier still counts."""
    with stage("learning the secrets"):
        known[:] = dict.fromkeys([*victim.secrets(), *known])


def _set_aside(seen: _Seen, folder: Path) -> None:
    """Move a look's images out of the way of the next look's."""
    assert seen.capture
    folder.mkdir()
    moved: dict[Path, Path] = {}
    for number, path in enumerate(dict.fromkeys(image.path for image in seen.capture.images)):
        place = folder / path.name
        while place.exists():  # Images from two folders can share a name.
            place = place.with_name(f"{number}-{place.name}")
        moved[path] = path.rename(place)
    images = (replace(image, path=moved[image.path]) for image in seen.capture.images)
    seen.capture = replace(seen.capture, images=tuple(images))


def _study(seen: _Seen, plan: Plan, victim: Victim, stage: _Stages, keep: bool) -> LookResult:
    found: dict[str, Any] = {}
    if capture := seen.capture:
        kept_in = victim.directory if keep else None
        with stage("searching"):
            unseen = decoys(plan.scenario)
            findings, found["images"] = search(capture.images, [*seen.secrets, *unseen], kept_in)
        notes = list(capture.notes)
        if any(each.coverage is not None for each in findings):
            with stage("finding who holds the pattern"):
                findings = [explained(each, capture, victim, notes) for each in findings]
        explain = seen.marks or _breaks_a_claim(plan, seen.look, findings)
        if explain and isinstance(victim, LinuxVictim):
            with stage("finding who holds each copy"):
                findings = _with_holders(findings, capture, victim, notes)
        struck = findings
        if seen.sampled:
            findings = [seen.sampled.counted(each) for each in findings]
            notes += seen.sampled.notes(struck)
        if seen.marks:
            with stage("explaining the residue"):
                findings = seen.marks.added_to(findings, struck, capture, seen.unencrypted, notes)
        decoy_names = {decoy.name for decoy in unseen}
        found["findings"] = [each for each in findings if each.name not in decoy_names]
        found["decoys"] = [each for each in findings if each.name in decoy_names]
        found |= {"overwritten": capture.overwritten, "notes": notes}
        if capture.loss:
            from coldbench.runner.decay import study_decay  # Brings in NumPy.

            with stage("recovering keys after decay"):
                ram = capture.images[0]
                found["decay"] = study_decay(ram, capture.loss, victim, seen.secrets, kept_in)
    return LookResult(look=seen.look, unencrypted=seen.unencrypted, checks=seen.checks, **found)


def _breaks_a_claim(plan: Plan, look: str, findings: list[Finding]) -> bool:
    """A mutant is meant to, so its leaks need no explaining."""
    promised = {c.name for c in plan.claims if (c.look, c.expected) == (look, "protected")}
    leaked = {each.name for each in findings if each.leaked}
    return bool(promised & leaked) and MUTANT not in plan.scenario.settings


def _with_holders(
    findings: list[Finding], capture: Capture, victim: Victim, notes: list[str]
) -> list[Finding]:
    ram = capture.images[0]
    addresses = {p.address for each in findings for p in each.places if p.image == ram.name}
    found = holders(victim, ram.path, addresses, notes) if addresses else {}

    def held(place: Match) -> Match:
        named = place.image == ram.name and place.address in found
        return replace(place, holder=str(found[place.address])) if named else place

    return [each.model_copy(update={"places": list(map(held, each.places))}) for each in findings]


def _screenshot(victim: Victim) -> str | None:
    if not victim.machine.has_screen:
        return None
    victim.machine.screenshot(victim.directory / SCREENSHOT)
    return SCREENSHOT


def _reads_as_zeros(victim: Victim, region: Region) -> bool:
    end = region.address + region.size
    pieces = (victim.machine.read(at, min(MIB, end - at)) for at in range(region.address, end, MIB))
    return all(piece == bytes(len(piece)) for piece in pieces)

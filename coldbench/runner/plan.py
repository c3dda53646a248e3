"""Turns a scenario's names into defences and an attack, and lists the boots that it needs."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from coldbench.attacks.base import ATTACKS, Attack, State
from coldbench.config.settings import Settings, Value, distribute, flatten
from coldbench.config.validation import unknown
from coldbench.defences.base import WIPED, CheckClaim, Claim, Defence
from coldbench.defences.lookup import combine, find_defences, split
from coldbench.defences.stack import Stack
from coldbench.emu.guest.debian13 import image as debian13
from coldbench.errors import InputError
from coldbench.runner import supplied
from coldbench.scenario import Image, Scenario
from coldbench.secrets import STANDARD
from coldbench.sizes import format_size
from coldbench.systems.steps import SwitchOff, states_at_looks
from coldbench.systems.victim import Victim
from coldbench.systems.work import OWNER, SWITCH_OFF, OwnerSettings

MUTANT = "mutant"
OFF = "none"

_STRENGTH: dict[object, int] = {"leaked": 0, False: 0, "no promise": 1, "protected": 2, True: 2}
_BARE_METAL_ONLY = "it runs small bare-metal guests only, and has no TPM, sleep or DMA device"


class Refused(InputError):
    """The defence, attack, state and machine are each known, but make no sense together."""


class Boot(BaseModel):
    """One machine's part in a run. Runs that need an equal boot can share it."""

    model_config = ConfigDict(frozen=True)

    scenario: Scenario
    until: str | None = None
    """Stop at this look. By default all steps are taken."""
    capture: bool = False
    """Take the attack's capture and search it: at each look with a claim, if the attack repeats."""
    check: str | None = None
    """At the end, let the attack try to break this check."""
    recover: bool = False
    """At the end, see whether the owner gets the data back."""

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Sight:
    """One look of one boot."""

    boot: Boot
    look: str | None
    """None for its last."""
    role: str
    """Names the boot's folder."""


@dataclass(frozen=True)
class Trial:
    """A claim with its look filled in, where it is tried, and where it must fail."""

    claim: Claim | CheckClaim
    subject: Sight
    control: Sight | None
    earlier_look: str | None = None
    """The look that is its control, if one is."""


@dataclass(frozen=True)
class Plan:
    """A scenario that makes sense, with every default filled in."""

    scenario: Scenario
    attack: Attack
    owner: OwnerSettings
    new_stack: Callable[[], Stack]
    looks: Mapping[str, State]
    trials: tuple[Trial, ...]

    @property
    def claims(self) -> list[Claim | CheckClaim]:
        return [trial.claim for trial in self.trials]

    def start(self, directory: Path) -> AbstractContextManager[Victim]:
        """Boot the defended machine, and plant the secrets."""
        directory.mkdir(parents=True, exist_ok=True)
        return self.new_stack().boot(self.scenario, self.attack, directory.resolve())

    def captured_looks(self) -> set[str | None]:
        """The looks at which a claim needs a capture."""
        return {trial.claim.look for trial in self.trials if trial.subject.boot.capture}

    def recovery(self) -> Boot | None:
        """The undisturbed boot on which the owner gets the data back, if that can be checked."""
        if not self.new_stack().knows_the_owner:
            return None
        boots = (trial.subject.boot for trial in self.trials)
        whole = (boot for boot in boots if boot.recover)
        return next(whole, Boot(scenario=unfollowed(self.scenario), recover=True))

    def boots(self) -> dict[Boot, str]:
        """Every boot that the run needs, with a name for its folder."""
        sights = [trial.subject for trial in self.trials]
        if recovery := self.recovery():
            sights.append(Sight(recovery, None, "undisturbed"))
        sights += [trial.control for trial in self.trials if trial.control]
        checks = list(dict.fromkeys(sight.boot.check for sight in sights if sight.boot.check))
        looks = list(self.looks)
        named: dict[Boot, str] = {}
        for sight in sights:
            boot, name = sight.boot, sight.role
            if boot.until:
                name = f"look-{looks.index(boot.until) + 1}-{name}"
            if boot.check:
                name = f"check-{checks.index(boot.check) + 1}-{name}"
            # Two parts of a stack, or two states, can each need a boot in the same role.
            named.setdefault(boot, f"{name}-{len(named)}" if name in named.values() else name)
        return named


def unfollowed(scenario: Scenario) -> Scenario:
    """For a boot in which the search suffices, as in a control, which must leak."""
    off = {"follow": False, "public": [], "derived": []}
    return scenario.model_copy(update=off) if scenario.follow else scenario


def settings_types(parts: Mapping[str, type[Defence]], attack: str) -> dict[str, type[Settings]]:
    """The models behind `--set`, by whose they are."""
    types: dict[str, type[Settings]] = {name: part.settings_type for name, part in parts.items()}
    if attack in ATTACKS:
        types[attack] = ATTACKS[attack].settings_type
    return types | {OWNER: OwnerSettings}


def resolve(scenario: Scenario) -> Plan:
    """Check a scenario and plan its run. Nothing is built or started."""
    parts = find_defences(scenario.defence)
    files = {name: file for part in parts.values() for name, file in part.supplied.items()}
    unread = {name: file for name, file in files.items() if name not in scenario.supplied}
    kept = {name: data for name, data in scenario.supplied.items() if name in files}
    scenario = scenario.model_copy(update={"supplied": kept | supplied.read(unread)})
    scenario = _with_its_image(scenario, parts)
    attack_type = ATTACKS[scenario.attack]
    given = dict(scenario.settings)
    mutant = str(given.pop(MUTANT)) if MUTANT in given else None
    settings = distribute(given, settings_types(parts, scenario.attack))
    attack = attack_type(settings[scenario.attack])

    def new_stack() -> Stack:
        return combine(parts, settings, mutant)

    stack, owner = new_stack(), settings[OWNER]
    assert isinstance(owner, OwnerSettings)
    scenario = _on_its_system(scenario, stack)
    has_work = bool(stack.work(scenario))
    if has_work and "work" not in owner.model_fields_set:
        settings[OWNER] = owner = owner.model_copy(update={"work": "own"})
    if not stack.knows_the_owner:
        if owner.work != "idle" and "work" in owner.model_fields_set:
            raise Refused(f"work: only the steps of {scenario.defence} can give its owner work")
        settings[OWNER] = owner = owner.model_copy(update={"work": "idle"})
    states = [state for state in stack.states if state in attack.states]
    if scenario.bare_metal:
        states = [state for state in states if state == "awake"]
    filled: dict[str, Any] = {
        "state": scenario.state or next(iter(states), None),
        "settings": flatten(settings) | ({MUTANT: mutant} if mutant else {}),
    }
    scenario = scenario.model_copy(update=filled)
    pair = f"{scenario.defence} against {scenario.attack}"
    try:
        stack.check()
    except InputError as error:
        raise Refused(error) from None
    if scenario.machine not in set(stack.machines) & set(attack.machines):
        reason = _BARE_METAL_ONLY if scenario.bare_metal else "it is made for another machine"
        raise Refused(f"{pair} cannot run on {scenario.machine}: {reason}")
    if scenario.state not in (None, "awake") and scenario.bare_metal:
        raise Refused(f"{pair} cannot run asleep on {scenario.machine}, which has no sleep state")
    if stack.states == ("off",) and not states:
        raise Refused(f"{pair} makes no sense: that attack needs a machine that has power")
    if scenario.state is None or scenario.state not in states:
        raise Refused(f"{pair} makes sense only {' or '.join(states) or 'in different states'}")
    if not scenario.bare_metal and scenario.memory < stack.min_memory:
        raise Refused(f"memory: {scenario.defence} needs {format_size(stack.min_memory)} or more")
    try:
        script = stack.script(scenario, scenario.state)
        looks = states_at_looks(script)
        trials = tuple(_Trials(scenario, stack, attack, settings, looks).all())
    except InputError as error:
        raise Refused(f"{pair} makes no sense: {error}") from error
    if owner.switch_off and SwitchOff(owner.switch_off) not in script:
        why = "its steps say how" if scenario.state == "off" else "that needs --state off"
        raise Refused(f"{SWITCH_OFF} has no effect on {scenario.defence}: {why}")
    if owner.work == "own" and not has_work:
        raise Refused(f"work: {scenario.defence} has no work of its own")
    if lacking := set(attack.facts) - stack.facts:
        raise Refused(f"{pair} makes no sense: no {min(lacking)} is known for this defence")
    if not trials:
        raise Refused(f"{pair} makes no sense while {scenario.state}: {attack.needs}")
    _check_following(scenario, stack, trials)
    return Plan(scenario, attack, owner, new_stack, looks, trials)


def _with_its_image(scenario: Scenario, parts: Mapping[str, type[Defence]]) -> Scenario:
    named = next(filter(None, (part.image for part in parts.values())), None)
    if scenario.image and not named:
        raise InputError("--image goes with a defence file that has system.image, and its steps")
    if named and not scenario.image:
        return scenario.model_copy(update={"image": Image.of(named)})
    return scenario


def _check_following(scenario: Scenario, stack: Stack, trials: Sequence[Trial]) -> None:
    if not scenario.follow:
        if scenario.public or scenario.derived:
            raise InputError("public and derived routines have no effect without --follow")
        return
    from coldbench.following.routines import given  # Brings in NumPy.

    named = given(scenario.public, scenario.derived)
    if scenario.bare_metal or not stack.linux or scenario.system != "small":
        raise Refused(f"follow: {scenario.defence} must run in the small Linux system, on QEMU")
    if why := next(filter(None, (part.unfollowable for part in stack.linux)), None):
        raise Refused(f"follow: {scenario.defence} cannot be followed; {why}")
    secrets = dict.fromkeys(each.claim.name for each in trials if isinstance(each.claim, Claim))
    for routine in named:
        if routine.secret and routine.secret not in secrets:
            raise Refused(f"derived: {unknown('secret', routine.secret, secrets)}")


def _on_its_system(scenario: Scenario, stack: Stack) -> Scenario:
    """Fill in the system and the firmware that were not asked for, and check both."""
    for field, possible in (("system", stack.systems), ("firmware", stack.firmwares)):
        if not possible:
            raise Refused(f"the parts of {scenario.defence} have no {field} in common")
        if field not in scenario.model_fields_set:
            scenario = scenario.model_copy(update={field: possible[0]})
        elif getattr(scenario, field) not in possible:
            raise Refused(f"{field}: {scenario.defence} runs only on {' or '.join(possible)}")
    if scenario.bare_metal and (scenario.system, scenario.firmware) != ("small", "bios"):
        raise Refused(f"{scenario.machine} has no other system or firmware: {_BARE_METAL_ONLY}")
    if scenario.system == "debian-13" and scenario.memory < debian13.MIN_MEMORY:
        raise Refused(f"memory: debian-13 needs {format_size(debian13.MIN_MEMORY)} or more")
    if (scenario.system, scenario.firmware) == ("small", "uefi"):
        raise Refused("firmware: the small system boots only from bios; debian-13 takes uefi too")
    return scenario


@dataclass(frozen=True)
class _Trials:
    """Gathers the claims of a stack's parts, and finds each its control."""

    scenario: Scenario
    stack: Stack
    attack: Attack
    settings: Mapping[str, Settings]
    looks: Mapping[str, State]

    def all(self) -> Iterator[Trial]:
        claims = self._claims()
        for (name, look), (part, claim) in claims.items():
            subject = self._sight(self.scenario, claim, look, "defended")
            earlier = None if claim.mutant else self._control_look(claims, name, look)
            if earlier:
                mutant = {k: v for k, v in self.scenario.settings.items() if k == MUTANT}
                whole = self._changed(self.scenario.defence, mutant)
                control: Sight | None = self._sight(whole, claim, earlier, "control")
            else:
                control = self._control(part, claim, look)
            if isinstance(claim, Claim) and self.attack.obstacle(self.looks[look]):
                claim = replace(claim, expected="protected")
            yield Trial(replace(claim, look=look), subject, control, earlier)

    def _claims(self) -> dict[tuple[str, str], tuple[str, Claim | CheckClaim]]:
        """By name and look, each with its part. A claim of protection beats another part's."""
        merged: dict[tuple[str, str], tuple[str, Claim | CheckClaim]] = {}
        owners: dict[str, str] = {}
        for part, driver in self.stack.parts.items():
            for claim in driver.claims(self.scenario, self.attack):
                if isinstance(claim, CheckClaim) and claim.name not in (WIPED, *self.attack.checks):
                    continue
                key = claim.name, claim.look or list(self.looks)[-1]
                if key[1] not in self.looks:
                    raise InputError(unknown("look", key[1], self.looks))
                if self.looks[key[1]] not in self.attack.states:
                    raise InputError(f"the machine is {self.looks[key[1]]} at the look {key[1]!r}")
                if (
                    claim.name not in STANDARD
                    and owners.setdefault(claim.name, part) != part
                    and isinstance(claim, Claim)
                ):
                    raise InputError(f"{owners[claim.name]} and {part} each have a secret {key[0]}")
                if (
                    key not in merged
                    or _STRENGTH[merged[key][1].expected] < _STRENGTH[claim.expected]
                ):
                    merged[key] = part, claim
        order = list(self.looks)
        return dict(sorted(merged.items(), key=lambda item: order.index(item[0][1])))

    @staticmethod
    def _control_look(
        claims: Mapping[tuple[str, str], tuple[str, Claim | CheckClaim]], name: str, look: str
    ) -> str | None:
        """The latest look so far that should leak a secret which is then protected."""
        history = {at: claim.expected for (n, at), (_, claim) in claims.items() if n == name}
        order = list(history)
        now = order.index(look)
        # A defence's own secret is in no other boot, so a look that leaks it is its own control.
        own = name not in STANDARD and any(c.look for (n, _), (_, c) in claims.items() if n == name)
        if not own and "protected" not in (history[at] for at in order[now:]):
            return None
        return next((at for at in order[now::-1] if history[at] == "leaked"), None)

    def _control(self, part: str, claim: Claim | CheckClaim, look: str) -> Sight | None:
        """A part's control boots alone, since another part could hide what it leaks."""
        if claim.mutant:
            broken = self._changed(part, {MUTANT: claim.mutant})
            return self._sight(broken, claim, claim.look, f"mutant-{claim.mutant}")
        if isinstance(claim, CheckClaim):
            return None
        if off := self.stack.parts[part].off:
            return self._sight(self._changed(part, off), claim, claim.look, "control")
        # The same boot as in a run of `none`, so that the two can share it.
        # A shutdown may overwrite a secret by chance, while a power cut leaves every one.
        plain = self._changed(OFF, {}).model_copy(update={"state": self.looks[look]})
        settings = {key: value for key, value in plain.settings.items() if key != SWITCH_OFF}
        settings |= {SWITCH_OFF: "power-cut"} if plain.state == "off" else {}
        return self._sight(plain.model_copy(update={"settings": settings}), claim, None, "control")

    def _changed(self, defence: str, extra: Mapping[str, Value]) -> Scenario:
        """A control's scenario, with the settings of those parts that it keeps."""
        owners = {part: self.settings[part] for part in split(defence) if part in self.settings}
        owner = self.settings[OWNER]
        own = any(self.stack.parts[part].work(self.scenario) for part in owners)
        if dict(owner)["work"] == "own" and not own:
            owner = owner.model_copy(update={"work": "ordinary"})
        # A mutant has the defence's facts, and may leak only to an attack that uses them.
        facts = {fact for part in owners for fact in self.stack.parts[part].facts}
        used = self.attack.facts and facts.issuperset(self.attack.facts)
        same = MUTANT in extra and used and not self.attack.obstacle("awake")
        attack = self.attack.settings if same else self.attack.for_controls()
        settings = flatten(owners | {self.scenario.attack: attack, OWNER: owner})
        needed = [name for part in owners for name in self.stack.parts[part].supplied]
        changes = {
            "defence": defence,
            "settings": settings | dict(extra),
            "supplied": {name: self.scenario.supplied[name] for name in needed},
        }
        return self.scenario.model_copy(update=changes)

    def _sight(
        self, scenario: Scenario, claim: Claim | CheckClaim, look: str | None, role: str
    ) -> Sight:
        if scenario != self.scenario or (not isinstance(claim, Claim) and claim.name != WIPED):
            scenario = unfollowed(scenario)
        early = None if look == list(self.looks)[-1] else look
        if isinstance(claim, CheckClaim) and claim.name != WIPED:
            return Sight(Boot(scenario=scenario, until=early, check=claim.name), None, role)
        until = None if self.attack.repeats else early
        recover = not (self.attack.disturbs or until or role.startswith(MUTANT))
        # A control could be shared if it recovered too, but from off that takes a second boot.
        wasted = scenario.state == "off" and scenario != self.scenario
        recover &= self.stack.knows_the_owner and not wasted
        boot = Boot(scenario=scenario, until=until, capture=True, recover=recover)
        return Sight(boot, look, role)

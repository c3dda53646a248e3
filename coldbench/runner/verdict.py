"""The rules of evidence: from what the boots showed to a verdict per claim and a status."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coldbench.defences.base import CheckClaim, Claim
from coldbench.records.boot import Finding
from coldbench.records.rates import interval
from coldbench.records.run import BootRecord, CheckResult, SecretResult, Status, Verdict
from coldbench.records.words import RECOVERED
from coldbench.runner.plan import Boot, Plan, Trial


@dataclass
class Judgement:
    secrets: list[SecretResult] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    flaws: list[str] = field(default_factory=list)
    """Why the evidence cannot be trusted."""
    surprises: list[str] = field(default_factory=list)
    """The claims that did not hold. A pass where a failure was expected is one too."""

    @property
    def status(self) -> Status:
        return "invalid" if self.flaws else "unexpected" if self.surprises else "expected"


def judge(plan: Plan, boots: Mapping[Boot, BootRecord]) -> Judgement:
    """Weigh every claim of a plan against its boot and its control."""
    result = Judgement()
    for boot in boots.values():
        if boot.error:
            result.flaws.append(f"{boot.name}: {boot.error}")
        if _false_alarm(boot):
            result.flaws.append(f"{boot.name}: a decoy matched, so a match proves nothing")
    several = len({claim.look for claim in plan.claims}) > 1
    for trial in plan.trials:
        title = trial.claim.name + (f" at {trial.claim.look}" if several else "")
        if isinstance(trial.claim, CheckClaim):
            _judge_check(result, title, trial.claim, trial, boots)
        else:
            _judge_secret(result, title, trial.claim, trial, boots)

    if recovery := plan.recovery():
        held = _held(result, RECOVERED, boots[recovery], None)
        result.checks.append(CheckResult(name=RECOVERED, held=held, expected=True))
        if held is False:
            result.surprises.append("the owner did not get the data back")
    return result


def _false_alarm(boot: BootRecord) -> bool:
    return any(decoy.leaked for look in boot.looks for decoy in look.decoys)


def _usable(boot: BootRecord) -> bool:
    return boot.error is None and not _false_alarm(boot)


def _judge_secret(
    result: Judgement, name: str, claim: Claim, trial: Trial, boots: Mapping[Boot, BootRecord]
) -> None:
    assert trial.control
    subject, control = boots[trial.subject.boot], boots[trial.control.boot]
    found = subject.at(trial.subject.look).finding(claim.name) if _usable(subject) else None
    in_control = control.at(trial.control.look).finding(claim.name) if _usable(control) else None
    if _usable(subject) and found is None:
        result.flaws.append(f"{subject.name}: the defence's driver gave no value for {name}")
    control_leaked = in_control is not None and in_control.leaked
    followed = found.followed if found else None
    suspect = followed is not None and followed.suspect
    if _usable(control) and not (control_leaked or suspect or (found and found.leaked)):
        result.flaws.append(f"{control.name}: {name} did not leak, so its absence proves nothing")

    verdict: Verdict | None = None
    if found and found.leaked:
        verdict = "leaked"
    elif suspect:
        verdict = "suspect"
    elif found and control_leaked:
        verdict = "protected"
    if verdict and claim.expected not in (verdict, "no promise"):
        result.surprises.append(f"{name} is {verdict}, and was expected to be {claim.expected}")
    result.secrets.append(
        SecretResult(
            name=claim.name,
            look=claim.look,
            hex=found.hex if found else None,
            verdict=verdict,
            expected=claim.expected,
            basis="following" if followed else "search",
            followed=followed,
            instants=found.instants if found else None,
            instants_leaked=found.instants_leaked if found else None,
            interval=_interval(found) if found and verdict else None,
            longest_match=found.longest_match if found else None,
            bits=found.bits if found else None,
            chance_level=found.chance_level if found else None,
            places=found.places if found else [],
            coverage=found.coverage if found else None,
            control=control.name,
            control_look=trial.earlier_look,
            control_leaked=in_control.leaked if in_control else None,
            control_longest_match=in_control.longest_match if in_control else None,
        )
    )


def _interval(found: Finding) -> tuple[float, float] | None:
    many = found.instants and found.instants > 1
    return interval(found.instants_leaked or 0, found.instants or 0) if many else None


def _held(result: Judgement, name: str, boot: BootRecord, look: str | None) -> bool | None:
    checks = boot.at(look).checks
    if boot.error is None and name not in checks:
        result.flaws.append(f"{boot.name}: nothing was there to check that {name}")
    return None if boot.error else checks.get(name)


def _judge_check(
    result: Judgement, name: str, claim: CheckClaim, trial: Trial, boots: Mapping[Boot, BootRecord]
) -> None:
    held = _held(result, claim.name, boots[trial.subject.boot], trial.subject.look)
    control = control_held = None
    if trial.control:
        control = boots[trial.control.boot]
        control_held = _held(result, claim.name, control, trial.control.look)
    if held and claim.expected and control_held is not False:
        held = None
        if control is None:
            result.flaws.append(f"no mutant shows that the check {name!r} can fail")
        elif control_held:
            result.flaws.append(f"{control.name}: {name!r} held here too, so proves nothing")
    if held is not None and held != claim.expected:
        how = "held, and was expected to fail" if held else "did not hold"
        result.surprises.append(f"the check {name!r} {how}")
    result.checks.append(
        CheckResult(
            name=claim.name,
            look=claim.look,
            held=held,
            expected=claim.expected,
            control=control.name if control else None,
            control_held=control_held,
        )
    )

"""One run in plain words: what was attacked and how, what leaked, and how we know."""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from coldbench.analysis.known.secret import LEAK_BITS
from coldbench.records.answer import ATTACKED, KNOWN, LEAKED, Answer, counted, listed
from coldbench.records.boot import Coverage, DecayRecord, LookResult
from coldbench.records.following import BASIS
from coldbench.records.run import BootRecord, CheckResult, Run, SecretResult, Status, titled
from coldbench.scenario import Scenario
from coldbench.sizes import MIB, rounded_size

HELD: dict[bool | None, str] = {True: "held", False: "failed", None: "no verdict"}
"""A check's result as a word."""
RECOVERED = "the owner gets the data back"
"""The check that every run makes."""

_STATES = {
    "awake": "awake",
    "asleep": "asleep (suspended to RAM)",
    "s2idle": "in suspend-to-idle",
    "off": "switched off",
}
_STANDINGS: dict[Status, str] = {
    "expected": "That is as expected.",
    "unexpected": "That is not what the defence claims.",
    "invalid": "Something went wrong with the test itself.",
}
_ROLE = re.compile(r"(?:look-\d+-)?(?:check-\d+-)?(defended|control|undisturbed|mutant)")


class Judged(Protocol):
    """A run, or what a matrix's summary keeps of one."""

    @property
    def scenario(self) -> Scenario: ...
    @property
    def status(self) -> Status: ...
    @property
    def reasons(self) -> list[str]: ...
    @property
    def secrets(self) -> list[SecretResult]: ...
    @property
    def checks(self) -> list[CheckResult]: ...


def defence_name(scenario: Scenario) -> str:
    """A user's defence goes by its file's name."""
    return re.sub(r"(^|(?<=\.toml\+))(?:(?!\.toml\+).)*/", "", scenario.defence)


def subject(scenario: Scenario) -> str:
    return f"{defence_name(scenario)} against {scenario.attack}, {scenario.state}"


def answer(run: Run) -> Answer:
    parts = {
        ATTACKED: list(_attacked(run)),
        LEAKED if run.secrets else "What happened": list(_found(run)),
        KNOWN: list(_evidence(run)),
    }
    standing = _STANDINGS[run.status]
    return Answer(subject(run.scenario), headline(run), run.status, standing, parts, run.reasons)


def lost(secret: SecretResult) -> bool:
    return secret.verdict in ("leaked", "suspect")


def tried_checks(run: Judged) -> list[CheckResult]:
    """Every run checks the owner's recovery, so that is news only if it fails."""
    return [check for check in run.checks if check.name != RECOVERED or check.held is False]


def by_look(run: Judged) -> dict[str | None, list[SecretResult]]:
    looks: dict[str | None, list[SecretResult]] = {}
    for secret in run.secrets:
        looks.setdefault(secret.look, []).append(secret)
    return looks


def headline(run: Judged) -> str:
    """What leaked, in one line. It is never kinder than the verdicts."""
    if run.status == "invalid":
        seen = listed((secret.name for secret in run.secrets if secret.verdict == "leaked"), 3)
        return "This run proves nothing" + f", though {seen} leaked" * bool(seen)
    phrases: dict[str, list[str]] = {}
    for look, secrets in by_look(run).items():
        phrases.setdefault(_outcome(secrets), []).append(f'"{look}"')
    several = len(by_look(run)) > 1
    clauses = [f"at {listed(at)}, {text}" if several else text for text, at in phrases.items()]
    checks = tried_checks(run)
    if not run.secrets or not all(check.held for check in checks):
        clauses.append(_checks_in_brief(checks))
    line = "; ".join(clauses)
    named = any(line.startswith(f"{each.name} ") for each in run.secrets)
    return line if named else line[0].upper() + line[1:]


def brief(run: Judged) -> str:
    """The headline in two to five words, for a cell of a table."""
    if run.status == "invalid":
        return "proves nothing"
    looks, checks = by_look(run), tried_checks(run)
    clauses = []
    for verdict in ("leaked", "suspect"):
        found = [any(s.verdict == verdict for s in secrets) for secrets in looks.values()]
        if any(found) and len(looks) > 1:
            clauses.append(f"{verdict} at {sum(found)} of {len(looks)} looks")
        elif any(found):
            count = sum(secret.verdict == verdict for secret in run.secrets)
            clauses.append(f"{count} of {len(run.secrets)} {verdict}")
    if run.secrets and not clauses:
        clauses.append("nothing leaked")
    if not run.secrets or not all(check.held for check in checks):
        clauses.append(_checks_in_brief(checks).removeprefix("all ").removeprefix("the "))
    return ", ".join(clauses)


def _outcome(secrets: Sequence[SecretResult]) -> str:
    leaked, suspect = ([s.name for s in secrets if s.verdict == v] for v in ("leaked", "suspect"))
    clauses = []
    if len(leaked) == len(secrets) > 2:
        clauses.append(f"all {len(leaked)} secrets leaked")
    elif len(leaked) > 2:
        clauses.append(f"{len(leaked)} of {len(secrets)} secrets leaked")
    elif leaked:
        clauses.append(f"{listed(leaked)} leaked")
    if suspect:
        clauses.append(f"{listed(suspect, 2)} {'is' if len(suspect) == 1 else 'are'} suspect")
    if len(secrets) > 2:
        return ", and ".join(clauses) or f"none of the {len(secrets)} secrets leaked"
    return ", and ".join(clauses) or f"{listed(s.name for s in secrets)} did not leak"


def _checks_in_brief(checks: Sequence[CheckResult]) -> str:
    if failed := sum(not check.held for check in checks):
        return f"{failed} of {counted(len(checks), 'check')} failed"
    return "the check held" if len(checks) == 1 else f"all {len(checks)} checks held"


def _attacked(run: Run) -> Iterator[str]:
    s = run.scenario
    booted = f"the image {s.image.name}" if s.image else s.system
    system = "" if s.system == "small" else f" that runs {booted} on {s.firmware.upper()},"
    secrets = len({secret.name for secret in run.secrets})
    yield (
        f"An emulated machine{system} with {rounded_size(s.memory)} of RAM, "
        f"{_STATES.get(str(s.state), s.state)}."
        + f" The attacker is after {counted(secrets, 'secret')}."
        * bool(secrets)
    )
    yield f"Defence: {defence_name(s)}. {run.defence_summary or ''}".strip()
    if "mutant" in s.settings:
        flaw = next((boot.flaw for boot in run.boots if role(boot.name) == "defended"), None)
        yield f"Here it is broken on purpose ({s.settings['mutant']}). {flaw or ''}".strip()
    yield f"Attack: {s.attack}. {run.attack_summary or ''}".strip()


def _found(run: Run) -> Iterator[str]:
    looks, others = by_look(run), _unjudged(run)
    if run.secrets and not any(secret.verdict for secret in run.secrets):
        yield "That is not known: no secret got a verdict."
        looks = {}
    for look, secrets in looks.items():
        groups: dict[str, list[str]] = {}
        for secret in sorted(secrets, key=lambda s: (not s.surprises, not lost(s))):
            groups.setdefault(_fate(secret, run), []).append(secret.name)
        found = [f"{fate}: {listed(names)}." for fate, names in groups.items()]
        if len(looks) > 1:
            yield f'At the look "{look}". {" ".join(found)}'
        elif (
            {s.verdict for s in secrets} == {"protected"} and run.status != "invalid" and not others
        ):
            yield from [f"Nothing. {found[0]}", *found[1:]]
        else:
            yield from found
    if others:
        yield f"Also found, though this defence says nothing of them: {listed(others)}."
    for title, secret in titled(run.secrets).items():
        if secret.rate and 0 < (secret.instants_leaked or 0) < (secret.instants or 0):
            yield f"{title} leaked at only some instants ({secret.rate})."
    for title, secret in titled(run.secrets).items():
        if secret.coverage is not None:
            beside = _control_fills(run, secret)
            yield f"The pattern {title} fills {_filled(secret.coverage)}.{beside}"
    checks = titled(tried_checks(run))
    for held in (False, None, True):
        if titles := [title for title, check in checks.items() if check.held is held]:
            names = "; ".join(titles[:3]) + f"; and {len(titles) - 3} more" * (len(titles) > 3)
            yield f"{'Check' if len(titles) == 1 else 'Checks'} that {_CHECKED[held]}: {names}."
    for boot in run.boots:
        if boot.decay and role(boot.name) == "defended":
            yield f"After decay, {after_decay(boot.decay)}"


_CHECKED = {True: "held", False: "failed", None: "got no verdict"}


def _unjudged(run: Run) -> list[str]:
    """The secrets that the machine under test gave away, and that no claim is about."""
    judged = {secret.name for secret in run.secrets}
    looks = (look for boot in run.boots if role(boot.name) == "defended" for look in boot.looks)
    return [f.name for look in looks for f in look.findings if f.leaked and f.name not in judged]


def _filled(coverage: Sequence[Coverage]) -> str:
    def words(count: Coverage) -> str:
        held = ", ".join(f"{kind} {share:.0%}" for kind, share in count.holders.items())
        amount = f"{rounded_size(count.size)}, or {count.share:.2%} of {count.image}"
        return amount + f" ({held})" * bool(held)

    return "; and ".join(map(words, coverage)) or "nothing"


def _control_fills(run: Run, secret: SecretResult) -> str:
    look = control_look(run, secret)
    found = look.finding(secret.name) if look else None
    if not found or found.coverage is None or found.coverage == secret.coverage:
        return ""
    return f" In its control it fills {_filled(found.coverage)}."


def control_look(run: Run, secret: SecretResult) -> LookResult | None:
    """What the attack got from a secret's control. Its only look may have another name."""
    boot = next((boot for boot in run.boots if boot.name == secret.control), None)
    look = boot.at(secret.control_look or secret.look) if boot else None
    return look if look and look.images else boot


def _fate(secret: SecretResult, run: Run) -> str:
    if secret.verdict is None or (run.status == "invalid" and not lost(secret)):
        return "No verdict"
    word = {"suspect": "Suspect (data made from it is left)"}.get(secret.verdict)
    word = word or secret.verdict.capitalize()
    if secret.expected == "no promise":
        return f"{word}, with no promise made"
    if secret.surprises:
        return f"{word}, though expected to be {secret.expected}"
    return f"{word}, as expected" if lost(secret) else word


def _evidence(run: Run) -> Iterator[str]:
    kept = [s for s in run.secrets if s.verdict == "protected" and run.status != "invalid"]
    if run.secrets and run.bytes_scanned:
        instants = max(secret.instants or 1 for secret in run.secrets)
        often = f", and the running machine was tried at {instants:,} instants" * (instants > 1)
        yield (
            f"All that the attack took ({rounded_size(run.bytes_scanned)}) was searched for each "
            f"secret{often}. Finding {LEAK_BITS} bits of one is a leak."
        )
    if run.bytes_blocked:
        yield (
            f"The attack could not read {run.bytes_blocked / MIB:,.2f} MiB. The verdicts say what "
            "it got, not what that memory holds."
        )
    controls: dict[str, list[str]] = {}
    for secret in kept:
        controls.setdefault(control_of(secret), []).append(secret.name)
    if controls:
        found = (f"{listed(names, 5)} {control}" for control, names in controls.items())
        yield f"The attack works: it did find {'; and '.join(found)}."
        yield from (b.flaw for b in run.boots if b.flaw and is_control_build(b.name))
    held = [check for check in tried_checks(run) if check.held]
    if held and all(check.control_held is False for check in held):
        which = "The check" if len(held) == 1 else "Each check"
        yield f"{which} that held did fail on a build broken on purpose."
    judged = [secret for secret in run.secrets if secret.verdict]
    for basis, words in BASIS.items():
        if names := [secret.name for secret in judged if secret.basis == basis]:
            whose = "" if len(names) == len(judged) else f" on {listed(names)}"
            blind = ", which finds only the forms that it knows" * (basis == "search")
            yield f"The verdicts{whose} rest on {words}{blind}."
    exempt = (e.routine for s in run.secrets if s.followed for e in s.followed.exemptions)
    if routines := listed(exempt):
        yield f"Taken as public: the output of {routines}."
    if run.reach:
        yield f"These verdicts are against {run.reach}."
    if any(check.name == RECOVERED and check.held for check in run.checks):
        yield "The owner still got the data back."


def role(boot: str) -> str:
    """A boot's part in its run, from its name: defended, control, mutant or undisturbed."""
    return found[1] if (found := _ROLE.match(boot)) else "defended"


def mutant_name(boot: str) -> str:
    return boot.partition("mutant-")[2]


def is_control_build(boot: str) -> bool:
    """Whether it is a defence file's `[control]`, which is often real software before its fix."""
    return mutant_name(boot) == "control"


def control_of(secret: SecretResult) -> str:
    """Where the attack had to find it, as the end of a sentence."""
    if secret.control_look:
        return f'at the look "{secret.control_look}"'
    return where(secret.control)


def where(boot: str) -> str:
    if is_control_build(boot):
        return "on the control build"
    if role(boot) == "mutant":
        return f"on a build broken on purpose ({mutant_name(boot)})"
    return "with the protection off" if role(boot) == "control" else "in this same run"


def control_title(boot: str) -> str:
    if is_control_build(boot):
        return "Control: another build"
    name = mutant_name(boot)
    return f"Control: broken on purpose ({name})" if name else "Control: protection off"


def purpose(boot: BootRecord) -> tuple[str, str]:
    """A title for one of a run's machines, and what it is there for."""
    match role(boot.name):
        case "mutant":
            why = f"{boot.flaw or ''} The attack must succeed here.".strip()
            return control_title(boot.name), why
        case "control":
            return control_title(boot.name), "The same secrets, where the attack must find them."
        case "undisturbed":
            return "Left alone", "It is not attacked, and shows that the owner gets the data back."
    return "Under test", f"The machine that the verdicts are about. {boot.flaw or ''}".strip()


def after_decay(decay: DecayRecord) -> str:
    """What a search that knows no secret got, as the end of a sentence."""
    text = f"with {decay.fraction:.1%} of charged bits lost, a blind search rebuilt "
    text += f"{len(decay.keys)} AES keys, which give {', '.join(decay.recovered) or 'no secret'}"
    if decay.volume_opened:
        text += " and open the volume"
    return text + (f" (incomplete: {decay.incomplete})." if decay.incomplete else ".")


def notes(run: Run) -> list[str]:
    """What the attack noticed, and what decay left of the controls."""
    controls = (boot for boot in run.boots if role(boot.name) != "defended")
    return [*run.notes, *(f"{b.name}: {after_decay(b.decay)}" for b in controls if b.decay)]

"""Assertions about a run, a watch or a scan, for any test runner. A failure says where and why."""

from collections.abc import Iterator

from coldbench.analysis.findings import ScanResult, SecretFinding
from coldbench.config.validation import unknown
from coldbench.forensics.watch import text
from coldbench.forensics.watch.result import Watch
from coldbench.records import following
from coldbench.records.run import Run, SecretResult
from coldbench.show import printable

_PLACES_SHOWN = 8


def assert_protected(run: Run, *secrets: str, look: str | None = None) -> None:
    """The run is valid, and these secrets, or all of them, leaked only in its control.

    That is at `look`, or else at every look but those that are the control for a later one.
    """
    __tracebackhide__ = True
    chosen = [s for s in _select(run, secrets, look) if look or not _is_a_control(s)]
    _fail_on(run, [describe(each) for each in chosen if each.verdict != "protected"])


def assert_leaked(run: Run, *secrets: str, look: str | None = None) -> None:
    """The run is valid, and the attack got these secrets, or all of them, at `look` or at each."""
    __tracebackhide__ = True
    chosen = _select(run, secrets, look)
    _fail_on(run, [describe(each) for each in chosen if each.verdict != "leaked"])


def assert_claims_hold(run: Run) -> None:
    """The run is valid, and every secret and check came out as the defence claims."""
    __tracebackhide__ = True
    surprises = [describe(each) for each in run.secrets if each.surprises]
    _fail_on(run, [*run.reasons, *surprises])


def assert_wiped(watch: Watch) -> Watch:
    """Every secret was seen in the program, and is gone. Returns `watch`."""
    __tracebackhide__ = True
    if watch.status != "wiped":
        raise AssertionError(text.describe(watch))
    return watch


def assert_absent(scan: ScanResult, *, control: ScanResult | None) -> None:
    """The scan is complete and found none of its secrets, while `control` found them all."""
    __tracebackhide__ = True
    faults = [line for found in scan.secrets if found.leaked for line in _found(found)]
    if not scan.secrets:
        faults.append("PROBLEM: the scan was given no secret")
    if scan.incomplete:
        faults.append(f"PROBLEM: a part of the image was not searched: {scan.incomplete}")
    if control:
        seen = {found.hex for found in control.secrets if found.leaked}
        unseen = (found.name for found in scan.secrets if found.hex not in seen)
        faults += [f"UNPROVEN: secret {name} is not in the control either" for name in unseen]
    if faults:
        summary = f"SUMMARY: {scan.bytes_scanned:,} bytes searched ({scan.image_format})"
        raise AssertionError(printable("\n".join([*faults, summary])))


def _found(secret: SecretFinding) -> Iterator[str]:
    yield f"LEFT: secret {secret.name} is in the image"
    for copy in secret.copies[:_PLACES_SHOWN]:
        errors = f", with {copy.bit_errors} bits wrong" * bool(copy.bit_errors)
        yield f"  {copy.length} bytes at {copy.address:#x} ({copy.form}){errors}"
    if hidden := secret.copies[_PLACES_SHOWN:]:
        yield f"  and {len(hidden)} more"


def describe(secret: SecretResult) -> str:
    """A secret's verdict, with the place of each copy if it leaked."""
    when = f" at the look {secret.look!r}" if secret.look else ""
    if secret.verdict == "suspect" and secret.followed:
        return "\n".join([f"{secret.name} is suspect{when}", *following.describe(secret.followed)])
    if secret.verdict != "leaked":
        verdict = secret.verdict or "undecided"
        return (
            f"{secret.name} is {verdict}{when}: its longest match is {secret.longest_match} bytes"
        )
    lines = [
        f"  {place.image} at {place.address:#x}: {place.length} bytes, {place.form}"
        for place in secret.places[:_PLACES_SHOWN]
    ]
    if hidden := secret.places[_PLACES_SHOWN:]:
        lines.append(f"  and {len(hidden)} more")
    rate = f" (instants: {secret.rate})" if secret.rate else ""
    return "\n".join([f"{secret.name} leaked{when}{rate}:", *lines])


def _is_a_control(secret: SecretResult) -> bool:
    return secret.look is not None and secret.control_look == secret.look


def _select(run: Run, names: tuple[str, ...], look: str | None) -> list[SecretResult]:
    """No verdict counts from an invalid run, or from one that locks the owner out."""
    __tracebackhide__ = True
    if run.status == "invalid":
        _fail_on(run, ["the run is invalid", *run.reasons])
    _fail_on(run, [f"failed check: {c.name}" for c in run.checks if c.expected and not c.held])
    looks = dict.fromkeys(secret.look for secret in run.secrets if secret.look)
    _fail_on(run, [unknown("look", look, looks)] if look and look not in looks else [])
    judged = [secret for secret in run.secrets if look in (None, secret.look)]
    by_name = dict.fromkeys(secret.name for secret in judged)
    _fail_on(run, [unknown("secret", name, by_name) for name in names if name not in by_name])
    _fail_on(run, [] if by_name else ["the run judged no secret"])
    return [secret for secret in judged if secret.name in (names or by_name)]


def _fail_on(run: Run, faults: list[str]) -> None:
    __tracebackhide__ = True
    if faults:
        scenario = run.scenario
        title = (
            f"{scenario.defence} against {scenario.attack}, {scenario.state}, seed {scenario.seed}"
        )
        raise AssertionError("\n".join([title, *faults]))

"""The verdict on each property, from what its proof found."""

from dataclasses import dataclass
from typing import Literal

from coldbench.analysis.prove.findings import Finding, Findings
from coldbench.analysis.prove.spec import Property
from coldbench.errors import BrokenError

Verdict = Literal["proved", "refuted", "not proved"]


@dataclass(frozen=True)
class Control:
    """One mutant. It is caught by a breach of the very property, never by a gap."""

    mutant: str
    caught: bool
    finding: Finding | None


@dataclass(frozen=True)
class Proved:
    """What became of one property."""

    name: str
    claim: str
    verdict: Verdict
    bounds: str
    finding: Finding | None
    """The breach that refutes it, or the gap that leaves it unproved."""
    controls: tuple[Control, ...]
    paths: int
    instructions: int
    """Both count all that its proof followed on the build without mutants."""
    holds: bool
    mutants: int
    mutants_caught: int


@dataclass(frozen=True)
class Proofs:
    proofs: tuple[Proved, ...]

    @property
    def exit_status(self) -> int:
        if any(proved.verdict == "refuted" for proved in self.proofs):
            return 1
        sound = all(p.holds and p.mutants_caught == len(p.controls) for p in self.proofs)
        return 0 if sound else BrokenError.exit_status


def judge(
    name: str, bounds: str, claimed: Property, findings: Findings, mutants: dict[str, Findings]
) -> Proved:
    rule, breach = claimed.rule, findings.breaches.get(claimed.rule)
    controls = tuple(
        Control(mutant, rule in found.breaches, found.breaches.get(rule, found.gap))
        for mutant, found in mutants.items()
    )
    return Proved(
        f"{name}/{rule}",
        claimed.claim,
        "refuted" if breach else "not proved" if findings.gap else "proved",
        bounds,
        breach or findings.gap,
        controls,
        findings.paths,
        findings.instructions,
        holds=not (breach or findings.gap),
        mutants=len(controls),
        mutants_caught=sum(control.caught for control in controls),
    )

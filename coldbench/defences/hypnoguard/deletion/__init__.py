"""Checks Hypnoguard's proofs of deletion, as a verifier who trusts only the TPM's maker."""

from coldbench.defences.hypnoguard.deletion.enrolment import (
    Challenge,
    Enrolment,
    challenge_enrolment,
)
from coldbench.defences.hypnoguard.deletion.verify import (
    DeletionCheck,
    DeletionVerdict,
    verify_deletion,
)

__all__ = [
    "Challenge",
    "DeletionCheck",
    "DeletionVerdict",
    "Enrolment",
    "challenge_enrolment",
    "verify_deletion",
]

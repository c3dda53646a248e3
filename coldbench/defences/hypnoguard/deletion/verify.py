"""Decides whether a proof shows that the enrolled key is gone."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from coldbench.defences.hypnoguard.deletion import endorsement, wire
from coldbench.defences.hypnoguard.deletion.enrolment import Challenge, Enrolment, load
from coldbench.defences.hypnoguard.deletion.proof import Proof, read_proofs
from coldbench.defences.hypnoguard.deletion.text import read_bytes
from coldbench.errors import InputError

# As in payload/hypnoguard/unlock/vault.h, payload/hypnoguard/layout.h and firmware/lib/keymap.h.
DELETED = b"hypnoguard: key deleted"
EXIT = b"hypnoguard: exit"
_LONGEST_NONCE = 128
_IMAGE_HEAD = struct.Struct("<2xH4s")
_IMAGE_MAGIC = b"HNG1"
_ENROLMENT_OFFSET = 0x40
_ENROLMENT_SIZE = 0x1000

_OTHER_HISTORIES = {
    (): "the quote shows a launch, and no deletion",
    (EXIT,): "the quote shows that Hypnoguard ended without a deletion",
    (EXIT, DELETED): "the deletion event was added after Hypnoguard had ended",
    (DELETED, EXIT): "the quote was made after Hypnoguard had ended",
}


@dataclass(frozen=True)
class DeletionCheck:
    name: str
    held: bool
    fault: str
    """Empty if the check held."""


@dataclass(frozen=True)
class DeletionVerdict:
    checks: tuple[DeletionCheck, ...]
    proof: Proof
    enrolment: Enrolment
    nonce: str

    @property
    def proven(self) -> bool:
        return all(check.held for check in self.checks)

    def save_for_checkquote(self, folder: Path) -> list[str]:
        """Write the files that tpm2_checkquote needs for a second opinion; return its command."""
        key = wire.attestation_key(self.enrolment.attestation_key)
        files = {
            "public": key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
            "message": self.proof.quote,
            "signature": self.proof.signature,
            "pcr": wire.extended(self.enrolment.launch_value, DELETED),
        }
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (folder / name).write_bytes(data)
        return [
            "tpm2_checkquote",
            *(f"--{name}={folder / name}" for name in files),
            "--pcr-list=sha256:17",
            f"--qualification={sha256(self.nonce.encode()).hexdigest()}",
        ]


def _check(name: str, held: bool, fault: str) -> DeletionCheck:
    return DeletionCheck(name, held, "" if held else fault)


def _check_payload(enrolment: Enrolment, path: Path) -> DeletionCheck:
    image = read_bytes(path)
    measured, magic = _IMAGE_HEAD.unpack_from(image.ljust(_IMAGE_HEAD.size))
    if magic != _IMAGE_MAGIC:
        raise InputError(f"{path} is not a Hypnoguard payload")
    patch = enrolment.enrolment[:_ENROLMENT_SIZE]  # More would replace the payload's code.
    image = image[:_ENROLMENT_OFFSET] + patch + image[_ENROLMENT_OFFSET + len(patch) :]
    held = wire.extended(bytes(32), image[:measured]) == enrolment.launch_value
    return _check("the given payload was enrolled", held, "the launch value is another binary's")


def _check_tpm(
    enrolment: Enrolment, challenge: Challenge, authorities: Sequence[Path]
) -> list[DeletionCheck]:
    certificate, _ = endorsement.parse_certificate(enrolment.endorsement_certificate)
    return [
        _check(
            "a trusted maker endorses the TPM",
            endorsement.is_endorsed(certificate, endorsement.load_authorities(authorities)),
            "it has no endorsement certificate with a chain to a root among the authorities",
        ),
        _check(
            "that TPM holds the attestation key",
            enrolment.digest_with(enrolment.answer or b"") == challenge.answer_digest,
            "the record is not the one that was challenged, or its answer is wrong"
            if enrolment.answer
            else "the record has no answer; export it with --challenge",
        ),
    ]


def _check_proof(proof: Proof, enrolment: Enrolment, nonce: str) -> list[DeletionCheck]:
    key = wire.attestation_key(enrolment.attestation_key)
    signed = _check(
        "the attestation key signed the quote",
        wire.is_signed(key, proof.quote, proof.signature),
        "the proof comes from another enrolment, or was changed or miscopied",
    )
    try:
        quote = wire.parse_quote(proof.quote)
    except ValueError as error:
        return [signed, _check("the quote is well formed", False, str(error))]
    history = (
        fault
        for events, fault in _OTHER_HISTORIES.items()
        if quote.shows(wire.extended(enrolment.launch_value, *events))
    )
    return [
        signed,
        _check(
            "the quote is over the nonce",
            quote.nonce_digest == sha256(nonce.encode()).digest(),
            "the quote answers another nonce",
        ),
        _check(
            "the enrolled launch deleted the key",
            quote.shows(wire.extended(enrolment.launch_value, DELETED)),
            next(history, "PCR 17 shows another binary, or other events"),
        ),
    ]


def _emulated_maker() -> Sequence[Path]:
    from coldbench.emu.swtpm import ca_certificates

    return ca_certificates()


def verify_deletion(
    file: Path | str,
    nonce: str,
    *,
    enrolment: Path | str,
    challenge: Path | str,
    authorities: Sequence[Path | str] = (),
    payload: Path | str | None = None,
) -> DeletionVerdict:
    """Check the proof in a file or serial log; of several, the one that comes closest to holding.

    `authorities` defaults to the maker of this host's emulated TPMs. Without `payload`, the launch
    value in the challenged record is taken to be Hypnoguard's.
    """
    if not (0 < len(nonce) <= _LONGEST_NONCE and nonce.isascii() and nonce.isprintable()):
        raise InputError(f"a nonce is 1 to {_LONGEST_NONCE} printable ASCII characters")
    proofs = read_proofs(Path(file))
    record = load(Path(enrolment), Enrolment)
    kept = load(Path(challenge), Challenge)
    common = _check_tpm(record, kept, [Path(path) for path in authorities] or _emulated_maker())
    if payload:
        common.append(_check_payload(record, Path(payload)))
    verdicts = (
        DeletionVerdict((*common, *_check_proof(proof, record, nonce)), proof, record, nonce)
        for proof in reversed(proofs)
    )
    return max(verdicts, key=lambda verdict: sum(check.held for check in verdict.checks))

"""The record that `hypnoguard export` prints, and the verifier's challenge to it."""

import json
import secrets
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, field_validator

from coldbench.config.validation import Model, validate
from coldbench.defences.hypnoguard.deletion import endorsement, wire
from coldbench.defences.hypnoguard.deletion.text import read_text
from coldbench.errors import InputError

_DIGEST_SIZE = 32


def _from_hex(value: object) -> object:
    return bytes.fromhex(value) if isinstance(value, str) else value


Hex = Annotated[bytes, BeforeValidator(_from_hex), PlainSerializer(bytes.hex)]
Digest = Annotated[Hex, Field(min_length=_DIGEST_SIZE, max_length=_DIGEST_SIZE)]


class Enrolment(BaseModel):
    """What a machine says of its enrolment. Nothing in it is trusted until it is checked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1]
    launch_value: Digest
    attestation_key: Hex
    endorsement_certificate: Hex
    enrolment: Hex
    """The bytes that the tool writes into the payload before measuring it."""
    answer: Digest | None = None

    @field_validator("attestation_key")
    @classmethod
    def _is_attestation_key(cls, public: bytes) -> bytes:
        wire.attestation_key(public)
        return public

    @field_validator("endorsement_certificate")
    @classmethod
    def _is_certificate(cls, data: bytes) -> bytes:
        endorsement.parse_certificate(data)
        return data

    def digest_with(self, answer: bytes) -> bytes:
        """Covers every other field, so that an answer serves only the challenged record."""
        parts = (
            self.launch_value,
            self.attestation_key,
            self.endorsement_certificate,
            self.enrolment,
        )
        return sha256(b"".join(sha256(part).digest() for part in (answer, *parts))).digest()


class Challenge(BaseModel):
    """The verifier keeps this. It holds no secret, but nobody else may change it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1]
    challenge: Hex
    answer_digest: Digest


def load(path: Path, model: type[Model]) -> Model:
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} holds no JSON object")
    return validate(model, data, str(path))


def challenge_enrolment(record: Path | str, out: Path | str) -> Challenge:
    """Write to a new file a challenge that only the TPM behind the record can answer."""
    enrolment = load(Path(record), Enrolment)
    _, key = endorsement.parse_certificate(enrolment.endorsement_certificate)
    answer, seed = secrets.token_bytes(_DIGEST_SIZE), secrets.token_bytes(_DIGEST_SIZE)
    name = wire.name_of(enrolment.attestation_key)
    challenge = Challenge(
        format=1,
        challenge=endorsement.make_credential(key, name, answer, seed),
        answer_digest=enrolment.digest_with(answer),
    )
    try:
        with Path(out).open("x") as file:
            print(challenge.model_dump_json(indent=2), file=file)
    except OSError as error:
        raise InputError(f"cannot create {out}: {error.strerror}") from None
    return challenge

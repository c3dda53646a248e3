"""A defence file's own secrets: drawn from the seed, or supplied by the user."""

from dataclasses import replace

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from coldbench.analysis.known.files import secrets_in
from coldbench.defences.files.tables import SecretTable
from coldbench.errors import InputError
from coldbench.scenario import Scenario
from coldbench.secrets import BITS_PER_CHARACTER, Secret, pattern, rsa_key, typed_password

_Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey


def content(scenario: Scenario, name: str, table: SecretTable) -> bytes:
    """What the guest is given, as a file of that kind would hold it."""
    purpose = f"secret {name}"
    if table.file:
        return scenario.supplied[name]
    if table.text:
        return f"{table.text}\n".encode()
    if table.kind == "bytes":
        return scenario.random_bytes(purpose, table.size)
    if table.kind == "password":
        return f"{typed_password(scenario, purpose)}\n".encode()
    if table.kind == "pattern":
        return pattern(scenario, name).line
    seed = scenario.random_bytes(purpose, 32)
    key: _Key
    if table.kind == "rsa":
        key = rsa_key(scenario, purpose)
    elif table.kind == "ec":
        curve = ec.SECP256R1()
        key = ec.derive_private_key(1 + int.from_bytes(seed) % (curve.group_order - 1), curve)
    else:
        key = ed25519.Ed25519PrivateKey.from_private_bytes(seed)
    form = PrivateFormat.OpenSSH if table.format == "openssh" else PrivateFormat.PKCS8
    return key.private_bytes(Encoding.PEM, form, NoEncryption())


def values(scenario: Scenario, name: str, table: SecretTable) -> list[Secret]:
    """What is searched for. A file with several keys leaks with any of them."""
    if table.kind == "pattern":
        return [pattern(scenario, name)]
    data = content(scenario, name, table)
    if not table.is_drawn or table.kind not in ("bytes", "password"):
        return [replace(secret, name=name) for secret in secrets_in(data, name)]
    if table.kind == "password":
        return [Secret(data.rstrip(), name, BITS_PER_CHARACTER, "password")]
    return [Secret(data, name)]


def as_typed(scenario: Scenario, name: str, table: SecretTable) -> str:
    """What the owner types."""
    secret, *others = values(scenario, name, table)
    if others or secret.kind != "password":
        raise InputError(f"{name} is no password, so it cannot be typed; give it by stdin")
    return secret.value.decode()

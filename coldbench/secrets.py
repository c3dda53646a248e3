"""The standard secrets and the decoys, all drawn from a scenario's seed."""

import math

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from coldbench.analysis.known.files import secret_of, secrets_in
from coldbench.analysis.known.secret import Secret
from coldbench.emu.guest.spec import DISK_KEY_BYTES, Plant
from coldbench.scenario import Scenario

__all__ = [
    "BITS_PER_CHARACTER",
    "STANDARD",
    "Pattern",
    "Secret",
    "decoys",
    "pattern",
    "rsa_key",
    "secret_of",
    "standard_plant",
    "standard_secrets",
    "typed_password",
]

STANDARD = ("disk-key", "password", "app-data", "file-data", "private-key")

# 32 symbols, so five bits each; none that is easily misread, and none that needs a dead key.
_ALPHABET = "abcdefghijkmnpqrstuvwxyz23456789"
BITS_PER_CHARACTER = math.log2(len(_ALPHABET))
_PASSWORD_LENGTH = 24
_PATTERN_LENGTH = 15  # With its newline it divides a page, so no copy is cut in two.
_DATA_SIZE = 64
_PRIME_SIZE = 128
_EXPONENT = 65537
_DECOY_SIZES = _PRIME_SIZE, DISK_KEY_BYTES


class Pattern(Secret):
    """A word that memory is filled with, one to a line. Its copies are counted too."""

    @property
    def line(self) -> bytes:
        return self.value + b"\n"


def pattern(scenario: Scenario, name: str) -> Pattern:
    word = typed_password(scenario, f"pattern {name}")[:_PATTERN_LENGTH]
    return Pattern(word.encode(), name, BITS_PER_CHARACTER, "password")


def standard_plant(scenario: Scenario) -> Plant:
    """The values that the guest is given."""
    return Plant(
        disk_key=scenario.random_bytes("disk-key", DISK_KEY_BYTES),
        password=typed_password(scenario, "password"),
        app_data=scenario.random_bytes("app-data", _DATA_SIZE),
        file_data=scenario.random_bytes("file-data", _DATA_SIZE),
        private_key=rsa_key(scenario, "private-key").private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ),
    )


def standard_secrets(plant: Plant) -> list[Secret]:
    """What was planted, as secrets to search for."""
    return [
        Secret(plant.disk_key, "disk-key"),
        Secret(plant.password.encode(), "password", BITS_PER_CHARACTER, "password"),
        Secret(plant.app_data, "app-data"),
        Secret(plant.file_data, "file-data"),
        *secrets_in(plant.private_key, "private-key"),
    ]


def decoys(scenario: Scenario) -> list[Secret]:
    """Values like the secrets that no machine ever sees. A match for one is a false alarm."""
    keys = [scenario.random_bytes(f"decoy {n}", size) for n, size in enumerate(_DECOY_SIZES)]
    password = typed_password(scenario, "decoy password").encode()
    return [
        *(Secret(key, f"decoy-{n + 1}") for n, key in enumerate(keys)),
        Secret(password, "decoy-password", BITS_PER_CHARACTER, "password"),
    ]


def typed_password(scenario: Scenario, purpose: str) -> str:
    """A random password that every keymap can type."""
    draws = scenario.random_bytes(purpose, _PASSWORD_LENGTH)
    return "".join(_ALPHABET[draw % len(_ALPHABET)] for draw in draws)


def rsa_key(scenario: Scenario, purpose: str) -> rsa.RSAPrivateKey:
    """An RSA-2048 key from the seed, which the library's own generator does not take."""
    p, q = _prime(scenario, f"{purpose} p"), _prime(scenario, f"{purpose} q")
    d = pow(_EXPONENT, -1, math.lcm(p - 1, q - 1))
    public = rsa.RSAPublicNumbers(_EXPONENT, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    return numbers.private_key(unsafe_skip_rsa_key_validation=True)  # That tests the primes again.


def _prime(scenario: Scenario, purpose: str) -> int:
    import gmpy2  # Slow to load.

    # The two top bits give the modulus its full length.
    start = int.from_bytes(scenario.random_bytes(purpose, _PRIME_SIZE)) | 3 << (8 * _PRIME_SIZE - 2)
    prime = gmpy2.next_prime(start - 1)
    while prime % _EXPONENT == 1:
        prime = gmpy2.next_prime(prime)
    return int(prime)

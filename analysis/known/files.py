"""Turn a user's file into what to search for: its secrets, or its public keys' moduli."""

import base64
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from coldbench import progress
from coldbench.analysis.keyfile import as_text, hex_bytes, read_small
from coldbench.analysis.keys.containers import keys_in
from coldbench.analysis.known.secret import MAX_SECRET_SIZE, MIN_SECRET_SIZE, Computed, Secret
from coldbench.errors import InputError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

MAX_FILE_SIZE = 1 << 20
MIN_KEY_SIZE = 16

_AS_IT_IS = "To search for the file's exact bytes, give them in hex"
_OTHER_ENCODING = re.compile(
    rb"""[\t\r\n -~\x80\xa3\xa7\xb0\xc0-\xff]+        # the letters of a code page
    | [^\0-\x08\x0b\x0c\x0e-\x1f]+\n                  # a line in any other
    | (?:.[\0-\x04])+ | (?:[\0-\x04].)+               # UTF-16 with no BOM
    | (?:..\0\0)+ | (?:\0\0..)+                       # UTF-32""",
    re.VERBOSE | re.DOTALL,
)


def read_secrets(path: str | Path) -> list[Secret]:
    """The secrets in a file: each of its private keys, or else its one key, password or content.

    A file that could mean several things, or that holds only public keys, is an InputError.
    """
    path = Path(path)
    return secrets_in(read_small(path, MAX_FILE_SIZE), path.name)


def secrets_in(data: bytes, name: str) -> list[Secret]:
    """As `read_secrets`, for a file's content. Several keys are named `name#1`, `name#2`..."""
    private, public = keys_in(data, name)
    if len(private) > 1:
        return [secret_of(key, f"{name}#{n}") for n, key in enumerate(private, start=1)]
    if private:
        return [secret_of(private[0], name)]
    if public:
        raise InputError(f"{name} holds only public keys, which are no secret")
    if len(data) > MAX_SECRET_SIZE:
        raise InputError(f"{name} is no key file, and is larger than {MAX_SECRET_SIZE} bytes")
    if (text := as_text(data)) is not None:
        return [_in_hex(text, name) or _password(text, name)]
    secret = Secret(data, name)
    unprintable = data.decode(errors="ignore").encode() == data and min(
        data.strip(), default=0
    ) >= ord(" ")
    if unprintable or _OTHER_ENCODING.fullmatch(data):
        raise InputError(
            f"{name} seems to be text with an invisible character, or in an encoding other than "
            f"UTF-8; save it as plain UTF-8. {_AS_IT_IS}"
        )
    return [secret]


def secret_of(key: "PrivateKeyTypes", name: str) -> Secret:
    """A private key of the `cryptography` package, as a secret."""
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

    if isinstance(key, rsa.RSAPrivateKey):
        form = serialization.Encoding.DER, serialization.PrivateFormat.TraditionalOpenSSL
        return Secret(key.private_bytes(*form, serialization.NoEncryption()), name, kind="rsa")
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return Secret(key.private_bytes_raw(), name, kind="ed25519")
    if isinstance(key, ec.EllipticCurvePrivateKey):
        size = (key.curve.key_size + 7) // 8
        return Secret(key.private_numbers().private_value.to_bytes(size), name, kind="ec")
    if hasattr(key, "private_bytes_raw"):
        return Secret(key.private_bytes_raw(), name)
    exponent = key.private_numbers().x
    return Secret(exponent.to_bytes((exponent.bit_length() + 7) // 8), name)


def read_moduli(path: str | Path) -> list[int]:
    """The modulus of each RSA key or certificate in a file of PEM, DER or OpenSSH's form."""
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

    private, public = keys_in(read_small(Path(path), MAX_FILE_SIZE), str(path))
    keys = [*public, *(key.public_key() for key in private)]
    moduli = [key.public_numbers().n for key in keys if isinstance(key, RSAPublicKey)]
    if not moduli:
        raise InputError(
            f"{path} is no RSA public key or certificate in PEM, DER or OpenSSH's form"
        )
    if others := len(keys) - len(moduli):
        progress.stage(
            f"not sought: {others} of the {len(keys)} keys in {path}, as they are not RSA"
        )
    return list(dict.fromkeys(moduli))


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def _in_hex(text: str, name: str) -> Secret | None:
    """The key that the text spells. Each line may also be a key, or a password that looks so."""
    try:
        value = hex_bytes(text)
    except InputError:
        return None
    if len(value) < MIN_SECRET_SIZE:
        return None
    lines = [line.strip() for line in _lines(text)]
    equivalents: list[Secret] = []
    for line in lines:
        if re.fullmatch(r"[0-9a-fA-F-]+", line):
            with suppress(InputError):
                key = hex_bytes(line)
                if len(lines) == 1:
                    bits = 8 * len(key) / len(line)
                    equivalents.append(Computed(line.encode(), "its text", bits))
                elif len(key) >= MIN_KEY_SIZE and len(line) == len(lines[-1]):
                    equivalents.append(Secret(key, "one line"))
    return Secret(value, name, equivalents=tuple(equivalents))


def _password(text: str, name: str) -> Secret:
    lines = _lines(text)
    if (count := len(lines)) > 1:
        raise InputError(
            f"{name} has {count} lines, which could be one secret or several; put each in a file "
            f"of its own. {_AS_IT_IS}"
        )
    line = "".join(lines)
    if line != line.strip():
        raise InputError(
            f"{name} starts or ends with a blank, which may not belong to the secret; remove it. "
            f"{_AS_IT_IS}"
        )
    secret = Secret(line.encode(), name, kind="password")
    # An accent is one character on most systems, and may be two in a file from a Mac.
    composed = unicodedata.normalize("NFC", line)
    equivalents = [Secret(composed.encode(), "composed")] if composed != line else []
    with suppress(ValueError, InputError):
        key = base64.b64decode(line + "=" * (-len(line) % 4), altchars="-_", validate=True)
        if len(key) >= MIN_KEY_SIZE:
            equivalents.append(Computed(key, "decoded from base64"))
    return replace(secret, equivalents=tuple(equivalents))

"""The keys in a file of PEM, DER or OpenSSH's forms. `cryptography` loads only if there is one."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from coldbench.analysis.keyfile import as_text
from coldbench.analysis.keys import der
from coldbench.errors import InputError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

_BEGIN = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----")
_SSH_PUBLIC = re.compile(r"(?:sk-)?(?:ssh|ecdsa)-[\w@.-]{1,64}[ \t]+AAAA[\w+/]+=*")
_UNREAD = {
    "an OpenPGP key": r"-----BEGIN PGP ",
    "a PuTTY key": r"PuTTY-User-Key-File-",
    "a key in ssh.com's form": r"---- BEGIN SSH2 ",
    "a JSON Web Key": r'"kty"\s*:',
}
_KEY_VERSIONS = bytes([der.INTEGER, 1, 0]), bytes([der.INTEGER, 1, 1])
_PKCS12_VERSION = bytes([der.INTEGER, 1, 3, der.SEQUENCE])


class Keys(NamedTuple):
    """`public` has the keys that came without their private half."""

    private: list["PrivateKeyTypes"]
    public: list[object]


def keys_in(data: bytes, name: str) -> Keys:
    """Every key in a file's content; none if it is no key file.

    A key that is encrypted, damaged or in a form that we do not read is an InputError.
    """
    keys = Keys([], [])
    # What surrounds a PEM block may be in any encoding.
    text = as_text(data) or data.decode("ascii", "replace")
    for item in der.sequences(data):
        inside = item[der.content(item, 0)]
        if inside.startswith(_PKCS12_VERSION):
            raise InputError(f"{name} is in PKCS #12; convert it with `openssl pkcs12 -noenc`")
        if not _add(keys, item, name, "der"):
            if keys.private or keys.public or inside.startswith(_KEY_VERSIONS):
                raise InputError(f"{name} has a key that is damaged, or of a kind we cannot read")
            break
    for what, sign in _UNREAD.items():
        if re.search(sign, text):
            raise InputError(f"{name} holds {what}; convert it to PEM, DER or OpenSSH's form")
    for label, block in _pem_blocks(text, name):
        if not _add(keys, block, name, "pem") and re.search("KEY|CERTIFICATE|PKCS7", label):
            raise InputError(f"{name} has a {label} that is damaged, or of a kind we cannot read")
    for line in _SSH_PUBLIC.findall(text):
        if not _add(keys, line.encode(), name, "ssh"):
            raise InputError(f"{name} has an SSH key that is damaged, or of a kind we cannot read")
    return keys


def _pem_blocks(text: str, name: str) -> Iterator[tuple[str, bytes]]:
    """Each block and its label, even if it was indented or put on one line with `\\n`."""
    text = text.replace("\\r", "\n").replace("\\n", "\n")
    _, *parts = _BEGIN.split(text)
    for label, rest in zip(parts[::2], parts[1::2], strict=True):
        begin, end = f"-----BEGIN {label}-----", f"-----END {label}-----"
        body, closed, _ = rest.partition(end)
        if not closed:
            raise InputError(f"{name} is cut short: its {label} has no end")
        if "ENCRYPTED" in label or "Proc-Type: 4,ENCRYPTED" in body:
            raise _encrypted(name)
        yield label, "\n".join([begin, *body.split(), end, ""]).encode()


def _encrypted(name: str) -> InputError:
    return InputError(
        f"{name} is encrypted; give a copy with no passphrase (`openssl pkey`, or `ssh-keygen -p`)"
    )


def _add(keys: Keys, data: bytes, name: str, form: str) -> bool:
    """Add what the first loader that accepts `data` finds in it, and say whether one did."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as load
    from cryptography.hazmat.primitives.serialization import pkcs7

    # Checking an RSA key's primes takes longer than most searches.
    fast = {"password": None, "unsafe_skip_rsa_key_validation": True}
    private: dict[str, list[Callable[..., Any]]] = {
        "pem": [load.load_pem_private_key, load.load_ssh_private_key],
        "der": [load.load_der_private_key],
    }
    public: dict[str, list[Callable[[bytes], object]]] = {
        "pem": [
            load.load_pem_public_key,
            x509.load_pem_x509_certificate,
            x509.load_pem_x509_csr,
            pkcs7.load_pem_pkcs7_certificates,
        ],
        "der": [
            load.load_der_public_key,
            x509.load_der_x509_certificate,
            x509.load_der_x509_csr,
            pkcs7.load_der_pkcs7_certificates,
        ],
        "ssh": [load.load_ssh_public_identity],
    }
    # The library warns of old algorithms and of odd certificates, and neither matters to a search.
    with warnings.catch_warnings(action="ignore"):
        for load_private in private.get(form, ()):
            try:
                with suppress(ValueError, UnsupportedAlgorithm):
                    keys.private.append(load_private(data, **fast))
                    return True
            except TypeError:
                raise _encrypted(name) from None
        for load_public in public[form]:
            with suppress(ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
                found = load_public(data)
                for each in found if isinstance(found, list) else [found]:
                    keys.public.append(each.public_key() if hasattr(each, "public_key") else each)
                return True
    return False

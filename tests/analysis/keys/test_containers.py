"""Keys that a marker gives away: in their containers, and in a ChaCha20 state."""

import base64

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa, x448, x25519
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.known.files import secret_of
from coldbench.analysis.scan import scan

PKCS8, BARE, SSH = PrivateFormat.PKCS8, PrivateFormat.TraditionalOpenSSL, PrivateFormat.OpenSSH
CASES = [
    ("ec", lambda: ec.generate_private_key(ec.SECP256R1()), (PKCS8, BARE, SSH)),
    ("ec", lambda: ec.generate_private_key(ec.SECP384R1()), (PKCS8, BARE, SSH)),
    ("ec", lambda: ec.generate_private_key(ec.SECP521R1()), (PKCS8, BARE, SSH)),
    ("ec", lambda: ec.generate_private_key(ec.SECP256K1()), (PKCS8, BARE)),
    ("ed25519", ed25519.Ed25519PrivateKey.generate, (PKCS8, SSH)),
    ("ed448", ed448.Ed448PrivateKey.generate, (PKCS8,)),
    ("x25519", x25519.X25519PrivateKey.generate, (PKCS8,)),
    ("x448", x448.X448PrivateKey.generate, (PKCS8,)),
    ("rsa", lambda: rsa.generate_private_key(65537, 1024), (PKCS8, BARE)),
]


@pytest.mark.parametrize(("kind", "make", "forms"), CASES, ids=[case[0] for case in CASES])
def test_a_private_key_is_found_once_in_each_container(make_image, instructions, kind, make, forms):
    key, contents = make(), []
    for form in forms:
        pem = key.private_bytes(Encoding.PEM, form, NoEncryption())
        decoded = base64.b64decode(b"".join(pem.splitlines()[1:-1]))
        contents += [("pem", pem), ("openssh" if form == SSH else "der", decoded)]
    parts = {CHUNK_SIZE * n - 2 * n: data for n, (_, data) in enumerate(contents, start=1)}
    found = scan(make_image(parts=parts), instructions=instructions).keys
    value = secret_of(key, "key").value
    assert [(each.kind, each.layout, each.value, each.certain) for each in found] == [
        (kind, layout, value, True) for layout, _ in contents
    ]


def test_public_and_wiped_keys_are_no_finding(make_image, rng):
    contents = []
    for _, make, forms in CASES[:-1]:
        key = make()
        value = secret_of(key, "key").value
        stored = key.private_bytes(Encoding.DER, PKCS8, NoEncryption())
        contents += [
            stored.replace(value, bytes(len(value))),
            key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
        ]
        if SSH in forms:
            line = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
            contents.append(base64.b64decode(line.split()[1]))
    assert scan(make_image(b"".join(each + rng.randbytes(99) for each in contents))).keys == ()


def test_a_container_that_the_image_cuts_short_gives_no_wrong_key(make_image):
    for _, make, _ in (CASES[0], CASES[4]):
        key = make()
        stored = key.private_bytes(Encoding.DER, PKCS8, NoEncryption())
        found = {k.value for n in range(1, len(stored)) for k in scan(make_image(stored[:n])).keys}
        assert found <= {secret_of(key, "key").value}


def test_a_chacha20_state_is_found_at_every_alignment(make_image, rng, instructions):
    keys = {257 * n: rng.randbytes(32) for n in range(128)}
    parts = {at: b"expand 32-byte k" + key + bytes(16) for at, key in keys.items()}
    found = scan(make_image(parts=parts), instructions=instructions).keys
    assert [(key.kind, key.address, key.value) for key in found] == [
        ("chacha20", *item) for item in keys.items()
    ]


@pytest.mark.parametrize("behind", [bytes(32), bytes(range(128, 160)), b"expand 16-byte k" * 2])
def test_the_constant_alone_is_no_chacha20_state(make_image, behind):
    assert scan(make_image(b"expand 32-byte k" + behind)).keys == ()

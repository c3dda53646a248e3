import base64
import datetime
import json
import subprocess
import sys
import unicodedata

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa, x25519
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    pkcs7,
    pkcs12,
)

from coldbench import InputError, read_moduli, read_secrets, scan
from coldbench.analysis.keys.expansion import schedule

MAKERS = {
    "rsa": lambda: rsa.generate_private_key(65537, 1024),
    "p-256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "p-521": lambda: ec.generate_private_key(ec.SECP521R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "ed448": ed448.Ed448PrivateKey.generate,
    "x25519": x25519.X25519PrivateKey.generate,
}
KEY = bytes.fromhex("9f3a61c07b5d02e8c4118e5fa2d7b3904be6712dc8f05a3619ad84e72b60fc53")


def files_of(key):
    forms = [(Encoding.PEM, PrivateFormat.PKCS8), (Encoding.DER, PrivateFormat.PKCS8)]
    if hasattr(key, "private_numbers"):
        forms += [(each, PrivateFormat.TraditionalOpenSSL) for each in (Encoding.PEM, Encoding.DER)]
    if hasattr(key, "private_numbers") or isinstance(key, ed25519.Ed25519PrivateKey):
        forms.append((Encoding.PEM, PrivateFormat.OpenSSH))
    return [key.private_bytes(*form, NoEncryption()) for form in forms]


def public_file(key, encoding=Encoding.PEM):
    return key.public_key().public_bytes(encoding, PublicFormat.SubjectPublicKeyInfo)


def certificate(key):
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.datetime(2030, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day)
    return builder.sign(key, hashes.SHA256())


@pytest.mark.parametrize("kind", MAKERS)
def test_only_the_secret_part_of_a_key_file_counts(make_image, kind):
    key, other = MAKERS[kind](), MAKERS[kind]()
    secrets = [secret for file in files_of(key) for secret in read_secrets(make_image(file))]
    assert len({(secret.value, secret.kind) for secret in secrets}) == 1
    harmless = [*files_of(other), public_file(key), public_file(key, Encoding.DER)]
    assert not scan(make_image(b"".join(harmless)), secrets[:1]).secrets[0].leaked
    for file in files_of(key):
        assert scan(make_image(file), secrets[:1]).secrets[0].leaked


def test_a_pem_file_is_read_as_it_is_saved_and_pasted(make_image):
    key = MAKERS["p-256"]()
    pem = files_of(key)[0].decode()
    files = [
        pem.replace("\n", "\r\n").encode("utf-8-sig"),
        pem.encode("utf-16"),
        pem.replace("\n", " \n    ").encode(),
        json.dumps({"private_key": pem}).encode(),
        f"Bag Attributes: Köln\n{pem}".encode("cp1252"),
        certificate(key).public_bytes(Encoding.PEM) + pem.encode(),
        files_of(key)[1] + b"\n",
    ]
    found = [(s.kind, int.from_bytes(s.value)) for f in files for s in read_secrets(make_image(f))]
    assert found == [("ec", key.private_numbers().private_value)] * len(files)


def test_each_key_in_a_file_is_a_secret(make_image):
    path = make_image(b"".join(files_of(MAKERS[kind]())[0] for kind in ("rsa", "ed25519")))
    found = [(secret.name, secret.kind) for secret in read_secrets(path)]
    assert found == [(f"{path.name}#1", "rsa"), (f"{path.name}#2", "ed25519")]


def test_a_key_file_that_gives_no_secret_is_refused(make_image):
    key, locked = MAKERS["p-256"](), BestAvailableEncryption(b"passphrase")
    pem, ssh = files_of(key)[0], (Encoding.OpenSSH, PublicFormat.OpenSSH)
    files = {
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, locked): "encrypted",
        key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, locked): "encrypted",
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, locked): "encrypted",
        pkcs12.serialize_key_and_certificates(b"a", key, None, None, locked): "PKCS #12",
        public_file(key): "only public keys",
        public_file(key, Encoding.DER): "only public keys",
        key.public_key().public_bytes(*ssh): "only public keys",
        files_of(key)[1].replace(b"\x2a\x86", b"\x2a\x87"): "cannot read",
        b"-----BEGIN A-----" * 50_000 + b"-----END A-----": "cut short",
        pem[:-30]: "cut short",
        pem[:40] + pem[44:]: "damaged",
        b'{"kty": "OKP", "d": "..."}': "JSON Web Key",
    }
    for content, cause in files.items():
        with pytest.raises(InputError, match=cause):
            read_secrets(make_image(content))


def test_an_encrypted_openssh_key_is_refused(tmp_path):
    command = ["ssh-keygen", "-q", "-t", "ed25519", "-a1", "-N", "passphrase", "-f", tmp_path / "k"]
    subprocess.run(command, check=True)
    with pytest.raises(InputError, match="encrypted"):
        read_secrets(tmp_path / "k")


@pytest.mark.parametrize(
    "text",
    [
        KEY.hex() + "\n",
        f"0x{KEY.hex().upper()} \r\n",
        KEY.hex("\n", -30),
        KEY.hex(":"),
        f"{KEY.hex()}\n{KEY[::-1].hex()[2:]}ab\n{KEY.hex()[4:]}cdef",
        base64.b64encode(KEY).decode() + "\n",
        base64.urlsafe_b64encode(KEY).decode().rstrip("="),
    ],
)
def test_a_key_that_is_spelled_out_is_found_by_a_round_key(make_image, text):
    image = make_image(schedule(KEY)[80:96])
    assert scan(image, read_secrets(make_image(text.encode()))).secrets[0].leaked


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\n", "\r\n", "\r", "\n  \n"])
def test_a_password_file_is_read_as_editors_save_it(make_image, encoding, ending):
    (secret,) = read_secrets(make_image(f"Grüße aus Köln{ending}".encode(encoding)))
    assert (secret.value, secret.kind) == ("Grüße aus Köln".encode(), "password")


def test_a_password_with_its_accents_apart_is_found_with_them_joined(make_image):
    secrets = read_secrets(make_image(unicodedata.normalize("NFD", "öäüéñ7Ö").encode()))
    assert scan(make_image("öäüéñ7Ö".encode()), secrets).secrets[0].leaked


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Winter2031! \r\n", "a blank"),
        ("Winter2031!\u00a0".encode(), "a blank"),
        (b"Autumn2030?\nWinter2031!\n", "2 lines"),
        ("Winter\u200b2031!".encode(), "invisible"),
        ("Größe2031!x".encode("cp1252"), "encoding"),
        ("пароль от сейфа".encode("cp1251"), "encoding"),
        ("秘密の合言葉です\n".encode("shift-jis"), "encoding"),
        ("Winter2031!".encode("utf-16-le"), "encoding"),
        ("Winter2031!".encode("utf-16-be"), "encoding"),
        ("Winter2031!".encode("utf-32"), "encoding"),
    ],
)
def test_an_ambiguous_text_file_gets_a_message(make_image, content, cause):
    with pytest.raises(InputError, match=cause):
        read_secrets(make_image(content))


def test_a_binary_file_is_its_bytes(make_image, rng):
    values = [rng.randbytes(size) for size in (24, 32, 64) * 50]
    values += [b"\x30\x1e" + KEY[2:], KEY + b"\n"]
    assert [s.value for value in values for s in read_secrets(make_image(value))] == values


def test_raw_bytes_need_no_heavy_library(make_image):
    program = (
        "import sys, coldbench as c; c.scan(sys.argv[1], c.read_secrets(sys.argv[1]));"
        "print({'numpy', 'cryptography'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, make_image(KEY)]) == b"set()\n"


def test_every_rsa_key_of_a_bundle_counts(make_image, caplog):
    keys = [MAKERS[kind]() for kind in ("rsa", "p-256", "rsa")]
    chain = [certificate(key) for key in keys]
    pem = b"".join(each.public_bytes(Encoding.PEM) for each in chain).decode()
    ssh = [key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) for key in keys]
    files = [
        pem.replace("\n", "\r\n").encode("utf-8-sig"),
        pem.encode("utf-16"),
        b"".join(each.public_bytes(Encoding.DER) for each in chain),
        b"".join(map(public_file, keys)),
        pkcs7.serialize_certificates(chain, Encoding.DER),
        b"".join(b"no-pty " + line + b" me@here\n" for line in ssh),
    ]
    moduli = {key.public_key().public_numbers().n for key in keys[::2]}
    caplog.set_level("INFO")
    assert [set(read_moduli(make_image(file))) for file in files] == [moduli] * len(files)
    assert caplog.text.count("1 of the 3 keys") == len(files)


def test_a_public_key_of_another_kind_is_refused(make_image):
    with pytest.raises(InputError, match="no RSA public key"):
        read_moduli(make_image(public_file(MAKERS["p-256"]())))

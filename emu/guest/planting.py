"""Where the standard secrets lie in the guest, how they get there, and how they are checked."""

import hashlib
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from coldbench.emu.guest.spec import GuestFile, Plant
from coldbench.errors import InputError

VOLUME_DEVICE = "/dev/vdb"
VOLUME_NAME = "vault"
MOUNT_POINT = "/mnt/vault"
FILE_DATA = "/file-data"
"""The planted file's path inside the volume."""
PROCESSES = {"password": "password-agent", "app-data": "app", "private-key": "openssl"}
"""The name of the process that holds each secret that lives in one."""

PASSPHRASE_PROMPT = "Enter passphrase"
REMEMBER_PROMPT = "Password to remember"
OPEN_VOLUME = f"cryptsetup open {VOLUME_DEVICE} {VOLUME_NAME}"
# cryptsetup wipes the password, so a second program plays the desktop's keyring and keeps it.
REMEMBER_PASSWORD = f"hold {PROCESSES['password']}"

_SERVER = "127.0.0.1:4433"
# With an RSA key exchange, a handshake succeeds only if the private key still decrypts. BusyBox's
# client names no signature algorithm, which needs the lowest security level.
_SERVER_OPTIONS = "-www -no_dhe -tls1_2 -cipher AES128-SHA256:@SECLEVEL=0"
MOUNT_VOLUME = f"""mkdir -p {MOUNT_POINT}
mount -t ext4 -o noatime /dev/mapper/{VOLUME_NAME} {MOUNT_POINT}
ip link set lo up"""
LOAD_SECRETS = f"""cd {MOUNT_POINT}
rm -f /run/openssl.log && mkfifo /run/openssl.log
feed key.pem | (cd / && exec openssl s_server -accept {_SERVER} {_SERVER_OPTIONS} \\
    -cert {MOUNT_POINT}/certificate.pem -key /dev/stdin 1<>/run/openssl.log) &
hold {PROCESSES["app-data"]} app-data
checksum {MOUNT_POINT}{FILE_DATA}
grep -m1 ACCEPT /run/openssl.log
"""
# With no openssl on its path, wget uses its own TLS client, which starts much faster.
USE_KEY_PAIR = f"PATH=/none /bin/busybox wget -qO /dev/null https://{_SERVER}/ 2>/dev/null"

_CANARY = hashlib.shake_128(b"coldbench canary").digest(1 << 16)


@dataclass(frozen=True)
class Probe:
    """A command that prints one line, which shows whether the owner still has something."""

    what: str
    command: str
    expected: str


def secret_files(plant: Plant) -> list[GuestFile]:
    """The volume's files. The key and the password are not among them."""
    return [
        GuestFile("app-data", plant.app_data),
        GuestFile(FILE_DATA, plant.file_data),
        GuestFile("key.pem", plant.private_key),
        GuestFile("certificate.pem", _certificate(plant.private_key)),
        GuestFile("canary", _CANARY),
    ]


def read_from_disk(name: str) -> str:
    """A command that prints the MD5 of a file on the volume, bypassing the page cache."""
    return f"dd if={MOUNT_POINT}/{name} bs=64k iflag=direct status=none | md5sum"


def probes(plant: Plant) -> list[Probe]:
    """Checks of each secret that neither copy it nor send it over the command channel."""

    def checksum(what: str, holder: str, value: bytes) -> Probe:
        return Probe(what, f"checksum {holder}", f"{zlib.crc32(value):08x}")

    return [
        checksum("password", PROCESSES["password"], plant.password.encode()),
        checksum("app-data", PROCESSES["app-data"], plant.app_data),
        checksum("file-data", MOUNT_POINT + FILE_DATA, plant.file_data),
        Probe("private-key", f"{USE_KEY_PAIR} && echo served", "served"),
        Probe("the volume", read_from_disk("canary"), f"{hashlib.md5(_CANARY).hexdigest()}  -"),
    ]


def _certificate(pem: bytes) -> bytes:
    from cryptography import x509  # Slow to load.

    try:
        key = serialization.load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError) as error:
        raise InputError("the private key is not unencrypted PEM") from error
    if not isinstance(key, rsa.RSAPrivateKey):
        raise InputError("the private key is not an RSA key")
    name = x509.Name.from_rfc4514_string("CN=localhost")
    start, end = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

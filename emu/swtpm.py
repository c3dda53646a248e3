"""A software TPM 2.0 with a certified endorsement key, for a machine or on its own."""

import shutil
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Self

from coldbench.emu.cache import Build, cached
from coldbench.emu.process import Child
from coldbench.errors import BrokenError

EK_HANDLE = 0x81010001  # TCG EK Credential Profile: the RSA 2048 endorsement key
EK_CERTIFICATE_INDEX = 0x01C00002  # and the NV index of its certificate.
MESSAGE_MAX = 8192  # Above the longest message on either of swtpm's channels.
NV_BUFFER_MAX = 512  # Bytes in one NV command: the least that a PC's TPM may offer. swtpm has 1024.

_STATE_FILE = "tpm2-00.permall"
_HASH_DATA_MAX = 4096  # struct ptm_hdata
_TIMEOUT = 120.0

# TPM 2.0 Library, Part 2. The errors are TPM_RC_VALUE and TPM_RC_SIZE, of the first parameter.
_NV_READ, _NV_WRITE, _GET_CAPABILITY = 0x14E, 0x137, 0x17A
_TOO_LONG = {_NV_READ: 0x1C4, _NV_WRITE: 0x1D5}
_PT_NV_BUFFER_MAX = 0x12C
_NV_AUTHORISATION_AT = 18  # After the header and two handles.


class Control(IntEnum):
    """Commands of the control channel, from swtpm's tpm_ioctl.h."""

    INIT = 2
    SHUTDOWN = 3
    SET_LOCALITY = 5
    HASH_START = 6
    HASH_DATA = 7
    HASH_END = 8
    GET_STATEBLOB = 12
    SET_DATAFD = 16


def code_of(message: bytes) -> int:
    """A command's TPM_CC, or a reply's TPM_RC."""
    return int.from_bytes(message[6:10])


def error_reply(code: int) -> bytes:
    """The whole reply of a TPM that refuses a command."""
    return struct.pack(">HII", 0x8001, 10, code)


def _nv_size(command: bytes) -> int:
    """How many bytes a read or a write of NV moves. Encryption never hides this."""
    sessions = _NV_AUTHORISATION_AT + 4
    parameters = sessions + int.from_bytes(command[_NV_AUTHORISATION_AT:sessions])
    return int.from_bytes(command[parameters : parameters + 2])


@cache
def version() -> str:
    """The version of the host's swtpm."""
    return subprocess.check_output(["swtpm", "--version"], text=True).split()[3].rstrip(",")


def manufactured(serial: int = 0) -> Path:
    """A folder with a factory-fresh TPM state and its maker's certificates.

    Each serial number is a chip of its own, from a maker of its own.
    """

    def recipe(build: Build) -> None:
        authority = build.work / "ca"
        authority.mkdir()
        (build.work / "ca.conf").write_text(
            "statedir = ca\nsigningkey = ca/signkey.pem\n"
            "issuercert = ca/issuercert.pem\ncertserial = ca/certserial\n"
        )
        (build.work / "ca.options").write_text(
            "--platform-manufacturer coldbench\n--platform-version 1\n--platform-model QEMU\n"
        )
        (build.work / "setup.conf").write_text(
            f"create_certs_tool = {shutil.which('swtpm_localca')}\n"
            "create_certs_tool_config = ca.conf\ncreate_certs_tool_options = ca.options\n"
        )
        options = "--tpm2 --config setup.conf --tpmstate . --create-ek-cert --pcr-banks sha256"
        build.run("swtpm_setup", *options.split())
        shutil.copy(build.work / _STATE_FILE, build.out)
        shutil.copy(authority / "swtpm-localca-rootca-cert.pem", build.out / "root.pem")
        shutil.copy(authority / "issuercert.pem", build.out / "issuer.pem")

    return cached("tpm", [version(), str(serial)], recipe)


def ca_certificates(serial: int = 0) -> tuple[Path, Path]:
    """PEM files of the root, and of the issuer that signed the endorsement certificate."""
    folder = manufactured(serial)
    return folder / "root.pem", folder / "issuer.pem"


class Swtpm:
    """A TPM whose state lives in `directory`; a folder without one gets a fresh chip.

    Entering the context powers it on. As on a real chip, TPM2_Startup must come first.
    """

    def __init__(
        self, directory: Path, *, serial: int = 0, on_exit: Callable[[], None] = lambda: None
    ) -> None:
        self.directory = directory.absolute()
        self.serial = serial
        self.process: Child | None = None
        self._on_exit = on_exit
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self.power_on()
        return self

    def __exit__(self, *exception: object) -> None:
        self.power_off()

    def power_on(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        if not (self.directory / _STATE_FILE).exists():
            shutil.copy(manufactured(self.serial) / _STATE_FILE, self.directory)
        command = (
            "swtpm socket --tpm2 --tpmstate dir=. --flags not-need-init "
            "--server type=unixio,path=socket --ctrl type=unixio,path=socket.ctrl"
        )
        log = self.directory / "swtpm.log"
        self.process = Child(
            "swtpm", command.split(), log, cwd=self.directory, on_exit=self._on_exit
        )
        deadline = time.monotonic() + _TIMEOUT
        while True:  # swtpm gives no sign when it starts to listen.
            try:
                self.set_locality(0)
                return
            except BrokenError:
                if self.process.status is not None or time.monotonic() > deadline:
                    self.power_off()
                    raise
                self.process.wait(0.003)

    def power_off(self) -> None:
        """Cut the power: only what the TPM has written to NV survives."""
        process, self.process = self.process, None
        if process:
            process.kill()
            for name in ("socket", "socket.ctrl"):
                (self.directory / name).unlink(missing_ok=True)

    def reset(self) -> None:
        """_TPM_Init, as at a reset or a wake. Quicker than a power cut, and loses as much."""
        self.control(Control.INIT, bytes(4))

    @property
    def tcti(self) -> str:
        """The value of TPM2TOOLS_TCTI that reaches this TPM until it next loses power."""
        return f"swtpm:path={self._path('socket')}"

    def execute(self, command: bytes) -> bytes:
        """Send one TPM command and return its reply, as a chip with NV_BUFFER_MAX would."""
        code = code_of(command)
        if code in _TOO_LONG and _nv_size(command) > NV_BUFFER_MAX:
            return error_reply(_TOO_LONG[code])
        reply = self._exchange("socket", command)
        if code == _GET_CAPABILITY:
            own, ours = (struct.pack(">II", _PT_NV_BUFFER_MAX, n) for n in (1024, NV_BUFFER_MAX))
            return reply.replace(own, ours)
        return reply

    def set_locality(self, locality: int) -> None:
        self.control(Control.SET_LOCALITY, bytes([locality]))

    def launch(self, measured: bytes) -> None:
        """What SKINIT does to a TPM: reset the dynamic PCRs and hash `measured` into PCR 17."""
        self.control(Control.HASH_START)
        for start in range(0, len(measured), _HASH_DATA_MAX):
            part = measured[start : start + _HASH_DATA_MAX]
            self.control(Control.HASH_DATA, struct.pack(">I", len(part)) + part)
        self.control(Control.HASH_END)

    def control(self, code: Control, body: bytes = b"") -> None:
        result = self.relay_control(struct.pack(">I", code) + body)[:4]
        if any(result):
            raise BrokenError(f"swtpm answered {code.name} with error 0x{result.hex()}")

    def relay_control(self, request: bytes) -> bytes:
        """Send one raw request on the control channel and return its raw reply."""
        return self._exchange("socket.ctrl", request)

    def _path(self, name: str) -> str:
        if not (process := self.process):
            raise BrokenError("the TPM has no power")
        # A socket's path may have only 107 bytes, which `directory` could exceed.
        return f"/proc/{process.pid}/cwd/{name}"

    def _exchange(self, name: str, request: bytes) -> bytes:
        # swtpm serves one client at a time, so stay connected for one exchange only. It writes
        # each reply in one piece.
        try:
            with self._lock, socket.socket(socket.AF_UNIX) as peer:
                peer.connect(self._path(name))
                peer.settimeout(_TIMEOUT)
                peer.sendall(request)
                if reply := peer.recv(MESSAGE_MAX):
                    return reply
                cause = "it hung up"
        except OSError as error:
            cause = str(error)
        raise BrokenError(f"swtpm does not answer ({cause}); see {self.directory / 'swtpm.log'}")

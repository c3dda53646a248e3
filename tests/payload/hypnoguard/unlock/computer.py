"""A computer without an emulator: swtpm, the guest tool on a mock guest, and the unlock logic."""

import ctypes
import json
import os
import shutil
import socket
import struct
import subprocess
import threading
from collections import deque
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from coldbench.defences.hypnoguard import build
from coldbench.emu.swtpm import MESSAGE_MAX, Swtpm, code_of

from . import layouts
from .logic import Call, Header, link

RIGHT, WRONG = "correct horse", "Tr0ub4dor&3"
DEADLY = ("let me go, please", "second thoughts")
VAULT, SLEEP_COUNTER, PASSWORD_KEY, ATTESTATION_KEY = 0x1048470, 0x1048471, 0x81048470, 0x81048471
ENROLMENT = slice(0x40, 0x1040)
STARTUP_CLEAR, STARTUP_STATE = (struct.pack(">HIIH", 0x8001, 12, 0x144, kind) for kind in (0, 1))
_KEPT = ("tpm/tpm2-00.permall", "volume/enrolment", "module", "armed")


@cache
def owners_key():
    return rsa.generate_private_key(65537, 2048)


def der(key, form=PrivateFormat.TraditionalOpenSSL):
    return key.private_bytes(Encoding.DER, form, NoEncryption())


@cache
def tool():
    out = build.tool().parent
    objects = [*sorted(out.glob("payload/hypnoguard/tool/*.o")), out / "libunlock.a"]
    return link(
        "tool", "mock_guest.c", objects, "-Wl,--wrap=open,--wrap=ioctl,--wrap=cpu_has_skinit"
    )


def measured(image):
    return image[: int.from_bytes(image[2:4], "little")]


class Computer:
    def __init__(self, directory, serial=0):
        self.directory = directory
        self.tpm = Swtpm(directory / "tpm", serial=serial)
        self.header = None

    def __enter__(self):
        self.tpm.power_on()
        self.power_cycle()
        for name in ("skinit", "module"):
            (self.directory / name).touch()
        (self.directory / "key.der").write_bytes(der(owners_key()))
        shutil.copy(build.payload().image, self.directory / "image")
        self.set_layout("us")
        return self

    def __exit__(self, *exception):
        self.tpm.power_off()

    def set_layout(self, layout, more=""):
        self.layout = layout
        (self.directory / "console").write_bytes(layouts.console(layout, more))

    def power_cycle(self, startup=STARTUP_CLEAR):
        self.tpm.set_locality(0)
        self.tpm.reset()
        assert code_of(self.tpm.execute(startup)) == 0

    def snapshot(self):
        return self.header, {name: (self.directory / name).read_bytes() for name in _KEPT}

    def restore(self, snapshot):
        """Go back in time, the TPM included, and power on."""
        self.header, files = snapshot
        for name, data in files.items():
            (self.directory / name).parent.mkdir(exist_ok=True)
            (self.directory / name).write_bytes(data)
        self.power_cycle()

    def command(self, name, *words):
        common = "--directory", "volume", "--image", "image", "--tpm", "tpm/socket"
        return [tool(), name, *common, *map(str, words)]

    @contextmanager
    def relay(self, bus):
        """Options that put the tool behind `bus`, for one run. An empty reply hangs up."""

        def serve():
            with suppress(OSError), listener.accept()[0] as peer:
                while (command := peer.recv(MESSAGE_MAX)) and (reply := bus(command)):
                    peer.sendall(reply)

        folder = os.open(self.directory, os.O_RDONLY)
        path = f"/proc/self/fd/{folder}/relay"
        with socket.create_server(path, family=socket.AF_UNIX) as listener:
            server = threading.Thread(target=serve)
            server.start()
            try:
                yield "--tpm", "relay"
            finally:
                listener.shutdown(socket.SHUT_RDWR)
                server.join()
                (self.directory / "relay").unlink()
                os.close(folder)

    def attempt(self, *words, stdin=b""):
        """Run the guest tool."""
        result = subprocess.run(
            self.command(*words), cwd=self.directory, input=stdin, capture_output=True, timeout=120
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result

    def run(self, *words, stdin=b""):
        result = self.attempt(*words, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def enrol(self, *words, passwords=(RIGHT, *DEADLY), verb="enrol", bus=None):
        """Enrol, arm, and take the TPM through a first sleep."""
        with self.relay(bus or self.tpm.execute) as strict:
            self.run(verb, "--key", "key.der", *strict, *words, stdin="\n".join(passwords).encode())
        self.run("arm")
        self.sleep()
        return self

    def status(self, *words):
        return json.loads(self.run("status", "--json", *words))

    def tpm2(self, name, *words, check=True):
        """Run one of tpm2-tools."""
        return subprocess.run(
            [f"tpm2_{name}", *map(str, words)],
            env={**os.environ, "TPM2TOOLS_TCTI": self.tpm.tcti},
            cwd=self.directory,
            capture_output=True,
            check=check,
        )

    def pcr_17(self):
        self.tpm2("pcrread", "sha256:17", "-o", "pcr")
        return (self.directory / "pcr").read_bytes()

    @property
    def sealing_key(self):
        return (self.directory / "armed").read_bytes()[:32]

    @property
    def image(self):
        """The payload as the module got it."""
        return (self.directory / "armed").read_bytes()[32:]

    def bus(self, command, _number):
        return self.tpm.execute(command)

    def try_sleep(self, image=None, mutant=None, **platform):
        """Returns the call, and its reason to refuse if it has one."""
        image = image or self.image
        keys = ctypes.create_string_buffer(32 + 256 + 8)
        call = Call(**{"bus": self.bus, **platform})
        digest = sha256(measured(image)).digest()
        call.run("hg_make_sleep_keys", image[ENROLMENT], digest, keys, mutant=mutant)
        self.power_cycle(STARTUP_STATE)
        self.header = Header(self.sealing_key, *struct.unpack("32s256sQ", keys.raw))
        return call, call.result and ctypes.string_at(call.result).decode()

    def sleep(self, mutant=None):
        call, refusal = self.try_sleep(mutant=mutant)
        assert not refusal
        return call

    def wake(self, *entries, image=None, mutant=None, launch=True, **platform):
        """Launch the payload, and answer its prompts: text is typed and followed by Enter."""
        image = image or self.image
        if launch:
            self.tpm.launch(measured(image))
        self.tpm.set_locality(2)
        script = (
            layouts.typed(f"{e}\n", self.layout) if isinstance(e, str) else e for e in entries
        )
        call = Call(**{"bus": self.bus, "header": self.header, **platform}, entries=deque(script))
        return call.run("hg_unlock", image[ENROLMENT], mutant=mutant)

    def unlocks_with(self, password):
        """After a reboot and a new sleep."""
        self.power_cycle()
        self.sleep()
        return self.wake(password).resumed

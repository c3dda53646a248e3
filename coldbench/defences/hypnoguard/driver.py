"""Installs Hypnoguard in the standard guest, and acts as its owner."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import serialization

from coldbench import progress
from coldbench.analysis.prove.spec import Proof
from coldbench.attacks.base import Attack, Exposure
from coldbench.defences.base import Claims
from coldbench.defences.hypnoguard import build, claims, leftovers, package
from coldbench.defences.hypnoguard.exposure import PROMPT, RESERVED, exposure, in_the_clear
from coldbench.defences.hypnoguard.header import Sealed
from coldbench.defences.hypnoguard.keys import Keys
from coldbench.defences.hypnoguard.package import IMAGE_PATH, SETTINGS_PATH, TOOL_PATH
from coldbench.defences.hypnoguard.settings import HypnoguardSettings
from coldbench.defences.linux import LinuxDefence, LinuxVictim
from coldbench.emu.cache import sha256
from coldbench.emu.guest import MOUNT_POINT, PROCESSES, GuestFile, GuestSpec, Module
from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.memory import Range, Region, merged
from coldbench.errors import BrokenError
from coldbench.scenario import Scenario
from coldbench.secrets import Secret, rsa_key, secret_of, typed_password
from coldbench.systems.steps import Do, Look, Script, Step, Wake
from coldbench.toolchain import native

KEY_PATH = f"{MOUNT_POINT}/owner.der"
NONCE_PROMPT = "Verifier's nonce"
RESUMING = "hypnoguard: unsealed"
STOPPED = "Hypnoguard has stopped"

_OUTCOMES = "|".join(map(re.escape, (PROMPT, NONCE_PROMPT, RESUMING, STOPPED)))
_PAGE_DATA_SIZE = 64
_INSTALL_MUTANT = f"cd {MOUNT_POINT} && cp mutant.bin {IMAGE_PATH} && cp mutant-tool {TOOL_PATH}"
_ARM = {
    "small": "hypnoguard arm {options}",
    "debian-13": f"""echo 'ARM_OPTIONS="{{options}}"' > {SETTINGS_PATH}
systemctl start hypnoguard || ! hypnoguard status""",
}
_KEEP_PAGES = f"""mkfifo /run/keep-pages
keep-pages {MOUNT_POINT}/page-data 1<>/run/keep-pages 2>&1 &
head -n 1 /run/keep-pages"""
_ASK_KEEP_PAGES = "kill -USR1 $(pidof keep-pages) && head -n 1 /run/keep-pages"


def deletion_password(scenario: Scenario, number: int) -> str:
    """The enrolled deletion passwords count from 1."""
    return typed_password(scenario, f"deletion password {number}")


class Hypnoguard(LinuxDefence):
    summary = "Encrypts RAM for sleep, and wakes only under a measured launch and a password."
    settings_type = HypnoguardSettings
    settings: HypnoguardSettings
    mutants = tuple(native.mutants(build.FOLDER))
    states = ("asleep", "awake", "s2idle")
    systems = ("small", "debian-13")
    layer = "firmware"
    takes = ("the waking vector",)
    # The private key enters RAM only at a wake, so only a later image can show it gone.
    rehearses = True
    derived = (
        f"{claims.SESSION_KEY}=tpm_get_random(session, out[32])",
        f"{claims.SESSION_KEY}=hg_unwrap_session_key(key, wrapped, out[32])",
        f"{claims.SEALING_KEY}=hg_header_sign(header, in[32])",
    )
    paper = "coldbench.defences.hypnoguard.paper:PAPER"

    def claims(self, scenario: Scenario, attack: Attack) -> Claims:
        return claims.claims(self.settings, scenario, attack)

    @classmethod
    def build(cls) -> None:
        build.for_default_run()

    @classmethod
    def proofs(cls) -> tuple[Proof, ...]:
        from coldbench.defences.hypnoguard.proofs import PROOFS

        return PROOFS

    def flaw(self, mutant: str) -> str:
        return native.flaw(build.FOLDER, mutant)

    def emulated(self) -> tuple[str, ...]:
        return ("Hypnoguard's times are emulated; `coldbench bench seal` measures it natively.",)

    def hardware(self) -> dict[str, Any]:
        return {"keyboard": self.settings.keyboard, "tpm_interface": self.settings.tpm}

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        self._payload = build.payload(self.mutant)
        self._keys = Keys(rsa_key(scenario, claims.UNLOCK_KEY))
        self._page_data = scenario.random_bytes(claims.PAGE_DATA, _PAGE_DATA_SIZE)
        self._at_prompt = self._typed = self._is_sealed = False
        key = self._keys.private.private_bytes(
            serialization.Encoding.DER,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        spec = GuestSpec(
            volume_files=(GuestFile("owner.der", key), GuestFile("page-data", self._page_data)),
            keymap=self.settings.layout,
        )
        if self.settings.scope == "pages":
            example = GuestFile("/usr/bin/keep-pages", build.example(), executable=True)
            spec += GuestSpec(files=(example,))
        return spec + (self._as_package() if scenario.system == "debian-13" else self._as_files())

    def _as_files(self) -> GuestSpec:
        tool = GuestFile(TOOL_PATH, build.tool(self.mutant), executable=True)
        return GuestSpec(
            extra_modules=(Module(build.module(self.mutant)),),
            files=(GuestFile(IMAGE_PATH, self._payload.image), tool),
        )

    def _as_package(self) -> GuestSpec:
        """A mutant's payload and tool replace the installed ones, to share the built system."""
        deb = package.deb(build.payload().image, build.module_sources(self.mutant))
        if not self.mutant:
            return GuestSpec(debs=(deb,))
        tool = build.tool(self.mutant, parent=package.STATE_PARENT)
        changed = GuestFile("mutant.bin", self._payload.image), GuestFile("mutant-tool", tool)
        return GuestSpec(debs=(deb,), volume_files=changed)

    def install(self, victim: LinuxVictim) -> None:
        if self.mutant and victim.scenario.system == "debian-13":
            victim.guest.run(_INSTALL_MUTANT, stage="installing the mutant")

    def foreseen(self, victim: LinuxVictim) -> list[Secret]:
        if self._keys.sessions:
            return self.secrets(victim)
        pages = [Secret(self._page_data, claims.PAGE_DATA)] * (self.settings.scope == "pages")
        return [secret_of(self._keys.private, claims.UNLOCK_KEY), *pages]

    def arm(self, victim: LinuxVictim) -> None:
        settings, guest = self.settings, victim.guest
        progress.stage("enrolling")
        numbers = range(1, settings.deletion_passwords + 1)
        passwords = [
            victim.plant.password,
            *(deletion_password(victim.scenario, n) for n in numbers),
        ]
        guest.console(
            f"hypnoguard enrol --key {KEY_PATH} --threshold {settings.threshold} "
            f"--deletion-passwords {settings.deletion_passwords}",
            [(prompt, password) for password in passwords for prompt in ("Type", "Repeat")],
            stage="enrolling",
        )
        listed = ["--process", *PROCESSES.values()] if settings.scope == "processes" else []
        options = " ".join(["--cipher", settings.cipher, "--scope", settings.scope, *listed])
        guest.run(_ARM[victim.scenario.system].format(options=options), stage="arming")
        if settings.scope == "pages":
            self._page_checksum = guest.run(_KEEP_PAGES, stage="starting keep-pages").output
        self._system_ram = _system_ram(guest.run("cat /proc/iomem").output)

    def after_sleep(self, victim: LinuxVictim) -> None:
        header = self._payload.symbols["hg_header"].address
        self._sealed = Sealed.read(victim.machine.read, header)
        self._keys.learn(self._sealed, victim.machine.read)
        self._is_sealed = True

    def last_steps(self, scenario: Scenario) -> Script:
        if scenario.state == "awake":
            return ()
        before: dict[str, list[Step]] = {
            "sleep": [],
            "prompt": [Wake()],
            # One slip of the finger: a copy of this would give the password away too.
            "wrong-password": [Do("mistyping", lambda v: v.guess(v.plant.password + "x"))],
            "typing": [Wake(), Do("typing the password", self._type)],
        }
        script: list[Step | Look] = []
        for moment in self.settings.moments:
            script += [*before[moment], Look(moment)]
        return script

    def _type(self, victim: LinuxVictim) -> None:
        victim.guest.type(victim.plant.password)
        self._typed = True

    def wait_for_prompt(self, victim: LinuxVictim) -> None:
        self._wait(victim, "waiting for Hypnoguard's prompt")

    def attempt(self, victim: LinuxVictim, password: str) -> bool:
        if not self._at_prompt:
            return False
        victim.guest.type("\n" if self._typed else password + "\n")
        self._typed = False
        return self._wait(victim, "waiting for Hypnoguard's answer") == RESUMING

    def _wait(self, victim: LinuxVictim, stage: str) -> str:
        outcome = victim.machine.expect(_OUTCOMES, stage=stage)[0]
        self._at_prompt = outcome == PROMPT
        return outcome

    def after_wake(self, victim: LinuxVictim) -> None:
        self._is_sealed = False
        if self.settings.scope != "pages":
            return
        if victim.guest.run(_ASK_KEEP_PAGES).output != self._page_checksum:
            raise BrokenError("keep-pages has lost its data")

    def exposure(self, victim: LinuxVictim) -> Exposure:
        public = self._keys.private.public_key()
        threshold = self.settings.threshold
        known = exposure(self._payload, self._sealed, public, threshold, victim.machine.read)
        ram = victim.machine.ram_ranges
        whole = (Region("all of RAM, while awake", span.start, span.size) for span in ram)
        clear = in_the_clear(self._sealed, ram, self._system_ram) if self._is_sealed else whole
        return replace(known, unencrypted=tuple(clear))

    def wiped(self, victim: LinuxVictim) -> list[Region]:
        """The scratch memory that is not in use; and any RAM that a sleep of it all left out."""
        if self._at_prompt:
            return leftovers.at_prompt(self._payload, victim.machine.registers()["rsp"])
        regions = [self._payload.scratch]
        if self.settings.scope == "memory" and victim.machine.asleep:
            regions += self._sealed.left_out(self._system_ram, RESERVED)
        return regions

    def secrets(self, victim: LinuxVictim) -> list[Secret]:
        own = [
            *(Secret(key, claims.SESSION_KEY) for key in self._keys.sessions[:-1]),
            Secret(
                self._keys.sessions[-1], claims.SESSION_KEY, equivalents=self._keys.cipher_state
            ),
            secret_of(self._keys.private, claims.UNLOCK_KEY),
            Secret(self._keys.sealing, claims.SEALING_KEY),
        ]
        if self.settings.scope == "pages":
            own.append(Secret(self._page_data, claims.PAGE_DATA))
        return own

    def binaries(self) -> list[Path]:
        return [self._payload.elf]

    def versions(self) -> dict[str, str]:
        return {
            "hypnoguard-payload-sha256": sha256(self._payload.image),
            "bearssl": (native.bearssl() / "VERSION").read_text(),
        }


def _system_ram(iomem: str) -> list[range]:
    """The whole pages that Linux may use."""
    found = re.findall(r"^(\w+)-(\w+) : System RAM", iomem, re.MULTILINE)
    # Under UEFI the list also breaks in the middle of a page, around what the boot loader passed.
    spans = merged(Range(int(first, 16), int(last, 16) + 1) for first, last in found)
    return [range(start, end // PAGE_SIZE * PAGE_SIZE) for start, end in spans]

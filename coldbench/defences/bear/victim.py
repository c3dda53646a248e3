"""Bear with two processes: a vault that holds the secrets, and a worker that crowds it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from coldbench.attacks import tamper
from coldbench.attacks.base import Attack, Exposure
from coldbench.defences.bear import build, claims, image, keys, layout, system
from coldbench.defences.bear.layout import MESSAGE_SIZE, PARTS, SEALED_SLOT
from coldbench.defences.bear.settings import BearSettings, ImageSettings
from coldbench.defences.cipher_state import ghash_keys
from coldbench.emu.arm import tools
from coldbench.emu.arm.board import CHIP_RAM, DRAM_BASE, KEY_SIZE
from coldbench.emu.arm.machine import ArmMachine
from coldbench.emu.cache import sha256
from coldbench.emu.memory import Region
from coldbench.errors import BrokenError
from coldbench.scenario import Scenario
from coldbench.secrets import Secret
from coldbench.systems.victim import Victim
from coldbench.toolchain import elf

_WORKER_KIB = CHIP_RAM.size // 1024
_FNV_BASIS, _FNV_PRIME = 0x811C9DC5, 0x01000193


def _checksum(data: bytes) -> int:
    """As payload/bear/programs/vault.c has it."""
    total = _FNV_BASIS
    for byte in data:
        total = (total ^ byte) * _FNV_PRIME % 2**32
    return total


class Owner:
    """The device key, the secrets and the programs that a scenario's seed fixes."""

    def __init__(self, scenario: Scenario, settings: BearSettings) -> None:
        self.key = scenario.random_bytes(claims.DEVICE_KEY, KEY_SIZE)
        self.planted = {
            part: scenario.random_bytes(name, MESSAGE_SIZE)
            for part, name in claims.PART_SECRETS.items()
        }
        blank = system.program("vault")
        self._code_secret = (
            elf.symbols(build.program("vault"))["in_code"].address - layout.USER_BASE
        )
        code = bytearray(blank.code)
        code[self._code_secret : self._code_secret + MESSAGE_SIZE] = self.planted["code"]
        self.vault = replace(blank, code=bytes(code))
        self.vault_settings = ImageSettings(mode=settings.mode, protect=settings.protect)
        # Only protected pages compete for the chip, and a static worker would not fit on it.
        self.worker_settings = ImageSettings(
            mode="paged" if settings.mode == "static" else settings.mode
        )
        self.worker = system.program("churn")
        self.images = [
            image.encrypt(self.vault, "vault", self.key, self.vault_settings),
            image.encrypt(self.worker, "churn", self.key, self.worker_settings),
        ]

    def code_secret_in_dram(self) -> Region:
        address = DRAM_BASE + image.place_of_first_code(self._code_secret)
        return Region(tamper.PROGRAM, address, MESSAGE_SIZE)


class BearVictim(Victim):
    """It never sleeps and has no password: the owner just goes on using it."""

    machine: ArmMachine

    def __init__(self, shell: system.System, owner: Owner, seed: int, directory: Path) -> None:
        super().__init__(shell.machine, directory, seed)
        self.shell, self.owner = shell, owner
        self.vault = shell.start("vault")
        for part in PARTS[1:]:
            shell.send(self.vault, owner.planted[part])
        self.worker = shell.start(f"churn {_WORKER_KIB}")
        self._worker_home = shell.processes()[self.worker].home
        self._worker_intact = True

    def crowd_out(self) -> None:
        if not (self.intact() and self.unlock()):
            raise BrokenError(f"Bear's processes do not work; see {self.machine.console.log}")
        # A secret that never had to leave the chip would be protected by luck.
        if (
            self.owner.vault_settings.mode != "static"
            and self.shell.processes()[self.vault].on_chip
        ):
            raise BrokenError("the worker did not crowd the vault off the chip")

    def exposure(self) -> Exposure:
        # Past the first, which malloc writes too, the heap's pages all have the same version.
        first = self.owner.worker.first_page(self.owner.worker_settings, "heap") + 1
        places = [
            Region(name, self._worker_home + (first + index) * SEALED_SLOT, SEALED_SLOT)
            for index, name in enumerate((tamper.CHUNK, tamper.OTHER_CHUNK))
        ]
        places.append(self.owner.code_secret_in_dram())
        return Exposure(places={place.name: place for place in places})

    def unlock(self) -> bool:
        """The worker checks and rewrites all of its heap. Return whether it lived through that."""
        if not self.shell.send(self.worker):
            return False
        answer = self.shell.reply(rf"churn {self.worker}: round \d+ (\w+)\n|\[{self.worker} churn:")
        self._worker_intact &= answer[1] != "CHANGED"
        return answer[1] is not None

    def resumes(self) -> bool:
        """The worker goes on, and a program can still be started."""
        return self.unlock() and "started]" in self.shell.run("vault &")

    def intact(self) -> bool:
        if not self.shell.send(self.vault):
            return False
        answer = self.shell.reply(rf"vault: (\w+)\n|\[{self.vault} vault:")
        expected = _checksum(b"".join(self.owner.planted.values()))
        return answer[1] == f"{expected:08x}" and self._worker_intact

    def secrets(self) -> list[Secret]:
        """The vault ran, which confirms the device key; a page confirms the memory key."""
        if keys.open_page(self.machine, self.exposure().places[tamper.CHUNK].address) is None:
            raise BrokenError("the memory key does not decrypt the worker's page")
        owner, memory_key = self.owner, keys.memory_key(self.machine)
        values = owner.planted | {"code": owner.vault.code}
        used = owner.key, memory_key
        return [
            *(Secret(values[part], name) for part, name in claims.PART_SECRETS.items()),
            Secret(owner.key, claims.DEVICE_KEY),
            Secret(self.machine.entropy, claims.MEMORY_KEY),
            *(Secret(key, claims.SCHEDULES, equivalents=ghash_keys(key)) for key in used),
        ]

    def versions(self) -> dict[str, str]:
        return self.machine.versions() | {
            tools.COMPILER: tools.version(tools.COMPILER),
            "bear-kernel-sha256": sha256(self.machine.config.image),
        }


@contextmanager
def boot(
    scenario: Scenario, settings: BearSettings, mutant: str | None, attack: Attack, directory: Path
) -> Iterator[BearVictim]:
    owner = Owner(scenario, settings)
    with system.booted(
        owner.images,
        owner.key,
        directory,
        mutant=mutant,
        memory=scenario.memory,
        equip=attack.equip,
    ) as shell:
        yield BearVictim(shell, owner, scenario.seed, directory)

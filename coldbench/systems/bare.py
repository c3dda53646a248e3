"""The system on Bochs: payload/bare, which has a disk key and one cached sector."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from coldbench.attacks.base import Attack
from coldbench.emu.bochs import board
from coldbench.emu.bochs.machine import BochsMachine
from coldbench.emu.cache import sha256
from coldbench.emu.guest.volume import TWEAK_UNIT as SECTOR
from coldbench.emu.guest.volume import encrypt_sectors
from coldbench.errors import BrokenError
from coldbench.scenario import Scenario
from coldbench.secrets import Secret, standard_plant
from coldbench.systems.victim import Victim
from coldbench.toolchain import native

FILE_DATA = "file-data"

_SOURCES = ("firmware", "payload/bare", "payload/crypto", "payload/tresor")
_FAILURES = ["victim: failed.*\n"]


@dataclass(frozen=True)
class BareCipher:
    """What a defence brings to the victim."""

    name: str
    """Of the image in payload/bare/Makefile."""
    pair: bytes
    """The volume's real XTS key."""
    given: bytes
    """What the owner sends to open the volume."""
    secrets: Sequence[Secret]
    change: native.Mutant | None = None


@contextmanager
def boot_bare(
    cipher: BareCipher, scenario: Scenario, attack: Attack, directory: Path
) -> Iterator[Victim]:
    """Boot the victim, open its volume and read the file."""
    built = native.make("bare", "payload/bare/Makefile", _SOURCES, change=cipher.change)
    config = board.configuration(built / f"{cipher.name}.bin", directory, scenario.memory)
    with BochsMachine(attack.equip(config)) as machine:
        victim = _BareVictim(machine, cipher, scenario)
        victim.open_volume()
        yield victim


class _BareVictim(Victim):
    def __init__(self, machine: BochsMachine, cipher: BareCipher, scenario: Scenario) -> None:
        super().__init__(machine, machine.config.log_dir, scenario.seed)
        self._cipher = cipher
        self._file = standard_plant(scenario).file_data
        self._sector = self._file.ljust(SECTOR, b"\0")

    def open_volume(self) -> None:
        self.machine.expect(r"victim: key\?", stage="booting")
        sealed = encrypt_sectors(self._sector, self._cipher.pair)
        self.machine.console.send(f"{self._cipher.given.hex()}\n{sealed.hex()}\n")
        # This confirms the key too: the guest has decrypted with it, and encrypted.
        if not self.intact():
            raise BrokenError(f"the guest's AES-XTS is wrong; see {self.machine.console.log}")

    def intact(self) -> bool:
        self.machine.console.send("\n")
        written = self.machine.expect(
            r"victim: wrote (\w+)\n", stage="copying the file", failures=_FAILURES
        )
        return written[1] == encrypt_sectors(self._sector, self._cipher.pair, start=SECTOR).hex()

    def secrets(self) -> list[Secret]:
        return [*self._cipher.secrets, Secret(self._file, FILE_DATA)]

    def versions(self) -> dict[str, str]:
        return self.machine.versions() | {"victim-sha256": sha256(self.machine.config.image)}

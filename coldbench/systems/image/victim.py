"""A machine that boots a user's image."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from coldbench.attacks.base import Attack, Exposure, State
from coldbench.emu.disk_image import foreign_disk
from coldbench.emu.keyboard import Chord, Keymap
from coldbench.emu.machine import Machine, MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError
from coldbench.scenario import Scenario
from coldbench.secrets import Secret
from coldbench.show import printable
from coldbench.systems.image.consoles import Console, ConsoleName, Screen, Serial
from coldbench.systems.steps import Ending, Look
from coldbench.systems.victim import SCREENSHOT, Victim

_POLL_SECONDS = 0.1
_LINE_SHOWN = 100


@contextmanager
def switch_on(scenario: Scenario, attack: Attack, directory: Path) -> Iterator[Machine]:
    assert scenario.image
    config = MachineConfig(
        kernel=None,
        log_dir=directory,
        disks=(foreign_disk(scenario.image.file()),),
        firmware=scenario.firmware,
        memory=scenario.memory,
        cpus=scenario.cpus,
    )
    with QemuMachine(attack.equip(config)) as machine:
        machine.hold_when_off(at_reboot=False)  # A first boot may reset, to enrol its loader.
        yield machine


class ImageVictim(Victim):
    """From the first key on, it must not sleep, reset or go off unless a step says so.

    A system that crashed and came back may have overwritten a secret, which is no protection.
    """

    def __init__(
        self,
        machine: Machine,
        scenario: Scenario,
        secrets: Sequence[Secret],
        *,
        keymap: Keymap,
        watched: Collection[ConsoleName],
        symbols: Sequence[Path],
    ) -> None:
        super().__init__(machine, machine.config.log_dir, scenario.seed)
        self.state: State = "awake"
        """As the steps have it."""
        self._scenario, self._secrets, self._symbols = scenario, secrets, symbols
        self._consoles: dict[ConsoleName, Console] = {
            "serial": Serial(machine),
            "screen": Screen(machine, keymap),
        }
        self._watched = [self._consoles[name] for name in watched]
        self._rebooting = False

    def looks(self) -> Iterator[Look]:
        for look in super().looks():
            with self.blaming(f"the look {look.name!r}"):
                self._check_state()
            yield look

    @contextmanager
    def blaming(self, stage: str) -> Iterator[None]:
        """Add the step to an error, and where to see what the machine showed."""
        try:
            yield
        except BrokenError as error:
            evidence = [self.machine.console.log]
            if not self._scenario.supplied:  # The screen might show one.
                with suppress(BrokenError):
                    self.machine.screenshot(self.directory / SCREENSHOT)
                    evidence.append(self.directory / SCREENSHOT)
            cause = str(error).removesuffix(f"; see {evidence[0]}")
            raise BrokenError(f"{stage}: {cause}; see {' and '.join(map(str, evidence))}") from None

    def wait_for(
        self, done: Callable[[], bool], what: str, timeout: float, poll: float = _POLL_SECONDS
    ) -> None:
        countdown = self.machine.countdown(timeout)
        while True:
            # These come first: the guest's last words may follow a reading that missed them.
            late, off, asleep = countdown.over, self.machine.off, self.machine.asleep
            if done():
                return
            self.machine.check(f"waiting for {what}")
            if off or asleep:
                self._check_state()
            if late:
                raise _TimedOut(f"timed out after {timeout:g} s waiting for {what}")
            time.sleep(poll)

    def wait_for_text(self, name: ConsoleName, text: str, timeout: float) -> None:
        console = self._consoles[name]
        try:
            what = f"{text!r} on the {console.title}"
            self.wait_for(lambda: console.shows(text), what, timeout, console.poll_seconds)
        except _TimedOut as error:
            if self._scenario.supplied:  # A misread one would get past the censor.
                raise
            last = printable(console.reading().strip().rpartition("\n")[2].strip()[-_LINE_SHOWN:])
            seen = f"whose last line reads {last!r}" if last else "which is empty"
            raise BrokenError(f"{error}, {seen}") from None

    def type(self, name: ConsoleName, text: str, keys: Sequence[Chord]) -> None:
        self._check_state()
        self._before_acting()
        self._consoles[name].type(text)
        for chord in keys:
            self.machine.press(*chord)

    def go_off(self, how: Ending, *, by_button: bool, timeout: float) -> None:
        self._rebooting = how == "reboot"
        if how == "power-cut":
            self._check_state()
            self.machine.hold_off()
            return
        self.machine.hold_when_off()
        if by_button and not self.machine.off:
            self.machine.warn_of_power_failure()
        self.wait_for(lambda: self.machine.off, f"the machine to go off by {how}", timeout)

    def wake(self) -> None:
        self._check_state()
        self._before_acting()
        if self.machine.off:
            self.machine.start_again(keep_ram=self._rebooting)
            self.machine.hold_when_off()
        elif self.machine.asleep:
            self.machine.wake()

    def intact(self) -> bool:
        raise self.machine.lacks("way to check an image's data")

    def exposure(self) -> Exposure:
        # Swap may be anywhere on it.
        return Exposure(disks=tuple(d.path for d in self.machine.config.disks if not d.read_only))

    def secrets(self) -> list[Secret]:
        return list(self._secrets)

    def binaries(self) -> list[Path]:
        return list(self._symbols)

    def versions(self) -> dict[str, str]:
        assert self._scenario.image
        self._scenario.image.file()  # It must still be the file that was hashed.
        return self.machine.versions() | {"image-sha256": self._scenario.image.sha256}

    def _before_acting(self) -> None:
        self.machine.hold_when_off()
        for console in self._watched:
            console.forget()

    def _check_state(self) -> None:
        now = "off" if self.machine.off else "asleep" if self.machine.asleep else "awake"
        if now != self.state:
            what = {"off": "went off or reset", "asleep": "went to sleep", "awake": "woke"}[now]
            raise BrokenError(f"the machine {what}, and no step's `do` said that it would")


class _TimedOut(BrokenError):
    pass

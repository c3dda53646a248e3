"""A root shell in a booted guest: commands, the console and its keyboard, and sleep."""

import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass

from coldbench.emu.guest.channel import READY, Channel, Request, Result
from coldbench.emu.keyboard import Keymap, chords
from coldbench.emu.machine import DEFAULT_TIMEOUT, Machine
from coldbench.errors import BrokenError

SLEEP_COMMAND = "echo mem > /sys/power/state"
BOOTING = "booting the guest"

_SEED_BYTES = 32
_SLEEP_MARK = "coldbench: going to sleep"
_LINES_SHOWN = 15
_SIGNALLED = 128  # A shell's status for a death by signal is this and the signal's number.
# As on a laptop with no S3, "mem" then means suspend-to-idle. The machine cannot tell that from
# idling, so the kernel's debug messages say when it starts and ends. The next request wakes it.
_TO_IDLE = """level=$(cut -f1 /proc/sys/kernel/printk)
prepare() {{
    echo $1 > /sys/power/mem_sleep && echo $2 > /sys/class/tty/ttyS1/power/wakeup &&
        echo $3 > /sys/power/pm_debug_messages && dmesg -n $4
}}
trap 'prepare deep disabled 0 $level' EXIT
prepare s2idle enabled 1 8 && (
{command}
)"""
_IDLE_STARTS, _IDLE_ENDS = "PM: suspend-to-idle\n", "PM: resume from suspend-to-idle\n"
# After a wake Linux reconnects a PS/2 keyboard in the background, under a lock that this takes.
_PS2_KEYBOARD_READY = "echo nothing 2>&- > /sys/bus/serio/devices/serio0/drvctl; true"
# Linux itself repeats a USB key, and would do so whenever a busy host delayed the key's release.
_USB_KEYBOARD_READY = """until grep -q 'USB Keyboard' /proc/bus/input/devices
do busybox usleep 20000; done
kbdrate --silent --delay 1000000 < /dev/tty1"""


class CommandError(BrokenError):
    """A command in the guest ended with a status other than 0."""

    def __init__(self, stage: str, result: Result) -> None:
        said = "\n".join(result.output.strip().splitlines()[-_LINES_SHOWN:])
        super().__init__(f"{stage}: exit status {result.status}" + (f": {said}" if said else ""))


class SleepRefusedError(BrokenError):
    """The guest stayed awake. The message has the shell's error and the kernel's log."""


@dataclass(frozen=True)
class Job:
    """A command that has been started."""

    id: int
    stage: str
    on_console: bool = False


class Shell:
    """Commands go over the second serial port, so they must never hold or print a secret.

    A `stage` names the step in errors; it defaults to the command.
    """

    sleep_command = SLEEP_COMMAND

    def __init__(self, machine: Machine, keymap: Keymap) -> None:
        self.machine = machine
        self.keymap = keymap
        self._channel = Channel(machine)
        self._sleep: Job | None = None
        self._idle_since: int | None = None  # a place in the console's text

    def wait_until_ready(self, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait for the machine to boot as far as taking commands.

        After a snapshot, give the guest random numbers of its own, and the time.
        """
        self._channel.take(READY, stage=BOOTING, timeout=timeout)
        if self.machine.restored:
            stage, seed = "reseeding the guest", os.urandom(_SEED_BYTES).hex()
            request = self._channel.send(Request.RENEW, f"{time.time():.0f} {seed}", stage=stage)
            self._channel.take(request, stage=stage, timeout=timeout)

    def run(
        self,
        command: str,
        *,
        stage: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        check: bool = True,
    ) -> Result:
        """Run a shell command. With `check`, a status other than 0 raises CommandError."""
        return self.collect(self.start(command, stage=stage), timeout=timeout, check=check)

    def start(self, command: str, *, stage: str | None = None, on_console: bool = False) -> Job:
        """Start a command, to be collected later. On the console it has the screen and keyboard."""
        stage = stage or f"running `{command}`"
        if self._idle_since is not None:
            raise BrokenError(f"{stage}: the guest is asleep")
        if self._sleep and not self.machine.asleep:
            self.resumed()
        if on_console:
            self.wait_for_keyboard()
        request = Request.RUN_ON_CONSOLE if on_console else Request.RUN
        return Job(self._channel.send(request, command, stage=stage), stage, on_console)

    def collect(self, job: Job, *, timeout: float = DEFAULT_TIMEOUT, check: bool = True) -> Result:
        """Wait for a command to end. The output of one on the console is the screen's text."""
        result = self._channel.take(job.id, stage=job.stage, timeout=timeout)
        if job.on_console:
            result = Result(result.status, self.machine.screen_text().rstrip().encode())
        if check and result.status:
            raise CommandError(job.stage, result)
        return result

    def fetch(self, path: str) -> bytes:
        """Copy out a file that holds no secret."""
        return self.run(f"cat -- {shlex.quote(path)}", stage=f"copying out {path}").data

    def wait_for_keyboard(self) -> None:
        """Return once Linux, which finds its keyboard in the background, would lose no key."""
        ps2 = self.machine.config.keyboard == "ps2"
        self.run(_PS2_KEYBOARD_READY if ps2 else _USB_KEYBOARD_READY, stage="finding the keyboard")

    def type(self, text: str) -> None:
        """Press the keys that give `text` under the guest's keymap; a newline is Enter."""
        self.machine.type(text, self.keymap)

    def console(
        self,
        command: str,
        answers: Sequence[tuple[str, str]] = (),
        *,
        stage: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        check: bool = True,
    ) -> Result:
        """Run a command on the VGA console, and type each (prompt, answer) followed by Enter.

        A prompt is any part of the screen's last line. If the command ends before it has asked
        everything, the other answers are not typed.
        """
        for _, answer in answers:
            chords(answer, self.keymap)  # refuse before a command is left waiting
        job = self.start(command, stage=stage, on_console=True)
        answered_at = None
        for prompt, answer in answers:
            answered_at = self._await_prompt(job, prompt, answered_at, timeout)
            if answered_at is None:
                break
            self.type(answer + "\n")
        return self.collect(job, timeout=timeout, check=check)

    def _await_prompt(self, job: Job, prompt: str, old: str | None, timeout: float) -> str | None:
        """Return the screen once it shows a new prompt and waits, or None if the job ends."""
        stage = f"{job.stage}: waiting for the prompt {prompt!r}"
        screen = ""

        def asks() -> bool:
            nonlocal screen
            screen = self.machine.screen_text().rstrip()
            last_line = screen.rpartition("\n")[2]
            # The last answer's echo changes the screen too, but only within that prompt's line.
            if prompt.strip() not in last_line or (old and _same_lines_before(screen, old)):
                return False
            busy = self._channel.send(Request.COUNT_BUSY_ON_CONSOLE, stage=stage)
            return not self._channel.take(busy, stage=stage, timeout=timeout).status

        self._channel.wait(lambda: self._ended(job) or asks(), stage=stage, timeout=timeout)
        return None if self._ended(job) else screen

    def _ended(self, job: Job) -> bool:
        return job.id in self._channel.replies

    @property
    def asleep(self) -> bool:
        """Whether the guest is in S3 or in suspend-to-idle."""
        return self._idle_since is not None or self.machine.asleep

    def sleep(
        self,
        command: str | None = None,
        *,
        to_idle: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        """Return once the guest is in S3, or with `to_idle` in suspend-to-idle.

        Raises SleepRefusedError, with the reason, if it does not.
        """
        console = self.machine.console
        start = len(console.text)

        def idle() -> bool:
            return _IDLE_STARTS in console.text[start:]

        command = command or self.sleep_command
        script = _TO_IDLE.format(command=command) if to_idle else command
        job = self.start(f"echo {_SLEEP_MARK} > /dev/kmsg\n{script}", stage="going to sleep")
        self._channel.wait(
            lambda: self.machine.asleep or idle() or self._ended(job),
            stage=job.stage,
            timeout=timeout,
        )
        if to_idle and self.machine.asleep:
            raise SleepRefusedError("the guest went to S3, and not to suspend-to-idle")
        if self.machine.asleep or idle():
            self._sleep = Job(job.id, "waking")
            self._idle_since = start if idle() else None
            return
        said = self.collect(job, check=False).output
        said += self.run("dmesg | tail -n 50").output.rpartition(_SLEEP_MARK + "\n")[2]
        raise SleepRefusedError(f"the guest did not sleep: {said.strip()}")

    def switch_off(self, command: str, *, stage: str, timeout: float = DEFAULT_TIMEOUT) -> Job:
        """Run a command that shuts down, reboots or hibernates, and wait until the machine is off.

        After hibernation the job that is returned goes on, once the session has been restored.
        """
        self.machine.hold_when_off()
        job = self.start(command, stage=stage)

        def failed() -> bool:  # It may also end well, or be killed, before the system does.
            return self._ended(job) and 0 < self._channel.replies[job.id].status < _SIGNALLED

        self._channel.wait(lambda: self.machine.off or failed(), stage=stage, timeout=timeout)
        if not self.machine.off:
            self.collect(job)
        return job

    def switch_on(self, *, keep_ram: bool = False) -> None:
        """Start a machine that is off. It then boots as it did at first."""
        self._channel.start_afresh()
        self._sleep = self._idle_since = None
        self.machine.start_again(keep_ram=keep_ram)

    def start_waking(self) -> None:
        """End either kind of sleep. The guest may then ask for a password."""
        if self._idle_since is None:
            self.machine.wake()
            return
        since, self._idle_since = self._idle_since, None
        if _IDLE_ENDS in self.machine.console.text[since:]:
            raise self._channel.error("waking", "the guest had left suspend-to-idle by itself")
        self._channel.send(Request.COUNT_BUSY_ON_CONSOLE, stage="waking")

    def wake(self, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wake a guest that asks for no password."""
        self.start_waking()
        self.resumed(timeout=timeout)

    def resumed(self, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait for Linux to be back, once the machine has been woken and any prompt answered."""
        if self._sleep:
            result = self.collect(self._sleep, timeout=timeout, check=False)
            self._sleep = None
            if result.status:
                raise CommandError("waking", result)


def _same_lines_before(screen: str, other: str) -> bool:
    return screen.split("\n")[:-1] == other.split("\n")[:-1]

"""The paper's use case on the serial line: log in, open the volume, decrypt, edit, encrypt."""

from dataclasses import dataclass

from coldbench.defences.vbe import openpgp
from coldbench.defences.vbe.marking import APPLETS
from coldbench.emu.guest import Guest, GuestFile
from coldbench.emu.guest.planting import OPEN_VOLUME, PASSPHRASE_PROMPT, VOLUME_NAME
from coldbench.scenario import Scenario
from coldbench.secrets import BITS_PER_CHARACTER, Secret, standard_plant, typed_password

PACKAGES = ("gpg", "gpg-agent", "ncurses-base", "pinentry-curses")
DOCUMENT, TYPED = "document", "typed-text"
FOLDER = "/mnt/work"
RECEIVED, REPLY = "/root/received.gpg", f"{FOLDER}/reply.gpg"
PROMPT = r"ready\$ "

_LINE = "/dev/ttyS0"
_ESCAPE = "\x1b"
_FAILURES = ("Login incorrect", "No key available", "gpg: .*failed", ": not found", "Kernel panic")
_SETTINGS = {
    "/etc/profile": f"export PS1='ready$ ' GPG_TTY={_LINE}\nstty rows 24 cols 80\n",
    "/root/.gnupg/gpg.conf": "quiet\nyes\nno-symkey-cache\ns2k-count 65536\n",
    "/root/.gnupg/gpg-agent.conf": "pinentry-program /usr/bin/pinentry-curses\ns2k-count 65536\n",
}
# The guest's root is a tmpfs, so a power failure takes what marked programs wrote there.
_KEEP_ACCOUNTS = "cp /etc/passwd /etc/passwd.new && mv /etc/passwd.new /etc/passwd"
_RESET_GNUPG = "chmod 700 /root/.gnupg; find /root/.gnupg ! -type d ! -name '*.conf' | xargs rm -f"
# A program may prompt before it turns echo off and discards what has been typed.
_AWAIT_SILENCE = f"until stty -aF {_LINE} | grep -q -e '-echo '; do usleep 20000; done"


@dataclass(frozen=True)
class Keystrokes:
    """Once `prompt` has appeared, the user types `keys`."""

    name: str
    prompt: str
    keys: str
    hidden: bool = False


class UseCase:
    """One user, who has one password for the account, the volume and the message."""

    def __init__(self, scenario: Scenario) -> None:
        self.password = standard_plant(scenario).password
        self.document = typed_password(scenario, DOCUMENT) + typed_password(scenario, "more")
        self.typed = typed_password(scenario, TYPED)
        self._random = scenario.random_bytes("openpgp", openpgp.RANDOM_SIZE)
        password = self.password + "\r"
        mount = f"mkdir -p {FOLDER} && mount /dev/mapper/{VOLUME_NAME} {FOLDER} && cd {FOLDER}"
        encrypt = f"gpg --pinentry-mode loopback -o {REPLY} -c letter"
        self.steps = (
            Keystrokes("giving the name", "login: ", "root\r"),
            Keystrokes("logging in", "Password: ", password, hidden=True),
            Keystrokes("starting cryptsetup", PROMPT, f"{OPEN_VOLUME}\r"),
            Keystrokes("opening the volume", PASSPHRASE_PROMPT, password, hidden=True),
            Keystrokes("mounting", PROMPT, f"{mount}\r"),
            Keystrokes("starting GnuPG", PROMPT, f"gpg -o letter -d {RECEIVED}\r"),
            Keystrokes("decrypting", "<OK>", password),
            Keystrokes("starting the editor", PROMPT, "vi letter\r"),
            Keystrokes("editing", "letter 1/1", f"o{self.typed}{_ESCAPE}"),
            Keystrokes("rereading", r"- letter \[Modified\] 2/2", "0"),
            Keystrokes("saving", "", ":wq\r"),
            Keystrokes("starting GnuPG again", PROMPT, f"{encrypt}\r"),
            Keystrokes("encrypting", PASSPHRASE_PROMPT, password, hidden=True),
            Keystrokes("syncing", PROMPT, "sync\r"),
        )

    def files(self) -> tuple[GuestFile, ...]:
        received = openpgp.encrypt(f"{self.document}\n".encode(), self.password, self._random)
        settings = (GuestFile(path, text.encode()) for path, text in _SETTINGS.items())
        return GuestFile(RECEIVED, received), *settings

    def secrets(self) -> list[Secret]:
        return [
            Secret(self.document.encode(), DOCUMENT, BITS_PER_CHARACTER),
            Secret(self.typed.encode(), TYPED, BITS_PER_CHARACTER),
        ]

    def set_password(self, guest: Guest) -> None:
        job = guest.start(f"{APPLETS}/passwd -a md5 <> {_LINE} >&0", stage="setting the password")
        for prompt in ("New password: ", "Retype password: "):
            self.take(guest, Keystrokes(job.stage, prompt, self.password + "\r", hidden=True))
        guest.collect(job)
        guest.run(_KEEP_ACCOUNTS, stage=job.stage)

    def start(self, guest: Guest) -> None:
        """Start getty. Nothing else needs a marker: all that the user runs descends from it."""
        guest.machine.console.skip()
        getty = f"setsid {APPLETS}/getty -L 115200 {_LINE} vt100 &"
        guest.run(f"{_RESET_GNUPG}; {getty}", stage="starting getty")

    def take(self, guest: Guest, step: Keystrokes) -> None:
        """Return as soon as the step's keys are sent."""
        guest.machine.expect(step.prompt, stage=step.name, failures=_FAILURES)
        if step.hidden:
            guest.run(_AWAIT_SILENCE, stage=step.name)
        guest.machine.console.send(step.keys)

    def between(self, first: str, last: str) -> tuple[Keystrokes, ...]:
        """The steps from one name to another, with both."""
        names = [step.name for step in self.steps]
        return self.steps[names.index(first) : names.index(last) + 1]

    def reach_the_editor(self, guest: Guest) -> None:
        """Go from the start to where the editor shows the document and the new line."""
        self.start(guest)
        for step in self.between("giving the name", "rereading"):
            self.take(guest, step)

"""A Linux guest on a machine: booting it, planting the secrets, and checking the owner's data."""

import shlex
import zlib
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase

from coldbench.emu.guest import planting
from coldbench.emu.guest.image import MODULE_FOLDER, GuestImage
from coldbench.emu.guest.planting import MOUNT_POINT, PROCESSES, Probe
from coldbench.emu.guest.root import programs, root_disk
from coldbench.emu.guest.shell import Shell
from coldbench.emu.guest.spec import Plant
from coldbench.emu.guest.unpacked import unpacked_kernel
from coldbench.emu.guest.volume import key_in_header
from coldbench.emu.machine import DEFAULT_TIMEOUT, Machine
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

FILL_PERCENT = 90
"""Of free memory less 32 MiB. With more, the kernel would reclaim the page cache and its secret."""

# A header up to the end of its first key slot. Most of it is zeros, and the serial port is slow.
_HEADER = """set -e
device={device}
layout=$(cryptsetup luksDump "$device")
end=$(echo "$layout" | awk -F: '/Area (offset|length)/ && n++ < 2 {{ s += $2 }} END {{ print s }}')
head -c "$end" "$device" | gzip -1"""
_GZIP = 16 + zlib.MAX_WBITS
_LOADKEYS_NAMES = {"de": "de-latin1", "fr": "fr-latin1"}

# Each holder's process id and start time.
_IDENTITIES = f"""for pid in $(pidof {" ".join(PROCESSES.values())}); do
    cut -d' ' -f1,2,22 /proc/$pid/stat
done"""
_CHURN = f"""set -e
dd if=/dev/zero of=/dev/null bs=8M count=1 status=none
dd if=/dev/urandom of=/tmp/churn bs=1M count=2 iflag=fullblock status=none
dd if=/tmp/churn of={MOUNT_POINT}/churn bs=256k oflag=direct status=none
md5sum < /tmp/churn
rm /tmp/churn
"""


class Guest(Shell):
    """One boot of an image. After a reset or a power cut, make a new Guest on the machine."""

    _before_secrets = planting.MOUNT_VOLUME

    def __init__(self, machine: Machine, image: GuestImage) -> None:
        super().__init__(machine, image.spec.keymap)
        self.image = image
        self._probes: dict[str, Probe] = {}

    def boot(self, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Wait for the machine to boot, then add the files, the modules and the keymap."""
        self.wait_until_ready(timeout=timeout)
        if self.image.spec.files or self.image.modules:
            parcel = f"/dev/vd{ascii_lowercase[len(self.machine.config.disks)]}"
            self.run(f"cd / && cpio -idu < {parcel}", stage="adding the files")
        for name, parameters in self.image.modules.items():
            insmod = shlex.join(["insmod", f"{MODULE_FOLDER}/{name}.ko", parameters])
            self._load(name, insmod)
        self._load_keymap()

    def _load(self, module: str, command: str) -> None:
        self.run(f"{command} || ! dmesg | tail -n 5", stage=f"loading the module {module}")

    def _load_keymap(self) -> None:
        if name := _LOADKEYS_NAMES.get(self.keymap, ""):
            self.run(f"loadkeys -C /dev/tty1 {name}", stage="loading the keymap")

    def plant(self) -> None:
        """Put all the standard secrets where they belong."""
        self.open_volume()
        self.load_secrets()

    def open_volume(self) -> None:
        """Unlock the LUKS volume by typing its password."""
        answer = (planting.PASSPHRASE_PROMPT, self._plant.password)
        self.console(f"{planting.OPEN_VOLUME} --tries 1", [answer], stage="opening the volume")

    def load_secrets(self) -> None:
        """Mount the open volume, and start the programs that hold the secrets."""
        answer = (planting.REMEMBER_PROMPT, self._plant.password)
        self.console(planting.REMEMBER_PASSWORD, [answer], stage="planting the password")
        script = f"set -e\n{self._before_secrets}\n{planting.LOAD_SECRETS}"
        self.run(script, stage="planting the secrets")
        self._probes |= {probe.what: probe for probe in planting.probes(self._plant)}
        self._remember("the processes", _IDENTITIES)

    def volume_key(self, device: str) -> bytes:
        """The key of a LUKS2 volume whose first password is the owner's.

        Only the header leaves the guest, so learning the key makes no copy of it there.
        """
        command = _HEADER.format(device=shlex.quote(device))
        header = self.run(command, stage=f"reading the header of {device}").data
        return key_in_header(
            zlib.decompressobj(_GZIP).decompress(header, 64 * MIB), self._plant.password
        )

    def vmlinux(self) -> Path | None:
        """Its kernel as an ELF file, if that is Debian's."""
        return None if self.image.spec.kernel else unpacked_kernel() / "vmlinux"

    def program_files(self, scratch: Path) -> Iterator[Path]:
        """The host's copy of each file that the guest may run. Some are written into `scratch`."""
        for number, file in enumerate(self.image.spec.files):
            copy = scratch / str(number) / file.parts[-1]
            copy.parent.mkdir()
            copy.write_bytes(file.read())
            yield copy
        for folder in self.program_folders(scratch):
            yield from sorted(p for p in folder.rglob("*") if p.is_file() and not p.is_symlink())

    def program_folders(self, scratch: Path) -> list[Path]:
        """Host folders with the guest's programs and libraries. They may lie in `scratch`."""
        return [programs(), root_disk(self.image.spec.packages).packages.root]

    def fill(self, seed: int = 0, percent: int = FILL_PERCENT) -> int:
        """Fill most of free memory with seeded data for `verify`; return how many bytes."""
        if not 1 <= percent <= 95:
            raise InputError(f"can fill 1 to 95% of free memory, not {percent}%")
        self.run(f"fill {seed % 2**64} {percent}", stage="filling memory")
        return int(self._remember("the filled memory", "checksum filler").split()[1])

    def churn(self) -> None:
        """Use memory, and write new data to the volume for `verify` to read back."""
        written = self.run(_CHURN, stage="loading disk and memory").output.strip()
        probe = Probe("the data last written", planting.read_from_disk("churn"), written)
        self._probes[probe.what] = probe

    def losses(self) -> list[str]:
        """Name what the owner no longer has, of all that was planted, filled and written."""
        if not self._probes:
            raise InputError("there is nothing to verify before the secrets are planted")
        jobs = [
            (p, self.start(p.command, stage=f"checking {p.what}")) for p in self._probes.values()
        ]
        return [
            probe.what
            for probe, job in jobs
            if self.collect(job, check=False).output.strip() != probe.expected
        ]

    def verify(self) -> None:
        """Raise BrokenError unless the owner has the same processes, data and volume as before."""
        if lost := self.losses():
            raise BrokenError(f"the guest's owner lost {', '.join(lost)}")

    @property
    def _plant(self) -> Plant:
        if self.image.plant is None:
            raise InputError("this guest was prepared without secrets")
        return self.image.plant

    def _remember(self, what: str, command: str) -> str:
        now = self.run(command, stage=f"noting {what}").output.strip()
        self._probes[what] = Probe(what, command, now)
        return now

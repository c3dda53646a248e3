"""The small system: Debian's kernel and programs, with no init system. It boots in seconds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from coldbench.emu.guest import Guest, GuestSpec, Plant, prepare
from coldbench.emu.guest.planting import MOUNT_POINT, USE_KEY_PAIR, VOLUME_NAME
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.secrets import standard_plant, standard_secrets
from coldbench.systems import hibernation
from coldbench.systems.base import Equip, System
from coldbench.systems.steps import Command, Do, Ending, Step

_WRITE = f"dd if=/dev/urandom of={MOUNT_POINT}/work bs=64k conv=fsync status=none"
_SAVE = f"{_WRITE} count=1; busybox usleep 150000"
_ORDINARY = f"{_SAVE}; {_SAVE}; {USE_KEY_PAIR}; {_SAVE}"
_HEAVY = f"{_WRITE} count=64 oflag=direct & {USE_KEY_PAIR}; wait $!"
# What an init system would do. Process 1 adopts every orphan, and this shell is its last child.
_CLOSE_DOWN = f"""others() {{ [ $(grep -ls '^PPid:.1$' /proc/[0-9]*/status | wc -l) -gt 1 ]; }}
kill -TERM -1
for _ in $(seq 100); do others || break; usleep 100000; done
while others; do kill -KILL -1; done
for swap in $(tail -n +2 /proc/swaps | cut -d' ' -f1); do swapoff $swap; done
umount {MOUNT_POINT}
cryptsetup close {VOLUME_NAME}
sync"""
_ENDINGS = {
    "shutdown": f"{_CLOSE_DOWN}; poweroff -f",
    "reboot": f"{_CLOSE_DOWN}; reboot -f",
    "hibernate": "echo disk > /sys/power/state",
}


class SmallSystem(System):
    @cached_property
    def plant(self) -> Plant:
        return standard_plant(self.scenario)

    @contextmanager
    def switch_on(
        self, spec: GuestSpec, hardware: Mapping[str, Any], equip: Equip, directory: Path
    ) -> Iterator[Guest]:
        size = {"memory": self.scenario.memory, "cpus": self.scenario.cpus}
        image = prepare(spec, self.plant, directory, **{**size, **hardware}).equipped(equip)
        with QemuMachine(image.config) as machine:
            yield Guest(machine, image)

    def steps(self) -> Sequence[Step]:
        disk_key, *held = standard_secrets(self.plant)
        return (
            Do("opening the volume", lambda victim: victim.open_volume(), plants=[disk_key]),
            Do("planting the secrets", lambda victim: victim.guest.load_secrets(), plants=held),
        )

    def work(self, *, heavy: bool) -> Step:
        return Command(_HEAVY if heavy else _ORDINARY, stage="the owner's work")

    def switch_off_command(self, how: Ending) -> str:
        return _ENDINGS[how]

    def restore_session(self, guest: Guest) -> None:
        guest.boot()  # The image can be read only once the kernel is up, as in an initramfs.
        guest.start(f"echo {hibernation.device(guest)} > /sys/power/resume")

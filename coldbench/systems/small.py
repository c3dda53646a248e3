"""The small system: Debian's kernel and programs, with no init system. It boots in seconds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from coldbench.emu.guest import Guest, GuestSpec, Plant, prepare
from coldbench.emu.guest.planting import MOUNT_POINT, USE_KEY_PAIR
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.secrets import standard_plant, standard_secrets
from coldbench.systems.base import Equip, System
from coldbench.systems.steps import Command, Do, Step

_WRITE = f"dd if=/dev/urandom of={MOUNT_POINT}/work bs=64k conv=fsync status=none"
_SAVE = f"{_WRITE} count=1; usleep 150000"
_ORDINARY = f"{_SAVE}; {_SAVE}; {USE_KEY_PAIR}; {_SAVE}"
_HEAVY = f"{_WRITE} count=64 oflag=direct & {USE_KEY_PAIR}; wait $!"


class SmallSystem(System):
    @cached_property
    def plant(self) -> Plant:
        return standard_plant(self.scenario)

    @contextmanager
    def switch_on(
        self, spec: GuestSpec, hardware: Mapping[str, Any], equip: Equip, directory: Path
    ) -> Iterator[Guest]:
        size = {"memory": self.scenario.memory, "cpus": self.scenario.cpus}
        image = prepare(spec, self.plant, directory, **{**size, **hardware})
        image = replace(image, config=equip(image.config))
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

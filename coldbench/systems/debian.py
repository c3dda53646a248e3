"""The system debian-13: a whole Debian, as its packages install it, on an encrypted root."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from coldbench.emu.guest import Guest, GuestSpec
from coldbench.emu.guest.debian13.guest import UNTIL_AWAKE, DebianGuest
from coldbench.emu.guest.debian13.image import prepare
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.systems.base import Equip
from coldbench.systems.small import SmallSystem
from coldbench.systems.steps import Ending

# The next boot must be told where the session is. GRUB reads no journal, hence the unmounting.
_HIBERNATE = f"""set -e
swap=$(readlink -f /dev/block/$(cat /sys/power/resume))
sed -i "/^\\s*linux\\s/s|$| resume=$swap|" /boot/grub/grub.cfg
umount /boot && mount /boot
systemctl hibernate
{UNTIL_AWAKE}"""
_ENDINGS = {"shutdown": "systemctl poweroff", "reboot": "systemctl reboot", "hibernate": _HIBERNATE}


class DebianSystem(SmallSystem):
    """It holds the same secrets as the small system, and its owner does the same work."""

    @contextmanager
    def switch_on(
        self, spec: GuestSpec, hardware: Mapping[str, Any], equip: Equip, directory: Path
    ) -> Iterator[Guest]:
        scenario = self.scenario
        usual = {"memory": scenario.memory, "cpus": scenario.cpus, "firmware": scenario.firmware}
        image = prepare(spec, self.plant, directory, **{**usual, **hardware})
        image = replace(image, config=equip(image.config))
        with QemuMachine(image.config) as machine:
            yield DebianGuest(machine, image)

    def switch_off_command(self, how: Ending) -> str:
        return _ENDINGS[how]

    def restore_session(self, guest: Guest) -> None:
        assert isinstance(guest, DebianGuest)
        guest.open_root()  # The initramfs looks for a session only after that.

"""Debian 13 on a machine: it is opened at its initramfs's prompt, and systemd puts it to sleep."""

import shlex
from pathlib import Path

from coldbench.emu.guest.debian13.disks import disks
from coldbench.emu.guest.debian13.image import BOOT_TIMEOUT, MODULE_FOLDER, PROMPT, wait_for_prompt
from coldbench.emu.guest.guest import Guest
from coldbench.emu.guest.kernel import dependencies, module_name, read_module
from coldbench.emu.machine import DEFAULT_TIMEOUT

# `systemctl suspend` only asks. logind knows when the sleep is over, and Linux if it took place.
UNTIL_AWAKE = """while busctl get-property org.freedesktop.login1 /org/freedesktop/login1 \\
    org.freedesktop.login1.Manager PreparingForSleep | grep -q true; do sleep 0.3; done"""
_SUSPEND = f"""sleeps() {{ cat /sys/power/suspend_stats/success; }}
before=$(sleeps) since=$(date +%s)
echo 0 > /sys/module/printk/parameters/console_suspend
systemctl suspend || exit
{UNTIL_AWAKE}
[ $(sleeps) != $before ] || ! journalctl -q -o cat -n 15 --since @$since"""


class DebianGuest(Guest):
    sleep_command = _SUSPEND
    _before_secrets = ""

    def open_root(self) -> None:
        """Type the password at the initramfs's prompt."""
        wait_for_prompt(self.machine)
        if self.machine.restored:
            # The cryptsetup that waits in the snapshot has read another volume's header.
            self.machine.type("\n")
            self.machine.wait_for_screen(
                f"(?s){PROMPT}.*{PROMPT}", stage="waiting for a new prompt"
            )
        self._channel.skip()
        self.machine.type(self._plant.password)  # The initramfs has no other keymap.
        self._channel.skip()  # What the port held back while its socket was full has come by now.
        self.machine.type("\n")

    def boot(self, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        """Open the root, wait for systemd, and load modules and keymap."""
        self.open_root()
        self.wait_until_ready(timeout=max(timeout, BOOT_TIMEOUT))
        spec = self.image.spec
        for entry in spec.modules:
            name, _, parameters = entry.strip().partition(" ")
            self._load(name, shlex.join(["modprobe", "--", name, parameters]))
        for module in spec.extra_modules:
            name = module_name(module.path)
            needed = [
                n for n in dependencies(read_module(module.path)) if n not in self.image.modules
            ]
            steps = [["modprobe", "--", each] for each in needed]
            steps.append(["insmod", f"{MODULE_FOLDER}/{name}.ko", module.parameters])
            self._load(name, " && ".join(map(shlex.join, steps)))
        self._load_keymap()

    def open_volume(self) -> None:
        """The initramfs has opened it."""

    def vmlinux(self) -> Path:
        return disks(self.image.spec).vmlinux()

    def program_folders(self, scratch: Path) -> list[Path]:
        disks(self.image.spec).copy_programs(scratch / "programs")
        return [scratch / "programs"]

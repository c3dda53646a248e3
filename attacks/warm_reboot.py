"""Plug in a card, press reset, and let the card's boot ROM copy RAM onto the card's disk."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from coldbench.attacks.base import Ability, Attack, Capture, State, Target
from coldbench.attacks.scraper import rom
from coldbench.attacks.snapshot import disk_images
from coldbench.config.settings import Settings
from coldbench.emu.bochs.machine import BochsMachine, screen_characters
from coldbench.emu.machine import PAGE_SIZE, Machine, MachineConfig
from coldbench.emu.memory import MemoryImage, Range, merged
from coldbench.emu.qemu import board, views
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.sizes import MIB

# SeaBIOS runs no ROM of a function that it has its own driver for, as it has for the disk. So the
# ROM goes on a second function, whose IDs job.h repeats.
CARRIER = "virtio-rng-pci"

_VIRTIO = {"bus": board.SPARE_PORT, "disable-legacy": "on", "iommu_platform": True}
_SECONDS_PER_GIB = 120  # Far more than it takes, even on a busy host.
_COMPARED_AT_ONCE = 4 * MIB


class WarmRebootSettings(Settings):
    firmware_clears_ram: bool = Field(False, description="the firmware zeroes RAM at a reset")


class WarmReboot(Attack):
    summary = "Reset the machine, and boot a scraper that sends out RAM and the CPU's registers."
    settings_type = WarmRebootSettings
    settings: WarmRebootSettings
    states = (*Attack.states, "off")
    machines = ("qemu", "bochs")
    can = Ability.READ_RAM
    route = "reboot"
    disturbs = True

    def equip(self, config: MachineConfig) -> MachineConfig:
        return replace(config, clear_ram_on_reset=self.settings.firmware_clears_ram)

    def obstacle(self, state: State) -> str | None:
        return "firmware that clears RAM on reset" if self.settings.firmware_clears_ram else None

    def for_controls(self) -> Settings:
        return self.settings.model_copy(update={"firmware_clears_ram": False})

    def reaches(self, target: Target, address: int) -> bool:
        return not self.settings.firmware_clears_ram

    def emulated(self) -> tuple[str, ...]:
        return ("RAM keeps every bit through the reset: nothing retrains or rescrambles it.",)

    def capture(self, target: Target) -> Capture:
        machine = target.machine
        built = rom.build()
        with TemporaryDirectory(dir=target.directory) as folder:
            # A dump is only the yardstick for what the reboot destroys; the attacker never gets it.
            if isinstance(machine, BochsMachine):
                before = machine.dump(Path(folder))
                images = _scrape_bochs(machine, target, built)
            else:
                assert isinstance(machine, QemuMachine)
                machine.qmp("stop")  # The victim must neither see the card nor change any more.
                before = machine.dump(Path(folder))
                images = _scrape_qemu(machine, target, built)
            overwritten, changed = _changes(before[0], images[0])
            _, video_changed = _changes(before[1], images[1])
        note = (
            f"The firmware and the scraper changed {changed:,} bytes of RAM, in "
            f"{sum(span.size for span in overwritten) // PAGE_SIZE:,} pages, "
            f"and {video_changed:,} bytes of video memory."
        )
        return Capture((*images, *disk_images(target)), overwritten, (note,))


def _scrape_qemu(machine: QemuMachine, target: Target, built: Path) -> tuple[MemoryImage, ...]:
    job = rom.Job(machine.ram_ranges, board.VIDEO_MEMORY.size)
    disk = target.directory / "ram.raw"
    with disk.open("wb") as file:
        file.truncate(job.registers.end)
    with TemporaryDirectory(dir=target.directory) as folder:
        boot_rom = Path(folder, "scraper.rom")
        boot_rom.write_bytes(rom.assemble(built, job, firmware=machine.config.firmware))
        _plug_in(machine, boot_rom, disk)
    video, registers = _reboot(machine, job, disk)
    text = views.characters(video[: views.TEXT_MEMORY_SIZE])
    return (
        MemoryImage("ram", disk, job.ram),
        MemoryImage.save("video", video, target.directory),
        MemoryImage.save("video-text", text, target.directory),
        MemoryImage.save("registers", registers, target.directory),
    )


def _scrape_bochs(machine: BochsMachine, target: Target, built: Path) -> tuple[MemoryImage, ...]:
    """Bochs takes no card while it runs, so the attacker changes its disk for one of their own."""
    job = rom.Job(machine.ram_ranges, video_size=0)
    machine.insert(rom.assemble(built, job, "scraper-ata"))
    _, registers = _reboot(machine, job, machine.disk)
    machine.unplug()  # A halted Bochs still takes a core.
    ram = MemoryImage("ram", machine.disk.rename(target.directory / "ram.raw"), job.ram)
    return ram, screen_characters(ram), MemoryImage.save("registers", registers, target.directory)


def _reboot(machine: Machine, job: rom.Job, disk: Path) -> tuple[bytes, bytes]:
    """Let the scraper fill its disk. Cut that down to RAM; return video memory and registers."""
    machine.console.skip()
    machine.reset()
    machine.expect(
        "scraper: done",
        stage="scraping memory",
        failures=["scraper: failed.*\n", "Linux version"],
        timeout=_SECONDS_PER_GIB * (2 + (machine.config.memory >> 30)),
    )
    with disk.open("r+b") as file:
        video, registers = (
            os.pread(file.fileno(), span.size, span.start) for span in (job.video, job.registers)
        )
        file.truncate(job.video.start)
    return video, registers


def _plug_in(machine: QemuMachine, boot_rom: Path, disk: Path) -> None:
    file = {"driver": "file", "filename": str(disk.absolute()), "node-name": "loot"}
    holes_for_zeros = {"discard": "unmap", "detect-zeroes": "unmap"}
    machine.qmp("blockdev-add", **file, **holes_for_zeros, cache={"no-flush": True})
    # A card counts as inserted once its function 0 is there, so that comes last.
    machine.qmp(
        "device_add", driver=CARRIER, addr="0.1", romfile=str(boot_rom.absolute()), **_VIRTIO
    )
    machine.qmp(
        "device_add",
        driver="virtio-blk-pci",
        addr="0.0",
        multifunction=True,
        drive="loot",
        werror="report",  # By default a full disk would pause the machine for ever.
        **_VIRTIO,
    )


def _changes(before: MemoryImage, after: MemoryImage) -> tuple[tuple[Range, ...], int]:
    """The pages in which two images differ, and the number of bytes."""
    import numpy as np  # Slow to load, and `coldbench list` loads every attack.

    pages: list[Range] = []
    count = 0
    with before.path.open("rb") as old_file, after.path.open("rb") as new_file:
        for span in before.ranges:
            for start in range(span.start, span.end, _COMPARED_AT_ONCE):
                size = min(_COMPARED_AT_ONCE, span.end - start)
                old, new = (os.pread(file.fileno(), size, start) for file in (old_file, new_file))
                if old == new:
                    continue
                differs = np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8)
                count += int(np.count_nonzero(differs))
                changed = start + PAGE_SIZE * np.flatnonzero(differs.reshape(-1, PAGE_SIZE).any(1))
                pages += merged(Range(page, page + PAGE_SIZE) for page in changed.tolist())
    return merged(pages), count

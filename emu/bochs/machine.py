"""A machine that runs in Debian's Bochs."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from coldbench.emu.bochs import board, disk, views
from coldbench.emu.bochs.monitor import Monitor
from coldbench.emu.bochs.terminal import Terminal
from coldbench.emu.console import Console
from coldbench.emu.machine import PAGE_SIZE, Machine, MachineConfig
from coldbench.emu.memory import Memory, MemoryImage, Range
from coldbench.emu.process import Child
from coldbench.errors import BrokenError
from coldbench.sizes import MIB

TEXT_WINDOW = Range(0xB8000, 0xC0000)  # A character and its colour in turn.

_LARGE_PAGE = 2 * MIB
_OUT_AL_TO_DX = b"\xee"
_RESET_VECTOR = 0xFFFF_FFF0
# Intel 82371SB datasheet, 2.5.1.16: the reset control register, and a hard reset.
_RESET_PORT, _HARD_RESET = 0xCF9, 0x06


class BochsMachine(Machine):
    """An i440FX PC with one CPU, a serial port and one disk, from which it boots `config.kernel`.

    The disk is otherwise blank, and larger than RAM.
    """

    name = "Bochs"

    def __init__(self, config: MachineConfig, cpu: board.Cpu = "ryzen") -> None:
        board.check(config)
        self.config = config
        self.cpu = cpu
        self.console = Console(config.log_dir / "serial.log", self.check, self.countdown)
        self._powered = ExitStack()

    def __enter__(self) -> Self:
        self.config.log_dir.mkdir(parents=True, exist_ok=True)
        with ExitStack() as parts:
            folder = parts.enter_context(tempfile.TemporaryDirectory(dir=self.config.log_dir))
            self.disk = Path(folder, board.DISK).absolute()
            self.disk.touch()
            self.insert(self.config.image.read_bytes())
            self._ram = Memory("ram", self.ram_ranges)  # A copy, as of the last `_fetch`.
            parts.callback(self._ram.close)
            parts.callback(self.unplug)
            self.power_on()
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._parts.close()

    def insert(self, image: bytes) -> None:
        """Change the disk for one that boots a Multiboot image or a boot ROM at the next reset."""
        start = disk.bootable(image, self.config.memory)
        with self.disk.open("r+b") as file:
            file.truncate(0)
            file.write(start)
            file.truncate(self.config.memory + MIB)

    @contextmanager
    def paused(self, stage: str = "pausing") -> Iterator[Monitor]:
        """Hold the machine still. A failed exchange becomes an error that names its cause."""
        self.check(stage)
        with self._talking(stage), self._monitor.paused():
            yield self._monitor

    # Power

    def power_on(self) -> None:
        self.unplug()
        self._ram.clear()
        with ExitStack() as emulator_ends:
            serial, monitor = Terminal(), Monitor()
            for end in (serial.other_end, monitor.commands_fd, monitor.output_fd):
                emulator_ends.callback(os.close, end)
            self._monitor = monitor
            self._powered.callback(monitor.close)
            self.console.attach(serial)
            self._powered.callback(self.console.drain)
            self.emulator = Child(
                "Bochs",
                board.command_line(self.config, self.cpu, serial.other_end, monitor.commands_fd),
                self.config.log_dir / "bochs.log",
                fds=[serial.other_end, monitor.commands_fd],
                stdout=monitor.output_fd,
                cwd=self.disk.parent,
                on_exit=self.console.notify,
            )
            self._powered.callback(self.emulator.kill)
            self._on = True
        with self._talking("power on"):
            monitor.start(self.emulator)

    def power_off(self) -> None:
        try:
            if self._on and self.emulator.status is None:
                self._fetch()
        finally:
            self.unplug()

    def unplug(self) -> None:
        """Cut the power without first saving RAM for `read` and `dump`."""
        self._on = False
        self._powered.close()

    def reset(self) -> None:
        # The debugger has no reset, so the CPU is made to ask the chipset for one, with an
        # instruction in the BIOS. An SMI gets it there from any mode, even from a halt.
        bios = board.BIOS.read_bytes()
        instruction = MIB - len(bios) + bios.rindex(_OUT_AL_TO_DX)
        with self.paused("reset") as monitor:
            monitor.ask("take smi", "s")
            offset = instruction - self.registers()["cs.base"]
            monitor.ask(f"set eax = {_HARD_RESET}", f"set edx = {_RESET_PORT}")
            monitor.ask(f"set eip = {offset}", f"lb {_RESET_VECTOR}", "c")
            monitor.ask(f"d {monitor.ask('blist').splitlines()[-1].split()[0]}")
        self._monitor.resume()

    # The emulator's side

    def registers(self, cpu: int = 0) -> dict[str, int]:
        if cpu:
            raise self.lacks("second CPU")
        with self.paused("reading registers") as monitor:
            return views.parse_registers(monitor.ask(*views.REGISTER_COMMANDS))

    def nmi(self) -> None:
        with self.paused("NMI") as monitor:
            monitor.ask("take nmi")

    def versions(self) -> dict[str, str]:
        return board.versions()

    def emulated(self) -> tuple[str, ...]:
        return (
            f"The CPU is one core of Bochs's {self.cpu}: there are no caches, and RAM is not "
            "real DRAM.",
            "From 0xa0000 to 0xfffff an image shows the screen's memory and the BIOS, as the CPU "
            "sees them, and not the RAM beneath.",
        )

    # The physical attacker

    @property
    def ram_ranges(self) -> tuple[Range, ...]:
        return (Range(0, self.config.memory),)

    def read(self, address: int, size: int) -> bytes:
        self._fetch()
        return self._ram.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        """For data. Bochs goes on running code as it has already decoded it."""
        self._ram.write(address, data)
        if self._on:
            with self.paused("writing RAM") as monitor:
                monitor.ask(*(f"setpmem {at} 1 {byte}" for at, byte in enumerate(data, address)))

    def dump(self, directory: Path) -> tuple[MemoryImage, ...]:
        directory.mkdir(parents=True, exist_ok=True)
        self._fetch()
        ram = self._ram.dump(directory / "ram.raw")
        return ram, screen_characters(ram)

    def chips(self) -> tuple[Memory, ...]:
        self._fetch()
        return (self._ram,)

    # Plumbing

    def _fetch(self) -> None:
        """Copy all that the guest has touched. The debugger saves by linear address only."""
        if not self._on:
            return
        piece = self.disk.with_name("piece")
        with self.paused("reading RAM") as monitor:
            used = views.touched(monitor.ask(views.MAPPING_COMMAND), self.config.memory)
            for span in (Range(0, MIB), *used):
                for start in range(span.start, span.end, _LARGE_PAGE):
                    size = min(_LARGE_PAGE, span.end - start)
                    for page in range(start, start + size, PAGE_SIZE):
                        if views.physical_page(monitor.ask(f"page {page}")) != page:
                            raise BrokenError(
                                f"Bochs cannot read RAM at {page:#x}: "
                                "the guest does not map it one to one"
                            )
                    said = monitor.ask(f'writemem "{piece.name}" {start} {size}')
                    if said or len(data := piece.read_bytes()) != size:
                        raise BrokenError(f"Bochs did not save RAM at {start:#x}: {said.strip()}")
                    self._ram.write(start, data)

    @contextmanager
    def _talking(self, stage: str) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError, TimeoutError) as error:
            raise self._unanswered(stage) from error


def screen_characters(ram: MemoryImage) -> MemoryImage:
    """Save the text screen's characters side by side, where a search can recognise them."""
    with ram.path.open("rb") as file:
        text = os.pread(file.fileno(), TEXT_WINDOW.size, TEXT_WINDOW.start)[::2]
    return MemoryImage.save("video-text", text, ram.path.parent)

"""Following in a whole machine with a Linux guest."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from coldbench.emu.follow.machine import MachineFollower
from coldbench.emu.guest import Guest
from coldbench.emu.machine import Machine
from coldbench.emu.qemu.board import ram_ranges
from coldbench.emu.trace.symbols import Symbols
from coldbench.emu.trace.tracer import Chain
from coldbench.errors import InputError, no_function
from coldbench.following.kernel import kernel_functions
from coldbench.following.ledger import Ledger
from coldbench.following.routines import given
from coldbench.scenario import Scenario


class MachineLedger(Ledger):
    follower: MachineFollower
    scratch: Path
    _kallsyms = ""

    @property
    def started(self) -> bool:
        return bool(self._kallsyms)

    def start(self, guest: Guest, payloads: Iterable[tuple[Path, Sequence[str]]]) -> None:
        """The guest has its modules, and no secret yet. Each payload comes with its `derived`."""
        self._kallsyms = kernel_functions(guest)
        lines = (line.split() for line in self._kallsyms.splitlines())
        self.follower.attach(guest.machine)
        for path, own in payloads:
            self.read_file(path, given((), own))
        self.read_table((int(address, 16), name) for address, _, name, *_ in lines)
        for path in guest.program_files(self.scratch):
            self.read_file(path)
        if unfound := next(self.unfound(), None):
            raise InputError(no_function(unfound))
        self.follower.start()

    def blank(self, machine: Machine) -> None:
        """RAM is about to lose its contents, which the emulator's marks do not notice."""
        for each in ram_ranges(machine.config.memory):
            self.follower.clear(each.start, each.size)

    def _know(self, value: bytes, mark: int) -> None:
        """A typed or computed secret comes by no transfer, so the CPU's stores count too."""
        self.follower.know(value, mark, stored=True)

    def symbols(self, chains: Iterable[Chain]) -> Symbols:
        return Symbols({site for chain in chains for site in chain}, self._kallsyms, self.files)


@contextmanager
def following(scenario: Scenario, alike: Mapping[str, Hashable]) -> Iterator[MachineLedger]:
    with MachineFollower() as follower, TemporaryDirectory(prefix="coldbench-") as scratch:
        ledger = MachineLedger(follower, given(scenario.public, scenario.derived), alike)
        ledger.scratch = Path(scratch)
        yield ledger

"""One run of the program under our emulator, which follows the secrets through its code.

The emulator is traced as the program itself would be. The program's memory is the part of the
emulator's below GUEST_END, and its registers lie in the emulator's variables.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from coldbench.analysis.findings import Match
from coldbench.analysis.images.stream import Piece as Bytes
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import Searcher
from coldbench.emu.follow.layout import DIRECT
from coldbench.emu.follow.marks import Piece, secrets_of
from coldbench.emu.follow.program import GUEST_END, ProgramFollower, Register, guest_command
from coldbench.emu.follow.routines import Action, Routine, code_in
from coldbench.emu.trace.symbols import Symbols
from coldbench.following import residue
from coldbench.following.ledger import Ledger
from coldbench.following.residue import Marked
from coldbench.following.routines import Named
from coldbench.forensics.watch.breakpoints import known_as
from coldbench.forensics.watch.launch import Launch
from coldbench.forensics.watch.memory import Mapping as Mapped
from coldbench.forensics.watch.memory import mapping_at
from coldbench.forensics.watch.moments import Moment
from coldbench.forensics.watch.places import Places
from coldbench.forensics.watch.result import Caller, Copy, Place
from coldbench.forensics.watch.search import Found, Haul, Left, Search, Site, not_read
from coldbench.forensics.watch.tasks import CLONE, CLONE_VM, VFORK, Task
from coldbench.records.following import Followed

NOTE = (
    "the program ran in an emulator, whose CPU has no AVX-512; on yours, libraries may choose "
    "other code"
)

# The registers are searched as if they lay here, end to end, above all memory.
_REGISTERS = 1 << 60


class Emulated(Search):
    """`names` are those of the secrets that are searched for, and then of the derived ones."""

    def __init__(
        self,
        follower: ProgramFollower,
        searcher: Searcher,
        secrets: Sequence[Secret],
        names: Sequence[str],
        routines: Sequence[Named],
        stops: Sequence[Moment],
    ) -> None:
        super().__init__(searcher)
        self.ledger = Ledger(follower, routines, {})
        self.ledger.know(secrets)
        self.stopping: set[str] = set()
        """The functions of `stops` that have been found."""
        self._follower, self._names, self._stops = follower, names, stops
        self._writers: dict[Site, int] = {}
        follower.start()

    def launch(self, launch: Launch) -> Launch:
        executable, command = launch.executable(), launch.command
        with executable.open("rb") as file:
            if file.read(2) == b"#!":  # The emulator finds a script's interpreter only at an exec.
                command, executable = ["env", str(executable), *command[1:]], Path("/usr/bin/env")
        return replace(launch, command=self._follower.command(command, executable))

    def feeds(self, file: int | Path) -> None:
        """This holds nothing but the first secret, which may be read a byte at a time."""
        self._follower.source(file, min(self.ledger.marks(self._names[0])))

    def started(self, task: Task) -> None:
        """After an exec."""
        if command := guest_command(task.pid):
            task.space.program = Path(f"/proc/{task.pid}/cwd", command[0]).resolve().name

    def lends_its_memory(self, parent: Task) -> bool:
        """Whether the program asked for a vfork, for which the emulator copies the memory."""
        own = (each for each in self._follower.registers(parent.tid) if each.thread == parent.tid)
        call = {each.name: _number(each) for each in own}
        return call.get("rax") == VFORK or (
            call.get("rax") == CLONE and bool(call["rdi"] & CLONE_VM)
        )

    def maps(self, task: Task, address: int, descriptor: int) -> None:
        """Find the routines in a file before any of its code can run."""
        with suppress(OSError):
            path = Path(f"/proc/{task.tid}/fd/{descriptor}").readlink()
            if 0 < address < GUEST_END and path not in self.ledger.files and path.is_file():
                self._add_stops(path, self.ledger.read_file(path))

    def _add_stops(self, path: Path, starts: Iterable[tuple[int, str]]) -> None:
        wanted = {moment.value for moment in self._stops}
        for start, name in {(start, known_as(symbol, wanted)) for start, symbol in starts}:
            for moment in (each for each in self._stops if each.value == name):
                self.stopping.add(name)
                code, on_entry = code_in(path, start), moment.kind == "call"
                self._follower.add(Routine(name, code, Action.STOP, on_entry=on_entry))

    def moment(self, task: Task) -> Moment | None:
        """That for which the thread has stopped itself, if it has."""
        if not (routine := self._follower.stopped_at(task.tid)):
            return None
        return Moment("call" if routine.on_entry else "return", routine.name)

    def entries(self) -> Iterator[tuple[int, str]]:
        """Each secret that has been marked, by its index, and where that was."""
        accounts = enumerate(map(self.ledger.account, self._names))
        return ((index, account.entered) for index, account in accounts if account)

    def pages(self, task: Task, start: int, end: int, call: str) -> Haul:
        if start >= GUEST_END:
            return Haul([], [])
        self._range = start, min(end, GUEST_END)
        try:
            return super().pages(task, *self._range, call)
        finally:
            self._range = 0, GUEST_END

    _range = 0, GUEST_END

    def _own(self, mappings: list[Mapped]) -> list[Mapped]:
        return [each for each in mappings if each.end <= GUEST_END]

    def _search(
        self,
        reader: Task,
        threads: Sequence[Task],
        mappings: list[Mapped],
        pieces: list[Bytes],
        unread: list[int],
        when: str,
        given_back: bool,
    ) -> Haul:
        space, tids = reader.space, {task.tid for task in threads}
        everyones = self._follower.registers(reader.tid) if threads else []
        # The emulator has threads of its own, which get no number.
        numbers = {tid: n for n, tid in enumerate(dict.fromkeys(r.thread for r in everyones), 1)}
        registers = [each for each in everyones if each.thread in tids]
        values = b"".join(each.value for each in registers)
        findings = self._searcher.search(chain(pieces, [Bytes.of(_REGISTERS, values)]))
        self.size += sum(piece.size for piece in pieces)
        marked = self._follower.pieces(reader.tid, *self._range) if pieces else []
        marked += _in_registers(registers)

        pointers = {numbers[r.thread]: _number(r) for r in registers if r.name == "rsp"}
        stacks = ((n, mapping_at(mappings, pointer)) for n, pointer in pointers.items())
        own = replace(space, stacks={n: mapping.end for n, mapping in stacks if mapping})
        places = Places(own, reader.memory, mappings, pointers, heap_is_named=False)

        def place(address: int) -> Place:
            if address < _REGISTERS:
                return places.of(address)
            register = _register_at(registers, address - _REGISTERS)
            thread = numbers[register.thread]
            return Place("register", f"register {register.name} of thread {thread}", thread)

        found: list[Found] = []
        left: list[Left] = []
        for index, name in enumerate(self._names):
            copies: Sequence[Match] = findings[index].copies if index < len(findings) else ()
            marks = self.ledger.marks(name)
            mine = Marked.of([piece for piece in marked if piece.secrets & marks], copies)
            for match in copies:
                in_register = match.address >= _REGISTERS
                site = Site(space.program, in_register, match.address, b"")
                what = match.form, match.length, None if in_register else match.address
                copy = Copy(*what, place(match.address + 3), when, given_back, *space.identity)
                found.append(Found(index, copy, site, space))
                if match.address in mine.writers:
                    self._writers[site] = mine.writers[match.address]
            how = f"given back to the kernel by {when}" if given_back else f"at {when}"
            for held in mine.listed:
                held.in_register = held.piece.address >= _REGISTERS
                text = place(held.piece.address).text
                held.holder = f"{text}, in {space.program} (process {space.number}), {how}"
            left.extend(Left(index, space.number, held) for held in mine.residue)
        return Haul(found, list(not_read(space, mappings, unread)), left)

    def explain(
        self, left: Mapping[int, Sequence[Found]], residues: Iterable[Left]
    ) -> tuple[dict[int, Followed], dict[Site, tuple[Caller, ...]]]:
        """What following shows of each secret that was marked, and the writer of each copy."""
        marked: dict[int, Marked] = defaultdict(Marked)
        for each in residues:
            marked[each.secret].residue.append(each.held)
        for index, copies in left.items():
            known = [found.site for found in copies if found.site in self._writers]
            marked[index].writers = dict(enumerate(self._writers[site] for site in known))
            marked[index].copies_unmarked = len(copies) - len(known)
        sites = {site for each in residue.chains(self.ledger, marked.values()) for site in each}
        symbols = Symbols(sites, "", self.ledger.files)
        followed = {
            index: residue.followed(self.ledger, account, marked[index], symbols)
            for index, name in enumerate(self._names)
            if (account := self.ledger.account(name))
        }
        writers = {
            found.site: tuple(
                Caller(frame.function, frame.module, frame.linked or frame.address, frame.source)
                for frame in residue.writer(self.ledger, self._writers[found.site], symbols)
            )
            for found in chain.from_iterable(left.values())
            if found.site in self._writers
        }
        return followed, writers


def _number(register: Register) -> int:
    return int.from_bytes(register.value, "little")


def _in_registers(registers: Sequence[Register]) -> Iterator[Piece]:
    """A piece for the bytes of each register that have one mark."""
    start = _REGISTERS
    for register in registers:
        for mark in filter(secrets_of, set(register.marks)):
            first, size = start + register.marks.index(mark), register.marks.count(mark)
            yield Piece(first, size, secrets_of(mark), bool(mark & DIRECT), writer=0)
        start += len(register.value)


def _register_at(registers: Sequence[Register], offset: int) -> Register:
    for register in registers:
        if (offset := offset - len(register.value)) < 0:
            break
    return register

"""Search a stopped process, or a part of it, and say where each copy is."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from coldbench.analysis.findings import Match
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.scan import Searcher
from coldbench.forensics.watch import registers
from coldbench.forensics.watch.memory import PAGE, Mapping, mapping_at
from coldbench.forensics.watch.places import Places
from coldbench.forensics.watch.result import Copy, Place
from coldbench.forensics.watch.tasks import Space, Task

if TYPE_CHECKING:
    from coldbench.following.residue import Held

SAMPLE = 4

# Each thread's registers are searched as if they lay here, above all memory.
_REGISTERS, _PER_THREAD = 1 << 60, 1 << 16


class Site(NamedTuple):
    """An aligned word in the middle of a copy. In a register, `where` is in `registers.image`."""

    program: str
    in_register: bool
    where: int
    value: bytes

    def __repr__(self) -> str:
        return f"Site({self.program}, {self.where:#x})"


class Found(NamedTuple):
    """`secret` is an index into those that were given."""

    secret: int
    copy: Copy
    site: Site
    space: Space


class Left(NamedTuple):
    """A piece of residue, by the index of its secret and the number of its process."""

    secret: int
    process: int
    held: "Held"


class Haul(NamedTuple):
    """The copies, a sentence for each part that could not be searched, and any residue."""

    found: list[Found]
    problems: list[str]
    residue: Sequence[Left] = ()


class Search:
    def __init__(self, searcher: Searcher) -> None:
        self.size = 0
        """The bytes of memory that have been searched."""
        self._searcher = searcher

    def process(self, tasks: Sequence[Task], when: str, *, given_back: bool = False) -> Haul:
        """All of an address space, and the registers of its threads."""
        unread: list[int] = []
        reader = min(tasks, key=lambda task: (task.in_exec, task.running))
        try:
            mappings = self._own(reader.memory.mappings(detailed=True))
            pieces = list(reader.memory.everything(mappings, unread))
        except (ProcessLookupError, PermissionError) as error:
            why = "is closed to this user" if isinstance(error, PermissionError) else "was killed"
            return Haul([], [f"{_name(reader.space)} {why}, and could not be searched"])
        return self._search(reader, tasks, mappings, pieces, unread, when, given_back)

    def thread(self, task: Task) -> Haul:
        """The registers of a thread that is ending."""
        return self._search(task, [task], [], [], [], "the thread's exit", given_back=True)

    def pages(self, task: Task, start: int, end: int, call: str) -> Haul:
        """A range that a system call is about to give back."""
        unread: list[int] = []
        mappings, pieces = task.memory.written(start, end, unread)
        if not pieces:
            return Haul([], [])
        return self._search(task, [], mappings, pieces, unread, call, given_back=True)

    def _own(self, mappings: list[Mapping]) -> list[Mapping]:
        """Those that are the program's."""
        return mappings

    def _search(
        self,
        reader: Task,
        threads: Sequence[Task],
        mappings: list[Mapping],
        pieces: list[Piece],
        unread: list[int],
        when: str,
        given_back: bool,
    ) -> Haul:
        images, pointers = {}, {}
        for task in sorted(threads, key=lambda task: task.number):
            # A thread that has just been killed is searched when it reports its exit.
            with suppress(ProcessLookupError):
                general, xsave = task.state()
                images[task.number] = registers.image(general, xsave)
                pointers[task.number] = general.rsp
        extra = (Piece.of(_REGISTERS + n * _PER_THREAD, data) for n, data in images.items())
        findings = self._searcher.search(chain(pieces, extra))
        self.size += sum(piece.size for piece in pieces)
        space, found = reader.space, []
        places = Places(space, reader.memory, mappings, pointers)
        for secret, finding in enumerate(findings):
            for match in _without_echoes(finding.copies):
                thread, offset = divmod(match.address - _REGISTERS, _PER_THREAD)
                if thread < 0:
                    address, word = match.address, _middle(match.address, match)
                    place = places.of(match.address)
                    site = Site(space.program, False, word, reader.memory.read(word, SAMPLE))
                else:
                    address, word = None, _middle(offset, match)
                    text = f"register {registers.name(offset, match.length)} of thread {thread}"
                    place = Place("register", text, thread)
                    site = Site(space.program, True, word, images[thread][word : word + SAMPLE])
                what = match.form, match.length, address, place
                copy = Copy(*what, when, given_back, *space.identity)
                found.append(Found(secret, copy, site, space))
        return Haul(found, list(not_read(space, mappings, unread)))


def _middle(start: int, match: Match) -> int:
    return (start + match.length // 2) // SAMPLE * SAMPLE


def _without_echoes(copies: Sequence[Match]) -> list[Match]:
    """An image has the vector registers twice. The second counts only if the first shows nothing:
    there, a secret that is spread over neighbouring registers is in one piece."""

    def place(match: Match) -> tuple[int, bool]:
        thread, offset = divmod(match.address - _REGISTERS, _PER_THREAD)
        return thread, thread >= 0 and offset >= registers.XSAVE - SAMPLE

    plain = {thread for thread, is_echo in map(place, copies) if not is_echo}
    return [match for match in copies if not place(match)[1] or place(match)[0] not in plain]


def not_read(space: Space, mappings: list[Mapping], unread: list[int]) -> Iterator[str]:
    if pages := sorted(set(unread)):
        mapping = mapping_at(mappings, pages[0])
        where = mapping.path if mapping and mapping.path else "anonymous memory"
        size = len(pages) * PAGE // 1024
        yield f"{size} KiB of {_name(space)} could not be read, first in {where}"


def _name(space: Space) -> str:
    return f"{space.program} (process {space.number})"

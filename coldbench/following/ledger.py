"""What the emulator is told of one program's or machine's secrets and routines, and their names."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from coldbench.analysis.known.forms import WEIGHT_UNIT, usual_forms
from coldbench.analysis.known.parts import own_parts
from coldbench.analysis.known.secret import LEAK_BITS, MIN_SECRET_SIZE, Secret
from coldbench.emu.follow.follower import Follower
from coldbench.emu.follow.layout import MAX_SECRETS
from coldbench.emu.follow.routines import Action, Code, Routine, Value, code_in
from coldbench.emu.trace.binary import functions
from coldbench.following.routines import Finder, Named, shipped
from coldbench.records.following import Exemption, Followed

_ARRIVING_FORMS = ("bytes", "hex", "base64")
_BASE64_GROUP = 4


class Ledger:
    """The emulator has few marks. Past the last, a secret shares that of one that is `alike`.

    Residue then counts against both.
    """

    def __init__(
        self, follower: Follower, routines: Sequence[Named], alike: Mapping[str, Hashable]
    ) -> None:
        self.follower = follower
        self.files: dict[Path, None] = {}
        """Every file that has been read for routines."""
        self._given = routines
        self._finder = Finder([*routines, *shipped()])
        self._alike = alike
        self._found: set[Named] = set()
        self._by_name: dict[str, int] = {}
        self._by_value: dict[bytes, int] = {}
        self._marks: dict[str, set[int]] = defaultdict(set)

    def know(self, secrets: Iterable[Secret]) -> None:
        """Have these values marked wherever they arrive."""
        for secret in secrets:
            if secret.value not in self._by_value:
                mark = self._by_value[secret.value] = self._mark_for(secret.name)
                for stretch in _telling_stretches(secret):
                    self._know(stretch, mark)
            self._marks[secret.name].add(self._by_value[secret.value])

    def marks(self, name: str) -> frozenset[int]:
        return frozenset(self._marks[name])

    def has_entered(self, name: str) -> bool:
        return bool(self.marks(name) & self.follower.entered())

    def account(self, name: str) -> Followed | None:
        """All but the residue, as it stands now. None if the secret was never marked."""
        if not self.has_entered(name):
            return None
        marks, uses = self.marks(name), self.follower.uses()
        marking = (use.routine for use in uses if use.routine.action == Action.MARK and use.size)
        routines = dict.fromkeys(each.name for each in marking if each.secret in marks)
        return Followed(
            entered=" and ".join(routines) or "its arrival",
            exemptions=self._exemptions(name),
            operations_without_rule=sum(self.follower.unruled().values()),
        )

    def read_file(self, path: Path, own: Sequence[Named] = ()) -> set[tuple[int, str]]:
        """Find the routines in a file, if it is ELF. `own` are meant for this file alone.

        Returns the address and name of each of its functions.
        """
        starts: set[tuple[int, str]] = set()
        for routine in own:
            self._mark_for(routine.secret)  # The first, so that a cipher's key shares no mark.
        finder = Finder([*own, *self._given, *shipped()]) if own else self._finder
        with suppress(OSError, ELFError), path.open("rb") as stream:
            elf = ELFFile(stream)
            if elf["e_machine"] == "EM_X86_64" and elf["e_type"] in ("ET_EXEC", "ET_DYN"):
                self.files[path] = None
                starts = {(each.start, each.name) for each in functions(elf)}
        self._add((name, code_in(path, at), r) for at, name, r in self._among(starts, finder))
        return starts

    def read_table(self, starts: Iterable[tuple[int, str]]) -> None:
        """Find the routines among functions that lie at known addresses, as the kernel's do."""
        self._add((name, at, named) for at, name, named in self._among(starts, self._finder))

    def unfound(self) -> Iterator[str]:
        """The name of each routine that was given and is in no file."""
        return (each.pattern for each in self._given if each not in self._found)

    def _exemptions(self, name: str) -> tuple[Exemption, ...]:
        """The routines whose output has lost this secret's mark."""
        calls: dict[str, int] = defaultdict(int)
        sizes: Counter[str] = Counter()
        for use in self.follower.uses():
            if use.routine.action == Action.CLEAR and use.secrets & self.marks(name):
                calls[use.routine.name] = max(calls[use.routine.name], use.calls)
                sizes[use.routine.name] += use.size
        return tuple(Exemption(each, calls[each], sizes[each]) for each in sorted(calls))

    def _know(self, value: bytes, mark: int) -> None:
        self.follower.know(value, mark)

    def _add(self, found: Iterable[tuple[str, int | Code, Named]]) -> None:
        if routines := [routine for each in found for routine in self._actions(*each)]:
            self.follower.add(*routines)

    def _among(
        self, starts: Iterable[tuple[int, str]], finder: Finder
    ) -> Iterator[tuple[int, str, Named]]:
        done = set()  # One function can have two names.
        for start, name in sorted(each for each in starts if finder.named(each[1])):
            for named in finder.named(name):
                self._found.add(named)
                if (key := (start, named.secret)) not in done:
                    done.add(key)
                    yield start, name, named

    def _actions(self, name: str, where: int | Code, named: Named) -> Iterator[Routine]:
        if not named.secret:
            message = next(((each.pointer, each.size) for each in named.inputs), None)
            for each in named.outputs:
                yield Routine(name, where, Action.CLEAR, each.pointer, each.size, message=message)
            if not named.outputs:  # It only keeps the routines that it calls from clearing.
                yield Routine(name, where, Action.CLEAR, Value(0), Value())
            return
        mark = self._mark_for(named.secret)
        for buffers, on_entry in ((named.inputs, True), (named.outputs, False)):
            for each in buffers:
                yield Routine(name, where, Action.MARK, each.pointer, each.size, mark, on_entry)

    def _mark_for(self, name: str) -> int:
        if name not in self._by_name:
            taken = self._by_name
            alike = (taken[n] for n in taken if self._alike.get(n) == self._alike.get(name))
            shared = max(alike, default=MAX_SECRETS - 1)
            taken[name] = len(taken) if len(taken) < MAX_SECRETS else shared
            self._marks[name].add(taken[name])
        return self._by_name[name]


def _telling_stretches(secret: Secret) -> Iterator[bytes]:
    """The parts of its usual encodings in which any 8 bytes are unlikely to be something else."""
    for part in own_parts(secret):
        for form in usual_forms(part):
            if form.name not in _ARRIVING_FORMS:
                continue
            # A decoder mixes a group's digits. A mark must not reach the length that comes before.
            edge = _BASE64_GROUP * (form.name == "base64")
            least = 0 if part.weak else WEIGHT_UNIT * LEAK_BITS // 4
            telling = [
                (start, sum(form.weights[start : start + MIN_SECRET_SIZE]) >= least)
                for start in range(edge, len(form.data) - edge - MIN_SECRET_SIZE + 1)
            ]
            for tells, run in itertools.groupby(telling, key=lambda each: each[1]):
                if tells and (starts := [start for start, _ in run]):
                    yield form.data[starts[0] : starts[-1] + MIN_SECRET_SIZE]

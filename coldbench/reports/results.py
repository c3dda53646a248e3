"""A result set: the runs, watches, traces and benchmarks in some folders, and what is missing."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ConfigDict, Field

from coldbench.bench.base import Row
from coldbench.config.settings import Value
from coldbench.config.validation import validate
from coldbench.errors import InputError
from coldbench.forensics.trace import Trace
from coldbench.forensics.watch.result import Watch
from coldbench.records.boot import Stored
from coldbench.records.run import EXIT_STATUS, FILE, Run, SecretResult, Status, load_run
from coldbench.records.words import defence_name
from coldbench.reports.blocks import slug
from coldbench.reports.entries import Entry
from coldbench.scenario import Scenario
from coldbench.sweeps import summary

_DEPTH = 3
_MARKERS = (".coldbench", ".matrix")


class _Benchmark(Stored):
    model_config = ConfigDict(allow_inf_nan=False)

    cpu: str
    rows: list[Row]
    missing: dict[str, str] = Field(default_factory=dict)


class _Traced(Stored):
    model_config = ConfigDict(allow_inf_nan=False)

    trace: Trace


class _Watched(Stored):
    watch: Watch


@dataclass(frozen=True)
class Watched:
    """The result of `coldbench watch`, named after its file."""

    name: str
    watch: Watch


@dataclass(frozen=True)
class Measurement(Row):
    """A row of `coldbench bench`, with the host that it was measured on."""

    cpu: str


@dataclass
class Results:
    """`load` makes one."""

    entries: list[Entry] = field(default_factory=list)
    rows: list[Measurement] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    watches: list[Watched] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """What was begun or named, and has no usable result."""
    refused: list[str] = field(default_factory=list)
    """The combinations that a matrix left out, because they make no sense."""

    @property
    def status(self) -> Status | None:
        """The worst of the runs', if there are any."""
        return max((e.status for e in self.entries), key=EXIT_STATUS.__getitem__, default=None)

    def runs(
        self,
        defence: str,
        attack: str,
        state: str | None = None,
        settings: Mapping[str, Value] | None = None,
        machine: str | None = None,
    ) -> list[Run]:
        """The valid runs of a scenario, with `settings` and otherwise the defaults.

        Any decay will do, since claims are judged before it.
        """
        return [
            entry.run
            for entry in self.entries
            if entry.run
            and entry.status != "invalid"
            and (entry.defence, entry.scenario.attack) == (defence, attack)
            and state in (None, entry.scenario.state)
            and machine in (None, entry.scenario.machine)
            and entry.has(settings or {})
        ]

    def anchor_of(self, run: Run) -> str:
        """The place on a page of one of these runs."""
        return next(entry.anchor for entry in self.entries if entry.run is run)

    def trace_of(self, entry: Entry, secret: SecretResult) -> str | None:
        """The place on a page of a trace of that secret, with the same defence and look."""
        wanted = entry.defence, entry.scenario.state, secret.name, secret.look
        for number, trace in enumerate(self.traces):
            s = trace.scenario
            alike = all(entry.scenario.settings.get(k, v) == v for k, v in s.settings.items())
            if alike and (defence_name(s), s.state, trace.secret, trace.look) == wanted:
                return trace_anchor(number)
        return None

    def measured(self, topic: str, name: str = ".*") -> list[Measurement]:
        """A topic's rows whose whole name matches a regular expression; of repeats, the last."""
        rows = (row for row in self.rows if row.topic == topic and re.fullmatch(name, row.name))
        return list({(row.name, row.size, row.cores): row for row in rows}.values())


def trace_anchor(number: int) -> str:
    return f"trace-{number + 1}"


def load(*paths: str | Path) -> Results:
    """Read runs, matrices, and the JSON of `bench`, `trace` and `watch`, from files or folders.

    A part that cannot be read is listed in `missing`. With no part at all, raise InputError.
    """
    reader = _Reader()
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        reader.read(path.parent if path.name in (FILE, summary.JSON_FILE) else path)
    results = reader.results
    if not (results.entries or results.rows or results.traces or results.watches):
        places = ", ".join(map(str, paths))
        raise InputError(
            "\n".join(
                [f"{places}: no run, matrix, benchmark, trace or watch is here", *results.missing]
            )
        )
    results.entries = _told_apart(results.entries)
    return results


def _told_apart(entries: list[Entry]) -> list[Entry]:
    """Name the machine, too, where runs of one defence differ in it; and give each an anchor."""
    values: dict[tuple[str, str], set[str]] = {}
    for entry in entries:
        for key, value in entry.hardware.items():
            values.setdefault((entry.defence, key), set()).add(value)
    named, taken = [], Counter[str]()
    for e in entries:
        e = replace(e, varied=tuple(key for key in e.hardware if len(values[e.defence, key]) > 1))
        taken[name := slug(e.title)] += 1
        named.append(replace(e, anchor=f"run-{name}" + f"_{taken[name]}" * (taken[name] > 1)))
    return named


class _Reader:
    def __init__(self) -> None:
        self.results = Results()
        self._seen: set[Path] = set()
        self._roots: list[Path] = []

    def read(self, path: Path) -> None:
        self._roots.append(path if path.is_dir() else path.parent)
        self._visit([path], _DEPTH)

    def _visit(self, paths: Iterable[Path], depth: int) -> None:
        for path in paths:
            try:
                if path.resolve() in self._seen:
                    continue
                self._seen.add(path.resolve())
                if path.is_dir() and depth >= 0:
                    self._folder(path, depth)
                elif path.is_file() and (path.suffix == ".json" or depth == _DEPTH):
                    self._file(path)
            except InputError as error:
                self._lack(str(error))
            except OSError as error:
                self._lack(f"{path}: {error.strerror}")

    def _lack(self, what: str) -> None:
        """A report may be published, so it names nothing above its own folder."""
        self.results.missing.append(what.replace(f"{self._roots[-1]}/", "", 1))

    def _folder(self, folder: Path, depth: int) -> None:
        inside = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        records = folder / FILE, folder / summary.JSON_FILE
        is_run = records[0].exists()
        if is_run:
            inside = [path for path in inside if not path.is_dir()]
        elif records[1].exists() and self._matrix(records[1]):
            inside = [path for path in inside if path.name not in ("runs", "boots")]
        elif any((folder / name).exists() for name in _MARKERS) and not any(folder.glob("*.json")):
            self._lack(f"{folder.resolve().name}: it was begun, and has no record")
        self._visit((path for path in inside if path not in records), depth - 1)
        if is_run:
            run = load_run(folder)
            self.results.entries.append(self._entry(run.scenario, run, folder))

    def _entry(self, scenario: Scenario, run: Run | None, folder: Path) -> Entry:
        directory = os.path.relpath(folder, self._roots[0])
        return Entry(scenario, run, folder, self._roots[-1], directory)

    def _matrix(self, file: Path) -> bool:
        """Without a summary that can be read, the runs are still found in their folders."""
        try:
            matrix = summary.load_matrix(file)
        except InputError as error:
            self._lack(str(error))
            return False
        self.results.refused += matrix.refused
        for cell in matrix.runs:
            folder = file.parent / "runs" / Path(cell.directory).name
            entry = self._entry(cell.scenario, None, folder)
            self._seen.add(folder.resolve())
            try:
                entry = replace(entry, run=load_run(folder / FILE))
            except InputError as error:
                why = error if (folder / FILE).exists() else "it has no record"
                self._lack(f"{entry.title}, seed {cell.scenario.seed}: {why}")
            self.results.entries.append(entry)
        return True

    def _file(self, file: Path) -> None:
        data = _json(file)
        if "rows" in data:
            bench = validate(_Benchmark, data, str(file))
            self.results.rows += [Measurement(**vars(row), cpu=bench.cpu) for row in bench.rows]
            for peer, reason in bench.missing.items():
                self._lack(f"{file}: {peer} was not measured: {reason}")
        elif "copies" in data:
            self.results.traces.append(validate(_Traced, {"trace": data}, str(file)).trace)
        elif "moments" in data:
            watch = validate(_Watched, {"watch": data}, str(file)).watch
            self.results.watches.append(Watched(file.stem, watch))
        elif "boots" in data:
            run = load_run(file)
            self.results.entries.append(self._entry(run.scenario, run, file))


def _json(file: Path) -> dict[str, object]:
    try:
        data = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not JSON: {error}") from None
    return data if isinstance(data, dict) else {}

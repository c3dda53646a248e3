"""Each run in full, and the versions that they ran with."""

from collections.abc import Iterator
from dataclasses import dataclass

from coldbench.records.run import Run, titled
from coldbench.records.text import HELD, notes
from coldbench.reports import maps
from coldbench.reports.blocks import Block, Code, Mark, Table
from coldbench.reports.entries import Entry
from coldbench.reports.results import Results

MAX_MAPS = 48
"""They take most of a report's time. Any run's own report has its map."""

_PNG = b"\x89PNG\r\n\x1a\n"
_MAX_SCREENSHOT = 64 << 10


@dataclass(frozen=True)
class Details:
    entry: Entry
    tables: list[Table]
    notes: list[str]
    map: Block | None
    screenshot: bytes | None


def details(results: Results) -> Iterator[Details]:
    """Runs that differ only in their seed share one map and one screenshot."""
    mapped = {entry.title for entry in maps.featured(results)}
    pictured: set[str] = set()
    for entry in results.entries:
        chart = screenshot = None
        if entry.title not in mapped and len(mapped) < MAX_MAPS and maps.has_map(entry):
            mapped.add(entry.title)
            chart = maps.memory_map(entry)
        if entry.title not in pictured and len(pictured) < MAX_MAPS:
            pictured.add(entry.title)
            screenshot = _screenshot(entry)
        run = entry.run
        yield Details(
            entry, _tables(run) if run else [], notes(run) if run else [], chart, screenshot
        )


def _tables(run: Run) -> list[Table]:
    secrets = [
        (
            *(title, Mark(s.verdict or HELD[None]), s.expected, s.longest_match),
            *(s.chance_level, s.control, s.control_longest_match, s.rate),
        )
        for title, s in titled(run.secrets).items()
    ]
    checks = [
        (
            *(title, Mark(HELD[c.held]), HELD[c.expected]),
            c.control and f"{c.control}: {HELD[c.control_held]}",
        )
        for title, c in titled(run.checks).items()
    ]
    lengths = ("Match (bytes)", "Chance (bytes)", "Control", "Its match (bytes)", "Instants leaked")
    tables = (
        Table("secrets", "", ("Secret", "Verdict", "Expected", *lengths), secrets),
        Table("checks", "", ("Check", "Result", "Expected", "Control"), checks),
    )
    return [table for table in tables if table.rows]


def _screenshot(entry: Entry) -> bytes | None:
    """A record could name any file, so take only a small PNG from inside the folder."""
    for boot in entry.run.boots if entry.run else ():
        if boot.screenshot and boot.name in ("defended", "undisturbed"):
            try:
                file = (entry.folder / boot.directory / boot.screenshot).resolve()
                inside = file.is_relative_to(entry.root.resolve()) and file.is_file()
                small = inside and file.stat().st_size <= _MAX_SCREENSHOT
                content = file.read_bytes() if small else b""
            except (OSError, ValueError):
                return None
            return content if content.startswith(_PNG) else None
    return None


def listing(results: Results) -> Table:
    """A row for each run, with the commands that repeat it."""
    heads = ("defence", "attack", "state", "with", "seed", "status", "reasons", "run", "replay")
    rows = [
        (
            *(e.defence, e.scenario.attack, e.scenario.state, e.variation, e.scenario.seed),
            *(e.status, "; ".join(e.run.reasons) if e.run else "no record", e.command, e.replay),
        )
        for e in results.entries
    ]
    return Table("runs", "Runs", heads, rows)


def versions(results: Results) -> Table:
    users: dict[tuple[str, str], list[str]] = {}
    for entry in results.entries:
        for pair in entry.run.versions.items() if entry.run else ():
            users.setdefault(pair, []).append(entry.defence)
    everyone = {entry.defence for entry in results.entries if entry.run}
    rows = [
        (part, Code(version), len(names), ", ".join(dict.fromkeys(names)))
        if set(names) != everyone
        else (part, Code(version), len(names), "all")
        for (part, version), names in sorted(users.items())
    ]
    return Table("versions", "", ("Part", "Version or hash", "Runs", "Defences"), rows)


def emulated(results: Results) -> dict[str, list[str]]:
    runs = [entry.run for entry in results.entries if entry.run]
    return {
        "Emulated": list(dict.fromkeys(line for run in runs for line in run.emulated)),
        "Not emulated": list(dict.fromkeys(line for run in runs for line in run.not_emulated)),
    }

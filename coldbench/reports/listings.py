"""Tables over all runs: their commands, their copies, and the versions that they ran with."""

from coldbench.analysis.findings import Match
from coldbench.records.words import headline
from coldbench.reports.blocks import Code, Table
from coldbench.reports.results import Results

_NAMES = ("defence", "attack", "state", "with", "seed")


def runs(results: Results) -> Table:
    """A row for each run, with the commands that repeat it."""
    rows = [
        (
            *(*e.names, e.status, "; ".join(e.run.reasons) if e.run else "no record"),
            *(e.command, e.replay, headline(e.run) if e.run else None),
        )
        for e in results.entries
    ]
    heads = (*_NAMES, "status", "reasons", "run", "replay", "result")
    return Table("runs", "Every run and its commands", heads, rows)


def copies(results: Results) -> Table:
    """A row for each copy of a secret that a machine under test gave away."""
    rows = [
        (*e.names, s.name, s.look, p.image, p.address, p.length, p.form, p.holder, _chain(p))
        for e in results.entries
        for s in (e.run.secrets if e.run else ())
        for p in s.places
    ]
    heads = (*_NAMES, "secret", "look", "image", "address", "size", "form", "holder", "writer")
    return Table("copies", "Every copy of a secret", heads, rows)


def _chain(place: Match) -> str:
    return " < ".join(place.writer)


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

"""Each run in full: its verdicts, where each copy lies, and the machines that it booted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from coldbench.analysis.findings import Match
from coldbench.analysis.known.evidence import MAX_COPIES
from coldbench.records import words
from coldbench.records.answer import Answer, counted, listed
from coldbench.records.following import Followed
from coldbench.records.run import BootRecord, Run, SecretResult, titled
from coldbench.records.words import HELD, RECOVERED
from coldbench.reports import maps
from coldbench.reports.blocks import Cell, Chart, Code, Link, Mark, Table
from coldbench.reports.entries import Entry
from coldbench.reports.grid import Glance
from coldbench.reports.results import Results
from coldbench.sizes import rounded_size

MAX_IN_FULL = 64
"""So many runs get their copies, map and machines, which make most of a page's size."""

COPY_HEADS = ("Address", "Size", "Form", "Holder", "Writer")
_PNG = b"\x89PNG\r\n\x1a\n"
_MAX_SCREENSHOT = 64 << 10
_SCREENSHOTS_IN_ALL = 2 << 20
_MAX_RANGES = 64


@dataclass(frozen=True)
class Evidence:
    """What is left of one secret at one look. `anchor` is its place on the page."""

    anchor: str
    title: str
    wrong: bool
    tables: Sequence[Table]
    remarks: Sequence[str] = ()
    traced: Link | None = None
    command: str | None = None
    """Names the holders and writers that the tables lack."""


@dataclass(frozen=True)
class Machine:
    anchor: str
    title: str
    purpose: str
    showed: str
    screenshot: bytes | None
    when: str


@dataclass(frozen=True)
class Details:
    glance: Glance
    answer: Answer | None = None
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    in_full: bool = False
    evidence: Sequence[Evidence] = ()
    map: Chart | None = None
    ranges: Table | None = None
    machines: Sequence[Machine] = ()


def details(results: Results) -> Iterator[Details]:
    """In a large sweep, the runs that went wrong and the first seed of each are shown in full."""
    firsts = {entry.title: entry.anchor for entry in reversed(results.entries)}
    ranked = sorted(
        results.entries, key=lambda e: (e.status == "expected", firsts[e.title] != e.anchor)
    )
    in_full = {entry.anchor for entry in ranked[:MAX_IN_FULL]}
    room = _SCREENSHOTS_IN_ALL
    defences = list(dict.fromkeys(entry.defence for entry in results.entries))
    for entry in sorted(results.entries, key=lambda e: (defences.index(e.defence), *e.rank)):
        if not (run := entry.run):
            yield Details(Glance(entry))
            continue
        brief = Glance(entry), words.answer(run)
        if entry.anchor not in in_full:
            yield Details(*brief, _verdicts(run, None), words.notes(run))
            continue
        machines = [_machine(entry, boot, room) for boot in run.boots]
        room -= sum(len(each.screenshot or b"") for each in machines)
        panels = maps.panels(run)
        yield Details(
            *brief,
            _verdicts(run, entry),
            words.notes(run),
            in_full=True,
            evidence=[*_evidence(entry, run, results), *_in_control_build(entry, run)],
            map=maps.memory_map(entry) if panels else None,
            ranges=_unencrypted(panels),
            machines=machines,
        )


def _has_evidence(secret: SecretResult) -> bool:
    return bool(secret.places or secret.followed)


def _boot_anchor(entry: Entry | None, run: Run, name: str | None) -> str | None:
    numbers = (number for number, boot in enumerate(run.boots, 1) if boot.name == name)
    return next((f"{entry.anchor}.boot-{number}" for number in numbers), None) if entry else None


def _verdicts(run: Run, linked: Entry | None) -> list[Table]:
    """With `linked`, each verdict leads to its copies and each control to its machine."""
    valid, rated = run.status != "invalid", any(secret.rate for secret in run.secrets)
    secrets: list[Sequence[Cell]] = []
    for number, (title, s) in enumerate(titled(run.secrets).items(), 1):
        shown = s.verdict if valid or words.lost(s) else None
        to = f"{linked.anchor}.secret-{number}" if linked and _has_evidence(s) else None
        verdict = Mark(shown or HELD[None], to, wrong=bool(shown) and s.surprises)
        control = Link(_in_control(s), _boot_anchor(linked, run, s.control))
        rate = None if s.verdict == "suspect" else s.rate  # It counts copies, and not residue.
        secrets.append((title, verdict, s.expected, _seen(s), *[rate] * rated, control, s.basis))
    checks: list[Sequence[Cell]] = []
    for title, c in titled(run.checks).items():
        result = Mark(HELD[c.held], wrong=c.held not in (None, c.expected))
        text = f"{HELD[c.control_held]} {words.where(c.control or '')}"
        link = c.control and Link(text, _boot_anchor(linked, run, c.control))
        checks.append((title, result, HELD[c.expected], link))
    heads = (
        "Secret",
        "Verdict",
        "Expected",
        "Found",
        *["Instants leaked"] * rated,
        "In its control",
    )
    tables = (
        Table("secrets", "", (*heads, "Rests on"), secrets),
        Table("checks", "", ("Check", "Result", "Expected", "In its control"), checks),
    )
    return [table for table in tables if table.rows]


def _seen(secret: SecretResult) -> str | None:
    if secret.longest_match is None:
        return None
    if secret.verdict == "leaked":
        longest = max((place.length for place in secret.places), default=secret.longest_match)
        return f"{_copies(secret.places)} of {'up to ' * (len(secret.places) > 1)}{longest:,} bytes"
    if secret.followed and secret.verdict == "suspect":
        return f"{rounded_size(secret.followed.residue_bits // 8)} of residue"
    return f"{counted(secret.longest_match, 'byte')}; chance gives {secret.chance_level}"


def _copies(places: Sequence[Match]) -> str:
    return counted(len(places), "copy", "copies") + " or more" * (len(places) >= MAX_COPIES)


def _in_control(secret: SecretResult) -> str:
    if secret.control_leaked is None:
        return "no result"
    return f"{'found' if secret.control_leaked else 'not found'} {words.control_of(secret)}"


def copy_row(place: Match) -> tuple[Cell, ...]:
    """Under COPY_HEADS."""
    image = f"{place.image} " if place.image not in (None, "ram") else ""
    errors = f", with {counted(place.bit_errors, 'bit')} wrong" * bool(place.bit_errors)
    address, size = Code(f"{image}{place.address:#x}"), counted(place.length, "byte")
    return address, size, place.form + errors, place.holder, callers(place.writer)


def callers(frames: Sequence[object]) -> str | None:
    """Code and then its callers, a line each."""
    return "\nfrom ".join(map(str, frames[:4])) or None


def residue(followed: Followed, secret: str) -> tuple[list[Table], list[str]]:
    """What following one secret showed, as tables and remarks."""
    pieces = [
        (
            *(None if p.address is None else Code(f"{p.address:#x}"), counted(p.size, "byte")),
            *(p.holder, callers(p.writer), " → ".join(p.path) or None),
        )
        for p in followed.residue
    ]
    exempt = [(Code(each.routine), each.calls, each.size) for each in followed.exemptions]
    left = f"Residue: data that depends on {secret}, in no form that the search knows."
    public = f"Exemptions for {secret}: the finished output of these routines was taken as public."
    tables = (
        Table("residue", "", ("Address", "Size", "Holder", "Writer", "Path"), pieces, left),
        Table("exemptions", "", ("Routine", "Calls", "Bytes"), exempt, public),
    )
    size = followed.residue_bits // 8
    amount = f"{rounded_size(size)} of" if size else "no"
    remarks = [f"{secret} was followed from {followed.entered}, and left {amount} residue."]
    if followed.copies_unmarked:
        remarks.append(
            f"Following missed {followed.copies_unmarked} of the copies that were found."
        )
    if size and (count := followed.operations_without_rule):
        remarks.append(f"{count:,} operations had no rule, and marked all of their outputs.")
    return [table for table in tables if table.rows], remarks


def _evidence(entry: Entry, run: Run, results: Results) -> Iterator[Evidence]:
    for number, (title, secret) in enumerate(titled(run.secrets).items(), 1):
        if not _has_evidence(secret):
            continue
        tables, remarks = residue(secret.followed, secret.name) if secret.followed else ([], [])
        traced = command = None
        if secret.places:
            tables.insert(0, Table("copies", "", COPY_HEADS, list(map(copy_row, secret.places))))
        if secret.places and not any(place.writer for place in secret.places):
            if anchor := results.trace_of(entry, secret):
                traced = Link("A trace names the holder and writer of each copy.", anchor)
            else:
                command = entry.tracing(secret)
        what = _copies(secret.places) if secret.places else "what following showed"
        anchor = f"{entry.anchor}.secret-{number}"
        yield Evidence(
            anchor, f"{title}: {what}", secret.surprises, tables, remarks, traced, command
        )


def _in_control_build(entry: Entry, run: Run) -> Iterator[Evidence]:
    """An audit's finding is often in its control, such as the version before a fix."""
    for number, (title, secret) in enumerate(titled(run.secrets).items(), 1):
        look = words.control_look(run, secret) if words.is_control_build(secret.control) else None
        if (found := look and look.finding(secret.name)) and found.places:
            table = Table("copies", "", COPY_HEADS, list(map(copy_row, found.places)))
            title += f", in the control build: {_copies(found.places)}"
            yield Evidence(f"{entry.anchor}.control-{number}", title, False, [table])


def _unencrypted(panels: Sequence[maps.Panel]) -> Table | None:
    looks: dict[tuple[str, int, int], list[str]] = {}
    for panel in panels:
        for kind, name, start, end in panel.named_ranges():
            if kind == maps.UNENCRYPTED:
                looks.setdefault((name, start, end), []).append(str(panel.look.look))
    several = sum(not panel.is_control for panel in panels) > 1
    rows = [
        (name, Code(f"{start:#x}"), rounded_size(end - start), *[listed(at)] * several)
        for (name, start, end), at in looks.items()
    ]
    more = f"The first {_MAX_RANGES} of {len(rows):,}; the map's CSV has all."
    heads = ("Unencrypted range", "Start", "Size", *["Looks"] * several)
    caption = more if len(rows) > _MAX_RANGES else ""
    return Table("unencrypted", "", heads, rows[:_MAX_RANGES], caption) if rows else None


def _machine(entry: Entry, boot: BootRecord, room: int) -> Machine:
    assert entry.run
    found = listed(each.name for look in boot.looks for each in look.findings if each.leaked)
    showed = [f"It broke: {boot.error}"] if boot.error else []
    if any(look.findings for look in boot.looks):
        showed.append(f"Found: {found or 'no secret'}.")
    checks = dict.fromkeys(pair for look in boot.looks for pair in look.checks.items())
    showed += [f"{HELD[held].capitalize()}: {name}." for name, held in checks]
    when = "when the owner came back" if RECOVERED in boot.checks else "when the attack ended"
    picture = _screenshot(entry, boot) if room > 0 else None
    anchor = _boot_anchor(entry, entry.run, boot.name) or ""
    return Machine(anchor, *words.purpose(boot), " ".join(showed), picture, when)


def _screenshot(entry: Entry, boot: BootRecord) -> bytes | None:
    """A record could name any file, so take only a small PNG from inside the folder."""
    if not boot.screenshot:
        return None
    try:
        file = (entry.folder / boot.directory / boot.screenshot).resolve()
        inside = file.is_relative_to(entry.root.resolve()) and file.is_file()
        content = file.read_bytes() if inside and file.stat().st_size <= _MAX_SCREENSHOT else b""
    except (OSError, ValueError):
        return None
    return content if content.startswith(_PNG) else None

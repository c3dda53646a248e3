"""A matrix's results as JSON, CSV, JUnit XML and Markdown."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from coldbench.config.validation import validate
from coldbench.records.answer import SUMMARY_FILE
from coldbench.records.boot import DecayRecord, Stored
from coldbench.records.folders import write_whole
from coldbench.records.rates import interval
from coldbench.records.run import (
    EXIT_STATUS,
    FORMAT,
    CheckResult,
    Expected,
    Run,
    SecretResult,
    Status,
    read_json,
    titled,
)
from coldbench.records.words import subject
from coldbench.scenario import Scenario
from coldbench.show import printable
from coldbench.sweeps import answer

JSON_FILE, CSV_FILE, JUNIT_FILE = "matrix.json", "matrix.csv", "junit.xml"
RATES_FILE = "rates.csv"

_SCENARIO_COLUMNS = ("defence", "attack", "state", "machine", "memory", "cpus", "seed")
_SYSTEM_COLUMNS = ("system", "firmware")
_CLAIM_COLUMNS = (
    "kind",
    "name",
    "result",
    "expected",
    "longest_match",
    "control_longest_match",
    "recovered_after_decay",
)
_LOOK_COLUMNS = ("look", "instants", "instants_leaked", "exposed_low", "exposed_high")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t")


class Cell(Stored):
    """One run in brief. Its whole record is run.json in `directory`."""

    directory: str
    scenario: Scenario
    status: Status
    reasons: list[str]
    secrets: list[SecretResult]
    checks: list[CheckResult]
    decay: DecayRecord | None = None

    @classmethod
    def of(cls, run: Run, scenario: Scenario, directory: str) -> Self:
        return cls(
            directory=directory,
            scenario=scenario,
            status=run.status,
            reasons=run.reasons,
            secrets=[secret.model_copy(update={"places": []}) for secret in run.secrets],
            checks=run.checks,
            decay=run.boots[0].decay,
        )

    @classmethod
    def unfinished(cls, scenario: Scenario, directory: str) -> Self:
        return cls(
            directory=directory,
            scenario=scenario,
            status="invalid",
            reasons=["the matrix was stopped before this run ended"],
            secrets=[],
            checks=[],
        )


class Rate(Stored):
    """How often one secret leaked, in the runs that differ only in their seed."""

    run: str
    secret: str
    expected: Expected
    seeds: int
    seeds_leaked: int
    rate: float
    interval: tuple[float, float]
    """Of the rate, with 95% confidence."""
    instants: int
    instants_leaked: int


class Matrix(Stored):
    format: int = FORMAT
    status: Status
    """The worst of its runs'."""
    runs: list[Cell]
    refused: list[str]
    rates: Sequence[Rate] = ()

    @classmethod
    def of(cls, runs: list[Cell], refused: list[str]) -> Self:
        worst = max((run.status for run in runs), key=EXIT_STATUS.__getitem__)
        return cls(status=worst, runs=runs, refused=refused, rates=across_seeds(runs))

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.status]

    def variations(self) -> list[str]:
        return _variations([run.scenario for run in self.runs])

    def named(self) -> list[answer.Named]:
        """Each run with its title."""
        return [
            (", ".join(filter(None, [subject(run.scenario), variation])), run)
            for run, variation in zip(self.runs, self.variations(), strict=True)
        ]


def _variations(scenarios: Sequence[Scenario], ignored: Collection[str] = ()) -> list[str]:
    """For each, what tells it from the first of its defence, attack and state, or from the rest."""
    groups = [(each.defence, each.attack, each.state) for each in scenarios]
    values = [
        each.model_dump(exclude={"settings", "public", "derived", *ignored}) | each.settings
        for each in scenarios
    ]
    first = dict(zip(reversed(groups), reversed(values), strict=True))
    varied = {
        (group, key)
        for group, each in zip(groups, values, strict=True)
        for key in each | first[group]
        if each.get(key) != first[group].get(key)
    }
    return [
        " ".join(f"{key}={value}" for key, value in each.items() if (group, key) in varied)
        for group, each in zip(groups, values, strict=True)
    ]


def across_seeds(runs: Sequence[Cell | Run]) -> list[Rate]:
    """A rate for each secret of the valid runs that differ only in their seed."""
    found: dict[tuple[str, str], list[SecretResult]] = {}
    for run, variation in zip(runs, _variations([r.scenario for r in runs], ["seed"]), strict=True):
        s = run.scenario
        name = f"{s.defence} {s.attack} {s.state} {variation}".strip()
        for title, secret in titled(run.secrets).items() if run.status != "invalid" else ():
            found.setdefault((name, title), []).append(secret)
    return [
        Rate(
            run=name,
            secret=title,
            expected=secrets[0].expected,
            seeds=len(secrets),
            seeds_leaked=(leaked := sum(secret.verdict == "leaked" for secret in secrets)),
            rate=round(leaked / len(secrets), 6),
            interval=interval(leaked, len(secrets)),
            instants=sum(secret.instants or 1 for secret in secrets),
            instants_leaked=sum(s.instants_leaked or s.verdict == "leaked" for s in secrets),
        )
        for (name, title), secrets in found.items()
    ]


def load_matrix(file: Path) -> Matrix:
    return validate(Matrix, read_json(file, "a matrix's summary"), str(file))


def write_summary(matrix: Matrix, directory: Path) -> None:
    write_whole(directory / JSON_FILE, matrix.model_dump_json(indent=1) + "\n")
    write_whole(directory / CSV_FILE, _csv(matrix))
    write_whole(directory / RATES_FILE, _rates_csv(matrix))
    write_whole(directory / JUNIT_FILE, _junit(matrix))
    write_whole(directory / SUMMARY_FILE, answer.markdown(matrix.named()))


def _csv(matrix: Matrix) -> str:
    """A row for each secret and check of each run."""
    keys = list(dict.fromkeys(key for run in matrix.runs for key in run.scenario.settings))
    heads = [*_SCENARIO_COLUMNS, *(f"set:{key}" for key in keys), "status", *_CLAIM_COLUMNS]
    text = io.StringIO()
    later = [*_LOOK_COLUMNS, "basis", *_SYSTEM_COLUMNS]
    writer = csv.DictWriter(text, [*heads, "reasons", "directory", *later])
    writer.writeheader()
    for run in matrix.runs:
        shared = run.scenario.model_dump(include={*_SCENARIO_COLUMNS, *_SYSTEM_COLUMNS})
        shared |= {f"set:{key}": value for key, value in run.scenario.settings.items()}
        shared |= {"status": run.status, "reasons": "; ".join(run.reasons)}
        for claim in list(_claims(run)) or [{}]:
            row = shared | claim | {"directory": run.directory}
            writer.writerow({key: inert(value) for key, value in row.items()})
    return text.getvalue()


def _rates_csv(matrix: Matrix) -> str:
    text = io.StringIO()
    heads = [name for name in Rate.model_fields if name != "interval"]
    writer = csv.writer(text)
    writer.writerow([*heads, "rate_low", "rate_high"])
    writer.writerows([*(inert(getattr(r, h)) for h in heads), *r.interval] for r in matrix.rates)
    return text.getvalue()


def _claims(run: Cell) -> Iterator[dict[str, object]]:
    for s in run.secrets:
        row = s.model_dump(include={*_CLAIM_COLUMNS, *_LOOK_COLUMNS, "basis"})
        if run.decay and s.look == run.secrets[-1].look:
            row["recovered_after_decay"] = s.name in run.decay.recovered
        row |= dict(zip(("exposed_low", "exposed_high"), s.interval or (), strict=False))
        yield row | {"kind": "secret", "result": s.verdict}
    for c in run.checks:
        yield c.model_dump(include={"name", "expected", "look"}) | {
            "kind": "check",
            "result": c.held,
        }


def inert(cell: object) -> object:
    """Keep a spreadsheet from taking text for a formula."""
    if not isinstance(cell, str):
        return cell
    return ("'" if cell.lstrip(" \n").startswith(_FORMULA_STARTS) else "") + printable(cell)


def _junit(matrix: Matrix) -> str:
    """A test case for each run: a failure if a claim did not hold, an error if it is invalid."""
    statuses = [run.status for run in matrix.runs]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="coldbench",
        tests=str(len(statuses)),
        failures=str(statuses.count("unexpected")),
        errors=str(statuses.count("invalid")),
    )
    for run, variation in zip(matrix.runs, matrix.variations(), strict=True):
        s = run.scenario
        name = printable(f"{s.attack} {s.state} {variation}".strip())
        case = ElementTree.SubElement(suite, "testcase", classname=printable(s.defence), name=name)
        if run.status != "expected":
            tag = "failure" if run.status == "unexpected" else "error"
            fault = ElementTree.SubElement(case, tag, message=printable("; ".join(run.reasons)))
            fault.text = printable("\n".join([*run.reasons, f"see {run.directory}"]))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"

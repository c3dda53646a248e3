"""A matrix's results as JSON, CSV and JUnit XML."""

import csv
import io
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from coldbench.records.boot import DecayRecord, Stored
from coldbench.records.folders import write_whole
from coldbench.records.run import EXIT_STATUS, FORMAT, CheckResult, Run, SecretResult, Status
from coldbench.scenario import Scenario
from coldbench.show import printable

JSON_FILE, CSV_FILE, JUNIT_FILE = "matrix.json", "matrix.csv", "junit.xml"

_SCENARIO_COLUMNS = ("defence", "attack", "state", "machine", "memory", "cpus", "seed")
_CLAIM_COLUMNS = ("kind", "name", "result", "expected", "longest_match", "control_longest_match")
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


class Matrix(Stored):
    format: int = FORMAT
    status: Status
    """The worst of its runs'."""
    runs: list[Cell]
    refused: list[str]

    @classmethod
    def of(cls, runs: list[Cell], refused: list[str]) -> Self:
        worst = max((run.status for run in runs), key=EXIT_STATUS.__getitem__)
        return cls(status=worst, runs=runs, refused=refused)

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.status]

    def variations(self) -> list[str]:
        """For each run, what tells it from the others of its defence, attack and state."""
        values = [run.scenario.model_dump(exclude={"settings"}) for run in self.runs]
        values = [v | run.scenario.settings for v, run in zip(values, self.runs, strict=True)]
        groups = [
            (run.scenario.defence, run.scenario.attack, run.scenario.state) for run in self.runs
        ]
        first = dict(zip(reversed(groups), reversed(values), strict=True))
        varied = {
            key
            for group, each in zip(groups, values, strict=True)
            for key in each | first[group]
            if each.get(key) != first[group].get(key)
        }
        return [" ".join(f"{key}={v[key]}" for key in v if key in varied) for v in values]


def write_summary(matrix: Matrix, directory: Path) -> None:
    write_whole(directory / JSON_FILE, matrix.model_dump_json(indent=1) + "\n")
    write_whole(directory / CSV_FILE, _csv(matrix))
    write_whole(directory / JUNIT_FILE, _junit(matrix))


def _csv(matrix: Matrix) -> str:
    """A row for each secret and check of each run."""
    keys = list(dict.fromkeys(key for run in matrix.runs for key in run.scenario.settings))
    heads = [*_SCENARIO_COLUMNS, *(f"set:{key}" for key in keys), "status", *_CLAIM_COLUMNS]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*heads, "recovered_after_decay", "reasons", "directory", "look"])
    for run in matrix.runs:
        start = [getattr(run.scenario, column) for column in _SCENARIO_COLUMNS]
        start += [*map(run.scenario.settings.get, keys), run.status]
        for *claim, look in _claims(run) or [[None] * (len(_CLAIM_COLUMNS) + 2)]:
            row = [*start, *claim, "; ".join(run.reasons), run.directory, look]
            writer.writerow(map(inert, row))
    return text.getvalue()


def _claims(run: Cell) -> list[list[object]]:
    rows: list[list[object]] = []
    for s in run.secrets:
        after = (
            s.name in run.decay.recovered if run.decay and s.look == run.secrets[-1].look else None
        )
        lengths = s.longest_match, s.control_longest_match
        rows.append(["secret", s.name, s.verdict, s.expected, *lengths, after, s.look])
    return rows + [
        ["check", c.name, c.held, c.expected, None, None, None, c.look] for c in run.checks
    ]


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

"""`coldbench papers`: run all that the papers' claims need, and write the report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from coldbench import bench, progress
from coldbench.config.validation import unknown
from coldbench.errors import ColdbenchError, InputError
from coldbench.host import cores
from coldbench.records.folders import below, new_directory
from coldbench.records.run import FILE
from coldbench.reports import sections
from coldbench.reports.claims import Paper
from coldbench.reports.report import Report, report
from coldbench.reports.results import Results, load
from coldbench.runner import pool
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.sweeps.matrix import own_directory, run_plans
from coldbench.sweeps.sweep import Expansion

RUNS = "papers"
"""The folder of its matrix, inside the results' folder."""


@dataclass(frozen=True)
class Needs:
    scenarios: list[Scenario]
    topics: list[str]
    """Of `coldbench bench`."""


@dataclass(frozen=True)
class Papers:
    needs: Needs
    """What the folder lacked at the start."""
    tallies: dict[str, dict[str, int]]
    """For each paper, how many of its claims have each standing."""
    failures: list[str]
    """The benchmarks that could not be measured, and why."""
    report: Report | None
    """None after a dry run."""


def papers(
    defences: Sequence[str] = (),
    *,
    jobs: int | None = None,
    out: str | Path | None = None,
    dry_run: bool = False,
) -> Papers:
    """Try the claims of these defences' papers, or of all. What `out` holds is not repeated."""
    known = sections.papers()
    if strays := [name for name in defences if name not in known]:
        raise InputError(unknown("defence with a paper", strays[0], known))
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if out and (Path(out).is_file() or (Path(out) / FILE).exists()):
        raise InputError(f"{out} is a file or one run; name a new folder, or a matrix's")
    chosen = [paper for name, paper in known.items() if name in (defences or known)]
    stored = _stored(out)
    lacking = needs(chosen, stored)
    if dry_run:
        return Papers(lacking, _tallies(chosen, stored), [], None)

    directory = Path(out) if out and Path(out).is_dir() else new_directory(out, "papers")
    progress.stage(f"recording in {directory}; to resume, add --out {directory}")
    ours = below(directory, RUNS)
    # Its own earlier runs stay in its matrix, which knows not to repeat them.
    others = replace(stored, entries=[e for e in stored.entries if ours not in e.folder.parents])
    earlier = [e.scenario for e in stored.entries if ours in e.folder.parents]
    wanted = [*earlier, *needs(chosen, others).scenarios]
    plans = {plan.scenario.model_dump_json(): plan for plan in map(resolve, wanted)}
    if plans:
        with own_directory(ours, resume=True) as folder:
            hosts = [pool.this_host(jobs or cores())]
            run_plans(Expansion(list(plans.values()), []), hosts, folder.resolve())
    failures = _measure(lacking.topics, directory)
    return Papers(lacking, _tallies(chosen, load(directory)), failures, report(directory))


def needs(chosen: Sequence[Paper], results: Results) -> Needs:
    """The runs and benchmarks without which some claim of these papers is `not run`."""
    wanted = [claim.judge(results).needs for paper in chosen for claim in paper.claims]
    scenarios = (resolve(each).scenario for each in wanted if isinstance(each, Scenario))
    topics = dict.fromkeys(each for each in wanted if isinstance(each, str))
    return Needs(list({s.model_dump_json(): s for s in scenarios}.values()), list(topics))


def _stored(folder: str | Path | None) -> Results:
    with suppress(InputError):  # It is new, or holds nothing yet.
        return load(folder) if folder else Results()
    return Results()


def _tallies(chosen: Sequence[Paper], results: Results) -> dict[str, dict[str, int]]:
    return {paper.name: paper.table(results).tally for paper in chosen}


def _measure(topics: Sequence[str], directory: Path) -> list[str]:
    """One at a time, with no guest beside them. One that fails does not cost the others."""
    failures = []
    with progress.counting("benchmarks", len(topics)) as advance:
        for topic in topics:
            try:
                bench.run(topic).save(below(directory, f"bench-{topic}.json"))
            except ColdbenchError as error:
                failures.append(f"bench {topic}: {error}")
            advance()
    return failures

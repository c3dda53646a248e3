"""A matrix: many runs that share their controls, and that resume where they stopped."""

import fcntl
import shutil
import uuid
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from coldbench import progress
from coldbench.config import tomlfile
from coldbench.emu.cache import digest
from coldbench.errors import InputError
from coldbench.records.boot import BootResult
from coldbench.records.folders import below, new_directory, write_whole
from coldbench.records.run import Run, load_run
from coldbench.runner import inputs, pool
from coldbench.runner.plan import Boot, Plan, resolve
from coldbench.runner.run import conclude
from coldbench.runner.versions import harness_versions, input_versions
from coldbench.runner.worker import Job
from coldbench.scenario import Scenario
from coldbench.show import printable
from coldbench.sweeps.summary import Cell, Matrix, write_summary
from coldbench.sweeps.sweep import Expansion, Sweep, everything, expand

_LOCK = ".matrix"
_COPIES = ".inputs"
_RESULT = "result.json"
_SALT = uuid.uuid4().hex


@dataclass(frozen=True)
class _Planned:
    """One run of a matrix."""

    given: Scenario
    """As the sweep names it."""
    plan: Plan
    """With the copies of its defence files, which lie in `copies`."""
    copies: Path


def matrix(
    file: str | Path | None = None,
    *,
    seeds: Sequence[int] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
) -> Matrix:
    """Run a sweep file, or with none every defence, attack and state that makes sense.

    `seeds` replace the sweep's own.
    Given the `out` of an earlier matrix, only what is missing or invalid there is run.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    expansion = _read(Path(file), seeds) if file else everything(seeds)
    if scheduler and any(plan.scenario.supplied for plan in expansion.plans):
        raise InputError("a secret that you supplied is never sent to another computer")
    if scheduler and any(plan.scenario.image for plan in expansion.plans):
        raise InputError("an image of yours is never sent to another computer")
    with ExitStack() as stack:
        if scheduler:
            from coldbench.runner.cluster import cluster_hosts

            hosts = stack.enter_context(cluster_hosts(scheduler, jobs))
        else:
            hosts = [pool.this_host(jobs)]
        directory = stack.enter_context(own_directory(out, resume=True))
        progress.stage(f"recording in {directory}; to resume, add --out {directory}")
        return run_plans(expansion, hosts, directory.resolve())


def run_plans(expansion: Expansion, hosts: Sequence[pool.Host], directory: Path) -> Matrix:
    """Run what `directory` lacks. The summary is written however this ends."""
    with _copies(expansion.plans, directory) as planned:
        cells = {
            f"runs/{_name(each.plan.scenario, each.given.model_dump_json())}": each
            for each in planned
        }
        return _run_planned(cells, expansion.refused, hosts, directory)


@contextmanager
def _copies(plans: Sequence[Plan], directory: Path) -> Iterator[list[_Planned]]:
    """Copy each defence's files, before anything runs, to a folder that its name fixes."""
    top = _emptied(directory, _COPIES)
    made: dict[str, str] = {}
    planned = []
    try:
        for given in (plan.scenario for plan in plans):
            folder = top / digest([given.defence])[:12]
            if given.defence not in made:
                made[given.defence] = inputs.copied(given, folder).defence
            plan = resolve(given.model_copy(update={"defence": made[given.defence]}))
            planned.append(_Planned(given, plan, folder))
        yield planned
    finally:
        shutil.rmtree(top, ignore_errors=True)


def _run_planned(
    cells: Mapping[str, _Planned], refused: list[str], hosts: Sequence[pool.Host], directory: Path
) -> Matrix:
    done = {name: _finished(directory, name, cell.given) for name, cell in cells.items()}
    todo = {name: cell for name, cell in cells.items() if not done[name]}
    for reason in refused:
        progress.stage(printable(f"left out: {reason}"))
    progress.stage(f"{len(cells)} runs, of which {len(cells) - len(todo)} are already done")

    def summarise() -> Matrix:
        runs = [done[name] or Cell.unfinished(cell.given, name) for name, cell in cells.items()]
        summary = Matrix.of(runs, refused)
        write_summary(summary, directory)
        return summary

    summarise()  # So that even a matrix that is killed says which runs it lacks.
    try:
        for name, result in _run_cells(todo, hosts, directory):
            done[name] = Cell.of(result, cells[name].given, name)
            count = sum(map(bool, done.values()))
            progress.stage(f"run {count} of {len(cells)} is {result.status}: {name}")
    finally:
        summary = summarise()
    return summary


def _run_cells(
    cells: dict[str, _Planned], hosts: Sequence[pool.Host], directory: Path
) -> Iterator[tuple[str, Run]]:
    """Run each distinct boot once, and judge each cell as soon as it has all of its own."""
    needs = {name: set(cell.plan.boots()) for name, cell in cells.items()}
    users: dict[Boot, list[str]] = {}
    for name, cell in cells.items():
        for boot in cell.plan.boots():
            users.setdefault(boot, []).append(name)
    folders = {boot: below(directory, f"boots/{_boot_name(boot, directory)}") for boot in users}
    for name in cells:
        _emptied(directory, name)

    # Results are large, so each is held only until its last user has been judged.
    held: dict[Boot, tuple[Path, BootResult]] = {}
    with closing(_boot_results(folders, hosts)) as results:
        for boot, shown in results:
            held[boot] = folders[boot], shown
            for name in [name for name in users[boot] if needs[name] <= held.keys()]:
                result = conclude(cells[name].plan, held, directory / name, cells[name].copies)
                # With no broken boot to blame, a second try must reuse none of them.
                doubtful = result.status == "invalid" and not any(b.error for b in result.boots)
                for needed in needs[name]:
                    users[needed].remove(name)
                    if doubtful:
                        (folders[needed] / _RESULT).unlink(missing_ok=True)
                    if not users[needed]:
                        del held[needed]
                yield name, result


def _boot_results(
    folders: dict[Boot, Path], hosts: Sequence[pool.Host]
) -> Generator[tuple[Boot, BootResult], None, None]:
    jobs: dict[str, Job] = {}
    for boot, folder in folders.items():
        if stored := _stored_result(folder):
            yield boot, stored
        else:
            _remove(folder)  # An old TPM's state must not be reused.
            jobs[folder.name] = Job.of(boot, folder)
    with closing(pool.run_jobs(jobs, hosts)) as results:
        for job, shown in results:
            if not shown.error:
                try:
                    write_whole(job.directory / _RESULT, shown.model_dump_json())
                except OSError as error:
                    shown = BootResult(error=f"the result could not be written: {error}")
            yield job.boot, shown


def _stored_result(folder: Path) -> BootResult | None:
    try:
        return BootResult.model_validate_json((folder / _RESULT).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _read(file: Path, seeds: Sequence[int]) -> Expansion:
    sweep = tomlfile.load(file, Sweep).with_seeds(seeds)
    try:
        return expand(sweep)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


@contextmanager
def own_directory(out: str | Path | None, *, resume: bool) -> Iterator[Path]:
    """A new folder, or with `resume` that of an earlier matrix which is no longer running."""
    resumed = resume and out is not None and (Path(out) / _LOCK).is_file()
    directory = Path(out) if out and resumed else new_directory(out, "matrix")
    with below(directory, _LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another matrix is running in {directory}") from None
        yield directory


def _emptied(directory: Path, name: str) -> Path:
    """A place inside the matrix's folder, with nothing left there of an earlier try."""
    _remove(place := below(directory, name))
    return place


def _remove(folder: Path) -> None:
    """What stayed behind, such as a link in a read-only folder, would be written through."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise InputError(f"cannot remove {folder}, which an earlier try left; remove it by hand")


def _boot_name(boot: Boot, directory: Path) -> str:
    """The same wherever the matrix's folder lies."""
    portable = boot.model_copy(update={"scenario": inputs.recorded(boot.scenario, directory)})
    return _name(boot.scenario, portable.key)


def _name(scenario: Scenario, identity: str) -> str:
    """A change to our code or to the user's changes the name, so nothing stale is kept."""
    versions = harness_versions() | input_versions(scenario)
    if (
        scenario.supplied
    ):  # Even a hash could give a password away, so this one lasts for a process.
        versions["supplied"] = digest([_SALT, repr(scenario.supplied)])
    return f"{inputs.label(scenario)}-{digest([identity, repr(versions)])[:12]}"


def _finished(directory: Path, name: str, scenario: Scenario) -> Cell | None:
    try:
        result = load_run(directory / name)
    except InputError:  # Missing, or cut short by a crash of the host.
        return None
    return None if result.status == "invalid" else Cell.of(result, scenario, name)

"""`coldbench replay`, of one run or of a whole matrix."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from coldbench import progress
from coldbench.errors import InputError
from coldbench.records.folders import lies_in
from coldbench.records.run import FILE, folder_of, load_run
from coldbench.runner import inputs, pool, supplied
from coldbench.runner.plan import resolve
from coldbench.runner.replay import Difference, Replay, compare, repeated, replay_run, versions_of
from coldbench.scenario import Image
from coldbench.sweeps.matrix import own_directory, run_plans
from coldbench.sweeps.summary import JSON_FILE, Matrix, load_matrix, write_summary
from coldbench.sweeps.sweep import Expansion


class MatrixReplay(Matrix):
    """The new matrix. A run whose verdict is not the recorded one is `unexpected`."""

    replay_of: str
    same_verdicts: bool
    verdicts_differ: list[Difference]
    """Each is named after its new run's folder, and then the secret or check."""
    versions_differ: list[Difference]


def replay(
    directory: str | Path,
    *,
    out: str | Path | None = None,
    keep_images: bool = False,
    secret_files: Mapping[str, Path] | None = None,
    images: Sequence[str | Path] = (),
) -> Replay | MatrixReplay:
    """Run again what is recorded in `directory`, which is only read, and compare.

    `secret_files` gives again, by name, each secret that the user of that run supplied.
    `images` gives again the disk images that it booted, which are told apart by their hashes.
    """
    given = inputs.Given(supplied.read(secret_files or {}), list(map(Image.of, images)))
    path = Path(directory)
    if path.name != JSON_FILE and not (path / JSON_FILE).exists():
        return replay_run(directory, given, out, keep_images)
    if keep_images:
        raise InputError("a matrix keeps no images; replay one of its runs")
    top = folder_of(path)
    folders = [top / cell.directory for cell in load_matrix(top / JSON_FILE).runs]
    if strays := [folder for folder in folders if not lies_in(top, folder / FILE)]:
        raise InputError(f"{strays[0]} leads outside {top}; a replay reads only its own folder")
    recorded = {folder: load_run(folder) for folder in folders if (folder / FILE).exists()}
    if not recorded:
        raise InputError(f"{top}: no run of this matrix has a record")
    plans = [resolve(repeated(old, folder, given)) for folder, old in recorded.items()]
    olds = {p.scenario.model_dump_json(): o for p, o in zip(plans, recorded.values(), strict=True)}
    with own_directory(out, resume=False) as target, versions_of(recorded.values()):
        progress.stage(f"recording in {target}")
        new = run_plans(Expansion(plans, []), [pool.this_host()], target.resolve())
        cells, verdicts = [], []
        versions: dict[Difference, None] = {}
        for cell in new.runs:
            old = olds[cell.scenario.model_dump_json()]
            again = compare(old, load_run(target / cell.directory), str(directory))
            cells.append(cell.model_copy(update={"status": again.status, "reasons": again.reasons}))
            verdicts += [
                each.model_copy(update={"name": f"{cell.directory}: {each.name}"})
                for each in again.verdicts_differ
            ]
            versions |= dict.fromkeys(again.versions_differ)
        result = MatrixReplay(
            **dict(Matrix.of(cells, [])),
            replay_of=str(directory),
            same_verdicts=not verdicts,
            verdicts_differ=verdicts,
            versions_differ=list(versions),
        )
        write_summary(result, target)
    return result

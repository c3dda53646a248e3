"""A run: the defended machine and its controls side by side, judged and recorded."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from coldbench import progress
from coldbench.config.settings import Value
from coldbench.errors import InputError
from coldbench.host import cores
from coldbench.records.answer import SUMMARY_FILE
from coldbench.records.boot import BootResult
from coldbench.records.folders import new_directory, write_whole
from coldbench.records.rates import joined
from coldbench.records.run import FILE, BootRecord, Run
from coldbench.records.text import markdown
from coldbench.runner import inputs, pool
from coldbench.runner.plan import MUTANT, Boot, Plan, resolve
from coldbench.runner.verdict import judge
from coldbench.runner.versions import harness_versions, input_versions
from coldbench.runner.worker import Job
from coldbench.scenario import Image, Scenario
from coldbench.show import printable

NOT_EMULATED = [
    "CPU caches and store buffers: every write is in RAM at once.",
    "Real DRAM and real hardware of any kind; times are an emulator's.",
]


def run(
    defence: str | Path,
    attack: str,
    *,
    state: str | None = None,
    machine: str | None = None,
    system: str | None = None,
    firmware: str | None = None,
    image: str | Path | None = None,
    memory: str | int | None = None,
    cpus: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Value] | None = None,
    follow: bool = False,
    public: str | Sequence[str] = (),
    derived: str | Sequence[str] = (),
    out: str | Path | None = None,
    keep_images: bool = False,
) -> Run:
    """Attack a defence beside its controls, and record the run in `out` or under ./runs/.

    Bad input raises InputError. A run that breaks is returned, with the status `invalid`.
    """
    scenario = Scenario.given(
        defence=str(defence),
        attack=attack,
        state=state,
        machine=machine,
        system=system,
        firmware=firmware,
        image=None if image is None else Image.of(image),
        memory=memory,
        cpus=cpus,
        seed=seed,
        settings=settings,
        follow=follow,
        public=public,
        derived=derived,
    )
    return run_scenario(scenario, out=out, keep_images=keep_images)


def run_scenario(
    scenario: Scenario, *, out: str | Path | None = None, keep_images: bool = False
) -> Run:
    """As `run`, for a scenario that is already made."""
    given = resolve(scenario).scenario
    if keep_images and given.supplied:
        raise InputError(
            "the images would hold the secret that you supplied; draw one to keep them"
        )
    directory = new_directory(out, inputs.label(given))
    progress.stage(f"recording in {directory}")
    plan = resolve(inputs.copied(given, directory))
    jobs = {
        name: Job.of(boot, (directory / name).resolve(), keep_images=keep_images)
        for boot, name in plan.boots().items()
    }
    # A boot spends part of its time waiting, and an odd one out would leave cores idle.
    with closing(pool.run_jobs(jobs, [pool.this_host(2 * cores())])) as finished:
        results = {job.boot: (job.directory, result) for job, result in finished}
    record = conclude(plan, results, directory, directory)
    if mistakes := [boot.error for boot in record.boots if boot.bad_input]:
        raise InputError(printable(mistakes[0]))
    return record


def conclude(
    plan: Plan, results: Mapping[Boot, tuple[Path, BootResult]], directory: Path, copies: Path
) -> Run:
    """Judge a plan's boots, and write the record into `directory`.

    `copies` is the folder into which the plan's defence files were copied.
    """
    boots = {
        boot: BootRecord(
            name=name,
            directory=os.path.relpath(results[boot][0], directory.resolve()),
            **dict(results[boot][1]),
        ).model_copy(update={"flaw": _flaw(plan, boot)})
        for boot, name in plan.boots().items()
    }
    judgement = judge(plan, boots)
    defended = [boots[boot] for boot in dict.fromkeys(t.subject.boot for t in plan.trials)]
    controls = [boots[b] for b in dict.fromkeys(t.control.boot for t in plan.trials if t.control)]
    looks = [look for boot in defended for look in boot.looks]
    images = [image for look in looks for image in look.images]
    notes = list(dict.fromkeys(note for look in looks for note in look.notes))
    for obstacle in set(filter(None, map(plan.attack.obstacle, plan.looks.values()))):
        notes.append(f"The protection is {obstacle}'s, not the defence's; the control has it off.")
    versions = harness_versions() | input_versions(plan.scenario)
    emulated = [*defended[0].emulated, *plan.new_stack().emulated(), *plan.attack.emulated()]
    spans = joined(boot.ran for boot in boots.values() if boot.ran)
    started = datetime.fromtimestamp(spans[0][0], UTC) if spans else datetime.now(UTC)
    result = Run(
        status=judgement.status,
        reasons=judgement.flaws + judgement.surprises,
        scenario=inputs.recorded(plan.scenario, copies),
        defence_summary=" ".join(part.summary for part in plan.new_stack().parts.values()),
        attack_summary=plan.attack.summary,
        reach=plan.attack.reach,
        secrets=judgement.secrets,
        checks=judgement.checks,
        bytes_scanned=sum(image.bytes_scanned for image in images),
        bytes_blocked=sum(end - start for image in images for start, end in image.blocked),
        images=_kept(defended),
        control_images=_kept(controls),
        notes=notes,
        versions=versions | defended[0].versions,
        emulated=list(dict.fromkeys(emulated)),
        not_emulated=NOT_EMULATED,
        started=started.isoformat(timespec="seconds"),
        seconds=round(sum(end - start for start, end in spans), 1),
        boots=list(boots.values()),
    )
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if copies != directory:
            inputs.copied(plan.scenario, directory)
        write_whole(directory / SUMMARY_FILE, markdown(result))
        write_whole(directory / FILE, result.model_dump_json(indent=1) + "\n")
    except OSError as error:
        reasons = [*result.reasons, f"the record could not be written: {error}"]
        return result.model_copy(update={"status": "invalid", "reasons": reasons})
    return result


def _flaw(plan: Plan, boot: Boot) -> str | None:
    if MUTANT not in boot.scenario.settings:
        return None
    mutant = str(boot.scenario.settings[MUTANT])
    parts = plan.new_stack().parts.values()
    return next((part.flaw(mutant) for part in parts if mutant in part.mutants), None)


def _kept(boots: Iterable[BootRecord]) -> list[str]:
    """The images of each boot, its last look's first."""
    images = ((b, image) for b in boots for look in b.looks[::-1] for image in look.images)
    return [f"{boot.directory}/{image.file}" for boot, image in images if image.file]

"""A replay: the same scenario run again, and what differs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path

from coldbench.emu.guest.kernel import stock_kernel
from coldbench.emu.tested import preferring
from coldbench.errors import InputError
from coldbench.records.boot import Stored
from coldbench.records.run import Run, Status, folder_of, load_run, titled
from coldbench.runner import inputs
from coldbench.runner.run import run_scenario
from coldbench.runner.versions import PLUG_IN
from coldbench.scenario import Scenario


class Difference(Stored):
    name: str
    recorded: str | bool | None
    now: str | bool | None


class Replay(Run):
    """The new run. Its status is `unexpected` too if a verdict is not the recorded one."""

    replay_of: str
    same_verdicts: bool
    verdicts_differ: list[Difference]
    versions_differ: list[Difference]


def replay_run(
    directory: str | Path, given: inputs.Given, out: str | Path | None, keep_images: bool
) -> Replay:
    """Run again what is recorded in `directory`, which is only read, and compare."""
    old = load_run(directory)
    scenario = repeated(old, folder_of(directory), given)
    with versions_of([old]):
        new = run_scenario(scenario, out=out, keep_images=keep_images)
    return compare(old, new, str(directory))


@contextmanager
def versions_of(runs: Iterable[Run]) -> Iterator[None]:
    """Prefer the QEMU, SeaBIOS and Linux that these runs had; where they differ, the commonest."""
    counts = Counter(pair for run in runs for pair in run.versions.items() if pair[1] != "custom")
    stock_kernel.cache_clear()
    try:
        with preferring(dict(pair for pair, _ in reversed(counts.most_common()))):
            yield
    finally:
        stock_kernel.cache_clear()


def repeated(old: Run, folder: Path, given: inputs.Given) -> Scenario:
    """The scenario that repeats the run in `folder`."""
    for package in (n.removeprefix(PLUG_IN) for n in old.versions if n.startswith(PLUG_IN)):
        if not any(distributions(name=package)):
            version = old.versions[PLUG_IN + package].partition(",")[0]
            raise InputError(
                f"this run used a plug-in; install the package {package!r}, version {version}"
            )
    return inputs.received(old.scenario, folder, given)


def compare(old: Run, new: Run, source: str) -> Replay:
    secrets = [*titled(old.secrets).items(), *titled(new.secrets).items()]
    free = {title for title, secret in secrets if secret.expected == "no promise"}
    verdicts = [d for d in differences(_verdicts(old), _verdicts(new)) if d.name not in free]
    # A run that broke has no verdicts to disagree with.
    changed = [each for each in verdicts if each.recorded is not None and new.status != "invalid"]
    reasons = [f"{each.name}: recorded as {each.recorded}, now {each.now}" for each in changed]
    status: Status = "unexpected" if changed else new.status
    return Replay(
        **dict(new.model_copy(update={"status": status, "reasons": new.reasons + reasons})),
        replay_of=source,
        same_verdicts=not verdicts,
        verdicts_differ=verdicts,
        versions_differ=differences(dict(old.versions), dict(new.versions)),
    )


Values = dict[str, str | bool | None]


def _verdicts(run: Run) -> Values:
    secrets: Values = {title: each.verdict for title, each in titled(run.secrets).items()}
    return secrets | {title: check.held for title, check in titled(run.checks).items()}


def differences(old: Values, new: Values) -> list[Difference]:
    return [
        Difference(name=name, recorded=old.get(name), now=new.get(name))
        for name in old | new
        if old.get(name) != new.get(name)
    ]

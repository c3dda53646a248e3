"""How often the keys in use are in the clear, and what that costs, by window and drain time."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from coldbench.bench.base import Figure, Options, Row, compare
from coldbench.defences.hypercrypt.bench.lab import spent
from coldbench.defences.hypercrypt.driver import HyperCrypt
from coldbench.progress import stage
from coldbench.runner.instants import sample
from coldbench.runner.plan import Plan, resolve
from coldbench.scenario import Scenario
from coldbench.sizes import MIB
from coldbench.systems.victim import Victim

WINDOWS, DRAINS = (512, 1024, 2048), (0, 100, 10, 3)
WORKS, SECRETS = ("ordinary", "heavy"), ("disk-key", "private-key")

_UNITS = dict.fromkeys(SECRETS, "% of instants") | {
    "faults": "faults per round",
    "time": "s per round",
}


def _name(window: int, drain: int, work: str, measure: str) -> str:
    return f"exposure, window {window}, drain {drain}, {work}: {measure}"


def _observe(plan: Plan, victim: Victim, driver: HyperCrypt, work: str) -> dict[str, float]:
    """Sample as a run does. The cost is that of the whole rounds of work done meanwhile."""
    marks = [spent(driver.hypervisor)]

    def one_round() -> None:
        victim.work(heavy=work == "heavy")
        marks.append(spent(driver.hypervisor))

    seen = sample(
        victim,
        plan.attack,
        [secret for secret in victim.secrets() if secret.name in SECRETS],
        count=plan.owner.instants,
        work=one_round,
        strike=lambda: plan.attack.capture(victim),
    ).instants
    cost = marks[-1].since(marks[0], len(marks) - 1)
    rates = {name: 100 * sum(name in each for each in seen) / len(seen) for name in SECRETS}
    return rates | {"faults": cost.faults, "time": cost.seconds}


def _boot(window: int, drain: int, works: list[str], seed: int) -> dict[str, dict[str, float]]:
    stage(f"attacking a window of {window} pages with drain={drain}")
    scenario = Scenario(
        defence="hypercrypt",
        attack="cold-boot",
        memory=256 * MIB,
        cpus=1,
        seed=seed,
        settings={"window": window, "drain": drain},
    )
    plan = resolve(scenario)
    stack = plan.new_stack()
    driver = stack.parts["hypercrypt"]
    assert isinstance(driver, HyperCrypt)
    with (
        tempfile.TemporaryDirectory(prefix="coldbench-") as folder,
        stack.boot(plan.scenario, plan.attack, Path(folder)) as victim,
    ):
        victim.finish()
        return {work: _observe(plan, victim, driver, work) for work in works}


def _rows(options: Options, window: int, drain: int, works: list[str]) -> Iterator[Row]:
    """Each repeat is a boot, because what shares a page with a key differs from boot to boot."""
    boots = [_boot(window, drain, works, seed) for seed in range(1, options.repeats + 1)]
    for work, (measure, unit) in itertools.product(works, _UNITS.items()):
        figure = Figure.of(boot[work][measure] for boot in boots)
        yield compare(
            "hypercrypt", _name(window, drain, work, measure), unit, figure, where="emulated"
        )


def rows(options: Options) -> Iterator[Row]:
    for window, drain in itertools.product(WINDOWS, DRAINS):
        if works := [
            work
            for work in WORKS
            if any(options.wants(_name(window, drain, work, measure)) for measure in _UNITS)
        ]:
            yield from _rows(options, window, drain, works)

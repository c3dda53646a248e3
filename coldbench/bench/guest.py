"""How soon the guest holds its secrets, and how long a running one takes to search."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from coldbench.bench.base import Figure, Options, Result, Row, compare, interleave, timed
from coldbench.emu.guest import Guest, GuestSpec, prepare
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.runner.instants import owners_work, sample
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.secrets import decoys, standard_plant

_START, _INSTANTS = "boot and plant", "100 instants"
_INSTANTS_TARGET = 5  # seconds
_SCENARIO = Scenario(defence="none", attack="cold-boot", state="awake", seed=0)
_row = partial(compare, "guest", where="emulated", lower_is_better=True)


def measure(options: Options) -> Result:
    return Result((*_start(options), *_instants(options)))


def _start(options: Options) -> Iterator[Row]:
    if not options.wants(_START):
        return
    plant = standard_plant(_SCENARIO)

    def trial(*, cold: bool) -> float:
        with TemporaryDirectory() as scratch:
            image, start = prepare(GuestSpec(), plant, Path(scratch)), perf_counter()
            config = replace(image.config, snapshot=None) if cold else image.config
            with QemuMachine(config) as machine:
                guest = Guest(machine, image)
                guest.boot()
                guest.plant()
                return perf_counter() - start

    trial(cold=False)  # This one may have to take the snapshot.
    samples = interleave({c: partial(trial, cold=c) for c in (False, True)}, options.repeats)
    yield _row(_START, "s", Figure.of(samples[False]), Figure.of(samples[True]), "no snapshot")


def _instants(options: Options) -> Iterator[Row]:
    """All that a look at a running guest takes: the owner's work, the searches and the capture."""
    if not options.wants(_INSTANTS):
        return
    plan = resolve(_SCENARIO)

    def trial() -> float:
        with TemporaryDirectory() as scratch, plan.start(Path(scratch)) as victim:
            secrets, work = [*victim.secrets(), *decoys(_SCENARIO)], owners_work(plan.owner, victim)
            strike = partial(plan.attack.capture, victim)
            return timed(
                lambda: sample(victim, plan.attack, secrets, count=100, work=work, strike=strike)
            )

    seconds = Figure.of(trial() for _ in range(options.repeats))
    yield _row(_INSTANTS, "s", seconds, target=_INSTANTS_TARGET, size=plan.scenario.memory)

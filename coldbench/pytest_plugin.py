"""Fixtures for testing a defence; the assertions are in `coldbench.testing`.

pytest imports this in every project where coldbench is installed, so the rest of coldbench is
imported only by a fixture that is used.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from coldbench.records.run import Run
    from coldbench.runner.plan import Plan
    from coldbench.systems.victim import Victim

_SALT = os.urandom(16)
"""Keeps a folder's name from being the hash of a secret that was supplied."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("coldbench").addoption(
        "--coldbench-seed",
        type=int,
        default=1,
        metavar="N",
        help="the seed of each run that names none (default: 1)",
    )


def _plan(config: pytest.Config, defence: str | Path, attack: str, fields: dict[str, Any]) -> Plan:
    from coldbench.config.validation import validate
    from coldbench.runner.inputs import relative_to
    from coldbench.runner.plan import resolve
    from coldbench.scenario import Scenario

    names = {"defence": relative_to(Path.cwd(), str(defence)), "attack": attack}
    return resolve(validate(Scenario, {"seed": config.option.coldbench_seed} | fields | names))


@pytest.fixture(scope="session")
def coldbench_run(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Run]:
    """coldbench_run(defence, attack, state=, memory=, cpus=, seed=, settings=, keep_images=).

    Gives the record of a run with its controls. Equal calls share one run, across xdist's workers.
    """
    from coldbench.emu.cache import digest, locked
    from coldbench.records.run import FILE, load_run
    from coldbench.runner.inputs import label
    from coldbench.runner.run import run_scenario
    from coldbench.runner.versions import input_versions

    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if hasattr(pytestconfig, "workerinput") else base) / "coldbench"

    def run(defence: str | Path, attack: str, *, keep_images: bool = False, **fields: Any) -> Run:
        scenario = _plan(pytestconfig, defence, attack, fields).scenario
        contents = input_versions(scenario).values()
        supplied = repr((_SALT, scenario.supplied)) if scenario.supplied else ""
        key = digest([scenario.model_dump_json(), str(keep_images), supplied, *contents])[:12]
        directory = shared / f"{label(scenario)}-{key}"
        print(f"coldbench: the run's record and logs are in {directory}")
        with locked(shared / f"{key}.lock"):
            if (directory / FILE).exists():
                return load_run(directory)
            shutil.rmtree(directory, ignore_errors=True)  # what a failed attempt left
            return run_scenario(scenario, out=directory, keep_images=keep_images)

    return run


@pytest.fixture
def coldbench_victim(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Victim]]:
    """coldbench_victim(defence, memory=, cpus=, seed=, settings=).

    Gives a running machine with the defence installed and the secrets planted, until the test ends.
    """
    with ExitStack() as machines:

        def boot(defence: str | Path, attack: str = "cold-boot", **fields: Any) -> Victim:
            directory = tmp_path_factory.mktemp("coldbench-victim")
            print(f"coldbench: the machine's logs are in {directory}")
            plan = _plan(pytestconfig, defence, attack, fields)
            return machines.enter_context(plan.start(directory))

        yield boot

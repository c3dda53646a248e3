"""Fixtures for testing a defence or a program; the assertions are in `coldbench.testing`.

pytest imports this in every project where coldbench is installed, so the rest of coldbench is
imported only by a fixture that is used.
"""

from __future__ import annotations

import os
import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

if TYPE_CHECKING:
    from coldbench.forensics.watch.handover import Given
    from coldbench.forensics.watch.result import Watch
    from coldbench.records.run import Run
    from coldbench.runner.plan import Plan
    from coldbench.systems.victim import Victim

_SALT = os.urandom(16)
"""Keeps a folder's name from being the hash of a secret that was supplied."""

Result = TypeVar("Result")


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
    """coldbench_run(defence, attack, state=, system=, firmware=, memory=, settings=, ...).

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
    """coldbench_victim(defence, system=, firmware=, memory=, cpus=, seed=, settings=).

    Gives a running machine with the defence installed and the secrets planted, until the test ends.
    """
    with ExitStack() as machines:

        def boot(defence: str | Path, attack: str = "cold-boot", **fields: Any) -> Victim:
            directory = tmp_path_factory.mktemp("coldbench-victim")
            print(f"coldbench: the machine's logs are in {directory}")
            plan = _plan(pytestconfig, defence, attack, fields)
            return machines.enter_context(plan.start(directory))

        yield boot


def _or_fail(work: Callable[[], Result]) -> Result:
    """Fail with the message alone. A traceback would show arguments and locals, and so secrets."""
    from coldbench.errors import ColdbenchError

    try:
        return work()
    except (AssertionError, ColdbenchError) as error:
        message = str(error)
    except Exception as error:
        message = "".join(traceback.format_exception(error))
    pytest.fail(message, pytrace=False)


@pytest.fixture(scope="session")
def coldbench_watch() -> Callable[..., Watch]:
    """coldbench_watch(command, secrets=(), ...), with the arguments of `coldbench.watch`.

    Fails the test unless the program wipes every secret, and gives the result.
    """
    from coldbench.forensics.watch.run import watch
    from coldbench.testing import assert_wiped

    def check(*arguments: Any, **options: Any) -> Watch:
        return _or_fail(lambda: assert_wiped(watch(*arguments, **options)))

    return check


@pytest.fixture(scope="session")
def coldbench_scan() -> Callable[..., None]:
    """coldbench_scan(image, secrets, control=IMAGE, ...), with the options of `coldbench.scan`.

    Fails the test unless each secret is in `control` and not in `image`.
    `control=None` does without a control.
    """
    from coldbench.analysis.scan import scan
    from coldbench.forensics.watch.handover import read_given
    from coldbench.testing import assert_absent

    def check(
        image: str | Path,
        secrets: Sequence[Given],
        *,
        control: str | Path | None,
        **options: Any,
    ) -> None:
        def work() -> None:
            sought = [secret for each in read_given(secrets) for secret in each.secrets]
            before = None if control is None else scan(control, sought, **options)
            assert_absent(scan(image, sought, **options), control=before)

        _or_fail(work)

    return check

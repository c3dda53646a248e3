"""examples/audits: real software, each beside its fix or its control."""

from pathlib import Path

import pytest

from coldbench.config import tomlfile
from coldbench.errors import InputError
from coldbench.sweeps.sweep import Sweep, expand
from coldbench.testing import assert_claims_hold

FOLDER = Path(__file__).parents[1] / "examples/audits"
AUDITS = sorted(file.name for file in FOLDER.glob("*.toml") if file.name != "sweep.toml")
OLD_KERNELS = "cve-2026-72103.toml"


def test_the_sweep_runs_each_audit_once_and_each_protection_has_a_control():
    plans = expand(tomlfile.load(FOLDER / "sweep.toml", Sweep)).plans
    assert sorted(Path(plan.scenario.defence).name for plan in plans) == AUDITS
    for plan in plans:
        protected = [trial for trial in plan.trials if trial.claim.expected == "protected"]
        assert protected and all(trial.control for trial in protected)


@pytest.mark.long
@pytest.mark.guest
@pytest.mark.parametrize("name", AUDITS)
def test_an_audit_comes_out_as_it_claims(coldbench_run, name):
    try:
        run = coldbench_run(FOLDER / name, "cold-boot")
    except InputError as error:
        # Debian drops old kernels. Saying so is then all that this audit can do.
        assert name == OLD_KERNELS and "the mirror no longer serves it" in str(error)
    else:
        assert_claims_hold(run)

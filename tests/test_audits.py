"""examples/audits: real software, each beside its fix or its control."""

import re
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


@pytest.mark.guest
def test_a_kernel_that_the_mirror_has_dropped_is_named(coldbench_run, tmp_path):
    text = (FOLDER / OLD_KERNELS).read_text()
    (file := tmp_path / OLD_KERNELS).write_text(re.sub(r"6\.12\.10(\d)\+", r"6.12.\1+", text))
    with pytest.raises(InputError, match=r"linux-image-6\.12\.\d\+.*mirror no longer serves it"):
        coldbench_run(file, "cold-boot")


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

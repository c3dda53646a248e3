"""The defences that wipe a key while the machine runs flush that wipe to DRAM."""

import pytest

import coldbench
from coldbench.attacks.dirty_cache import FLUSHED


@pytest.mark.guest
@pytest.mark.long
@pytest.mark.parametrize("defence", ["tresor", "hypnoguard", "hypercrypt"])
def test_the_wipes_are_flushed_and_a_mutant_that_skips_that_is_caught(tmp_path, defence):
    run = coldbench.run(defence, "dirty-cache", memory="256M", cpus=1, seed=1, out=tmp_path)
    assert run.status == "expected", run.reasons
    assert (run.check(FLUSHED).held, run.check(FLUSHED).control_held) == (True, False)

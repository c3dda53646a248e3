"""`run --follow`: our defences leave no residue, and a mutant that masks its spill is caught."""

import pytest

import coldbench
from coldbench.defences.hypnoguard.driver import Hypnoguard
from coldbench.records.text import describe
from coldbench.runner.boot import perform
from coldbench.runner.plan import Boot, resolve
from coldbench.scenario import Scenario

pytestmark = pytest.mark.guest

SMALL = {"memory": "256M", "cpus": 1, "seed": 1, "follow": True}
UNDER_IO = {"instants": 20, "iterations": 100}


@pytest.fixture
def no_holders(monkeypatch):
    """Naming those of the plain copies takes seconds."""
    monkeypatch.setattr("coldbench.runner.boot.holders", lambda *_: {})


def findings(directory, defence, state, **settings):
    """Of the defended boot alone. The mutants are its controls."""
    given = Scenario(defence=defence, attack="cold-boot", state=state, settings=settings, **SMALL)
    boot = Boot(scenario=resolve(given).scenario, capture=True)
    result = perform(boot, directory, keep_images=False)
    assert result.error is None
    return {each.name: each for each in result.findings}


def test_tresor_under_io_has_no_residue(tmp_path, no_holders):
    found = findings(tmp_path, "tresor", "awake", **UNDER_IO)
    for secret in (found["disk-key"], found["round-keys"]):
        assert (secret.leaked, secret.followed.residue) == (False, ())
    exempt = [each.routine for each in found["disk-key"].followed.exemptions]
    assert all(name.startswith("tresor_") for name in exempt)
    assert any(name.startswith("tresor_xts_encrypt") for name in exempt)


def test_a_masked_spill_of_tresors_key_is_caught(tmp_path, no_holders):
    key = findings(tmp_path, "tresor", "awake", mutant="masked-spill", **UNDER_IO)["disk-key"]
    assert (key.leaked, key.followed.suspect) == (False, True)
    assert key.followed.residue[0].writer[0].startswith("tresor_load_key")


def test_hypnoguard_asleep_has_no_residue(tmp_path):
    found = findings(tmp_path, "hypnoguard", "asleep")
    assert len(found) == 8
    for secret in found.values():
        assert (secret.leaked, secret.followed.residue) == (False, ()), secret.name
        assert any(each.routine.startswith("seal_") for each in secret.followed.exemptions)


def test_a_masked_spill_of_hypnoguards_key_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(Hypnoguard, "rehearses", False)  # The first sleep shows it.
    found = findings(tmp_path, "hypnoguard", "asleep", mutant="masked-spill")
    assert [name for name, each in found.items() if each.followed.suspect] == ["session-key"]
    (piece,) = found["session-key"].followed.residue
    assert (found["session-key"].leaked, piece.size) == (False, 32)
    assert piece.writer[0].startswith("hg_seal_and_sleep")


def test_following_marks_every_copy_that_the_search_finds_in_a_control(tmp_path, no_holders):
    found = findings(tmp_path, "none", "asleep")
    for secret in found.values():
        assert secret.leaked and all(place.writer for place in secret.places), secret.name
        assert secret.followed.copies_unmarked == 0
    # The emulator is not told these forms, so only the CPU's own work can have marked them.
    assert any("round key" in p.form or "schedule" in p.form for p in found["disk-key"].places)
    assert any("reversed" in place.form for place in found["private-key"].places)


@pytest.mark.long
def test_a_whole_run_its_replay_and_a_trace_all_follow(tmp_path):
    options = {"state": "awake", "settings": {"mutant": "masked-spill", **UNDER_IO}, **SMALL}
    run = coldbench.run("tresor", "cold-boot", out=tmp_path / "run", **options)
    assert (run.secret("disk-key").verdict, run.exit_status) == ("suspect", 1)
    assert "tresor_load_key" in describe(run)
    replay = coldbench.replay(tmp_path / "run", out=tmp_path / "replay")
    assert replay.secret("disk-key").verdict == "suspect"
    trace = coldbench.trace("tresor", "disk-key", out=tmp_path / "trace", **options)
    assert trace.followed.suspect and trace.leaks

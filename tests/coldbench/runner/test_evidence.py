"""The rules of evidence, each tried on a toy defence that breaks it."""

import json
from pathlib import Path

import pytest

import coldbench
from coldbench.defences.base import WIPED
from coldbench.records.words import RECOVERED

pytestmark = pytest.mark.usefixtures("toys")


def run(attack="cold-boot", **settings):
    return coldbench.run("toy", attack, seed=1, settings=settings)


def verdicts(result):
    return {secret.name: secret.verdict for secret in result.secrets}


def test_a_secret_is_protected_beside_a_control_that_leaked_it():
    result = run()
    assert (result.status, result.exit_status, result.reasons) == ("expected", 0, [])
    assert verdicts(result) == {"data": "protected", "key": "protected"}
    controls = [(s.control, s.control_longest_match) for s in result.secrets]
    assert controls == [("control", 32), ("mutant-skip-wipe", 16)]
    assert [(c.name, c.held) for c in result.checks] == [(WIPED, True), (RECOVERED, True)]
    assert result.bytes_scanned == 2 << 16


def test_a_control_that_does_not_leak_gives_no_verdict():
    result = run(fault="harmless-mutants")
    assert (result.status, result.exit_status) == ("invalid", 3)
    assert verdicts(result) == {"data": "protected", "key": None}
    assert result.check(WIPED).held is None
    assert "mutant-skip-wipe: key did not leak" in result.reasons[0]


def test_no_defence_is_its_own_control_and_needs_one_boot(toys):
    assert verdicts(coldbench.run("none", "cold-boot")) == {"data": "leaked"}
    assert len(toys) == 1


@pytest.mark.parametrize(
    ("settings", "image", "address", "length"),
    [
        ({"mutant": "skip-range"}, "ram", 0x1000, 32),
        ({"fault": "fragment"}, "ram", 0xFFF8, 8),
        ({"fault": "in-video"}, "video", 64, 32),
    ],
)
def test_64_bits_anywhere_in_the_capture_are_a_leak(settings, image, address, length):
    result = run(**settings)
    assert (result.status, result.exit_status) == ("unexpected", 1)
    place = result.secret("data").places[0]
    assert (place.image, place.address, place.length) == (image, address, length)


def test_a_limit_that_does_not_reproduce_is_unexpected():
    assert coldbench.run("toy", "cold-boot", state="awake").status == "expected"
    assert run(fault="modest").reasons == ["data is protected, and was expected to be leaked"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("empty-image", "the ram image is empty"),
        ("short-image", "the ram image has 32768 of its 65536 bytes"),
        ("missing-image", "the ram image is missing"),
        ("decoy", "a decoy matched"),
        ("key-unconfirmed", "learning the secrets: the key does not decrypt"),
    ],
)
def test_evidence_that_cannot_be_trusted_is_invalid_and_never_protected(fault, cause):
    result = run(fault=fault)
    assert result.status == "invalid"
    assert cause in result.reasons[0]
    assert set(verdicts(result).values()) == {None}


def test_a_claim_about_a_secret_that_was_never_searched_for_is_invalid():
    result = run(fault="key-withheld")
    assert (result.status, result.secret("key").verdict) == ("invalid", None)


def test_an_unwiped_stack_fails_its_check():
    assert run(mutant="skip-wipe").check(WIPED).held is False


def test_a_defence_that_loses_the_owners_data_does_not_pass():
    result = run(fault="loses-data")
    assert (result.status, result.check(RECOVERED).held) == ("unexpected", False)


def test_a_check_has_a_mutant_that_fails_it_and_the_owner_an_undisturbed_machine():
    result = run("flip")
    assert (result.status, result.checks[0].held, result.checks[0].control_held) == (
        "expected",
        True,
        False,
    )
    names = [boot.name for boot in result.boots]
    assert names == ["check-1-defended", "undisturbed", "check-1-mutant-no-tags"]
    assert run("flip", fault="harmless-mutants").status == "invalid"
    assert run("flip", mutant="no-tags").status == "unexpected"
    assert run("flip", tags=False).status == "expected"


def test_images_are_kept_only_when_asked_for():
    kept = coldbench.run("toy", "cold-boot", out="kept", keep_images=True)
    assert kept.images == ["defended/ram.raw", "defended/video.raw"]
    data = bytes.fromhex(kept.secret("data").hex)
    assert data in Path("kept", kept.control_images[0]).read_bytes()
    assert data not in Path("kept", kept.images[0]).read_bytes()
    assert coldbench.run("toy", "cold-boot", out="bare").images == []
    assert not list(Path("bare").rglob("*.raw"))


def test_the_record_on_disk_is_the_result():
    result = coldbench.run("toy", "cold-boot", out="here")
    assert coldbench.load_run("here") == result
    stored = json.loads(Path("here/run.json").read_text())
    assert stored["format"] == 1
    assert stored["scenario"]["state"] == "asleep"
    assert stored["boots"][0]["unencrypted"] == [["stack", 0x3000, 0x3100]]


def test_a_run_never_overwrites_another():
    for _ in range(3):
        coldbench.run("none", "cold-boot")
    folders = list(Path("runs").iterdir())
    assert len({coldbench.load_run(folder).scenario.seed for folder in folders}) == 3
    before = (folders[0] / "run.json").read_bytes()
    with pytest.raises(coldbench.InputError, match="is not empty"):
        coldbench.run("none", "cold-boot", out=folders[0])
    assert (folders[0] / "run.json").read_bytes() == before


def test_a_full_disk_makes_the_run_invalid_and_says_so(toy_classes, monkeypatch):
    def dump(self, directory):
        Path("/dev/full").write_bytes(self.ram)

    monkeypatch.setattr(toy_classes["victim"], "dump", dump)
    coldbench.run("none", "cold-boot", out="here")
    stored = coldbench.load_run("here")
    assert stored.status == "invalid"
    assert stored.reasons == ["defended: capturing: [Errno 28] No space left on device"]


def test_a_replay_repeats_secrets_and_verdicts_and_names_versions_that_differ(
    toy_classes, monkeypatch
):
    first = coldbench.run("toy", "cold-boot", out="first", settings={"tags": "off"})
    monkeypatch.setattr(toy_classes["toy"], "version", "2")
    again = coldbench.replay("first")
    assert (again.status, again.same_verdicts, again.scenario) == ("expected", True, first.scenario)
    assert again.secret("data").hex == first.secret("data").hex
    assert [(d.name, d.recorded, d.now) for d in again.versions_differ] == [("toy", "1", "2")]


def test_a_replay_that_disagrees_with_its_record_is_unexpected():
    coldbench.run("toy", "cold-boot", out="first")
    file = Path("first/run.json")
    file.write_text(file.read_text().replace('"verdict": "protected"', '"verdict": "leaked"', 1))
    again = coldbench.replay("first")
    assert (again.exit_status, again.reasons) == (1, ["data: recorded as leaked, now protected"])

"""How residue decides a verdict, tried on the boots of a toy defence."""

import pytest

import coldbench
from coldbench.records.following import Exemption, Followed, Residue
from coldbench.records.run import load_run
from coldbench.records.text import describe
from coldbench.runner.plan import resolve
from coldbench.runner.run import conclude
from coldbench.testing import assert_protected

pytestmark = pytest.mark.usefixtures("toys")


def with_residue(size, folder, **settings):
    """The toy's run, as if following had left `size` bytes of `data` in the defended machine."""
    run = coldbench.run("toy", "cold-boot", seed=1, settings=settings)
    piece = Residue(0x2000, size, "a stack", ("spill", "main"), ("read", "spill"))
    followed = Followed("read", 8 * size, (piece,), (Exemption("seal", 2, 64),))
    plan, results = resolve(run.scenario), {}
    for boot, name in plan.boots().items():
        result = run.boot(name)
        findings = [
            each.model_copy(update={"followed": followed}) if each.name == "data" else each
            for each in result.findings
        ]
        fields = dict(result) | {"findings": findings}
        results[boot] = folder, {k: v for k, v in fields.items() if k not in ("name", "directory")}
    conclude(plan, results, folder, folder)
    return load_run(folder)


def test_64_bits_of_residue_fail_a_claim_of_protection(tmp_path):
    run = with_residue(8, tmp_path)
    assert (run.secret("data").verdict, run.exit_status) == ("suspect", 1)
    assert "8 bytes at 0x2000, in a stack\n      written by spill\n        from main" in describe(
        run
    )
    with pytest.raises(AssertionError, match="path: read -> spill"):
        assert_protected(run, "data")


def test_less_is_protected_and_each_verdict_says_what_it_rests_on(tmp_path):
    run = with_residue(7, tmp_path)
    assert [(s.verdict, s.basis) for s in run.secrets] == [
        ("protected", "following"),
        ("protected", "search"),
    ]
    assert "public: the output of seal (2 calls, 64 bytes)" in describe(run)


def test_a_copy_that_the_search_finds_is_a_leak_whatever_the_residue(tmp_path):
    assert with_residue(8, tmp_path, mutant="skip-range").secret("data").verdict == "leaked"

"""The answer in words: never kinder than the verdicts, and the same wherever it is shown."""

import html
from pathlib import Path

import pytest

import coldbench
from coldbench.cli.matrix import describe_matrix
from coldbench.defences.base import Claim
from coldbench.defences.files.driver import load_defence
from coldbench.records import words
from coldbench.records.answer import escaped
from coldbench.records.text import describe

pytestmark = pytest.mark.usefixtures("toys")


@pytest.mark.parametrize(
    ("attack", "settings", "headline", "brief"),
    [
        ("cold-boot", {}, "data and key did not leak", "nothing leaked"),
        ("cold-boot", {"fault": "fragment"}, "data leaked", "1 of 2 leaked"),
        ("cold-boot", {"fault": "harmless-mutants"}, "This run proves nothing", "proves nothing"),
        (
            "cold-boot",
            {"fault": "loses-data"},
            "data and key did not leak; 1 of 2 checks failed",
            "nothing leaked, 1 of 2 checks failed",
        ),
        ("flip", {}, "The check held", "check held"),
        ("flip", {"tags": False}, "1 of 1 check failed", "1 of 1 check failed"),
    ],
)
def test_the_headline_follows_the_verdicts(attack, settings, headline, brief):
    run = coldbench.run("toy", attack, settings=settings)
    assert (words.headline(run), words.brief(run)) == (headline, brief)
    said = words.answer(run).text()
    assert ("Nothing." in said) == headline.startswith("data and key")
    assert ("searched" in said) == (attack == "cold-boot")


def test_a_leak_that_no_claim_is_about_is_still_told(toy_classes, monkeypatch):
    monkeypatch.setattr(
        toy_classes["toy"], "claims", lambda *_: [Claim("key", "protected", "skip-wipe")]
    )
    answer = words.answer(coldbench.run("toy", "cold-boot", settings={"fault": "fragment"}))
    assert answer.headline == "key did not leak"
    assert answer.parts["What leaked"] == [
        "Protected: key.",
        "Also found, though this defence says nothing of them: data.",
    ]


def test_a_defence_files_control_is_described_by_what_differs():
    Path("mine.toml").write_text(
        'format = 1\ncontrol.kernel.arguments = "init_on_free=0"\n'
        'claims = { state = "asleep", protects = "file-data" }\n'
    )
    driver = load_defence(Path("mine.toml"))
    flaw = driver(driver.settings_type()).flaw("control")
    assert flaw == "The control build differs in `kernel.arguments = init_on_free=0`."


def test_a_run_says_the_same_in_the_terminal_the_summary_and_the_page():
    run = coldbench.run("toy", "cold-boot", settings={"fault": "fragment"}, out="out")
    answer = words.answer(run)
    terminal, summary = " ".join(describe(run).split()), Path("out/summary.md").read_text()
    page = html.unescape(coldbench.report("out").html.read_text())
    sentences = [sentence for part in answer.parts.values() for sentence in part]
    assert len(sentences) > 8
    for sentence in (answer.headline, *answer.faults, *sentences):
        assert sentence in terminal and escaped(sentence) in summary and sentence in page


def test_a_matrix_counts_only_real_defences_and_a_secret_that_stays_is_not_gone():
    Path("sweep.toml").write_text(
        'defences = ["none", "toy", "agent"]\nattacks = "cold-boot"\nsettings.instants = 2\n'
    )
    said = " ".join(describe_matrix(coldbench.matrix("sweep.toml", out="out", jobs=1)).split())
    assert "All 5 runs came out as expected" in said
    assert "None of the secrets tried leaked from toy (asleep)." in said
    assert "gone by the last look, with agent (awake)." in said
    summary = Path("out/summary.md").read_text()
    assert "toy and agent against cold-boot" in summary
    assert "| toy against cold-boot, awake | data leaked | expected |" in summary

    Path("sweep.toml").write_text(Path("sweep.toml").read_text() + "settings.keeps = true\n")
    said = " ".join(describe_matrix(coldbench.matrix("sweep.toml", out="out", jobs=1)).split())
    assert "1 of 5 runs did not come out as claimed" in said and "gone by" not in said

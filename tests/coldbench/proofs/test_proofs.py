"""The defences' proofs on the binaries that ship, with all of their mutants, run once."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest

import coldbench
from coldbench.analysis.prove.spec import Property
from coldbench.defences.tresor.proofs import PROOFS
from coldbench.proofs import shipped

PROPERTIES = {
    "tresor-cipher": "stores branches addresses registers",
    "tresor-module": "interrupts",
    "hypercrypt-cipher": "stores branches addresses registers",
    "hypnoguard-ciphers": "stores branches addresses registers",
    "hypnoguard-loader": "shield wipe extend resume",
    "hypnoguard-unlock": "counter unwrap deletion resume extend",
    "hypnoguard-header": "confined authentic tags",
}


@pytest.fixture(scope="module")
def everything():
    program = Path(sys.executable).with_name("coldbench")
    done = subprocess.run([program, "prove", "--json"], capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, {row["name"]: row for row in json.loads(done.stdout)["proofs"]}


def test_every_property_is_proved(everything):
    status, rows = everything
    assert {name: row["finding"] for name, row in rows.items() if not row["holds"]} == {}
    assert rows.keys() >= {
        f"{p}/{rule}" for p, rules in PROPERTIES.items() for rule in rules.split()
    }
    assert all(row["bounds"] and row["paths"] for row in rows.values())
    assert status == 0


def test_every_property_catches_each_of_two_or_more_mutants(everything):
    for name, row in everything[1].items():
        assert [control for control in row["controls"] if not control["caught"]] == [], name
        assert row["mutants_caught"] == row["mutants"] >= 2, name


def test_every_breach_names_its_instruction_and_source_line(everything):
    for control in (control for row in everything[1].values() for control in row["controls"]):
        site = control["finding"]["trace"]["site"]
        assert site["instruction"] != "?" and site["source"], control["mutant"]


def test_the_breach_of_a_late_counter_is_at_the_check_and_shows_the_way_there(everything):
    controls = everything[1]["hypnoguard-unlock/counter"]["controls"]
    (trace,) = (c["finding"]["trace"] for c in controls if c["mutant"] == "late-counter")
    assert trace["site"]["instruction"] == "call tpm_hmac"
    assert "call try_password" in [call["instruction"] for call in trace["calls"]]
    steps = [(step["instruction"], step["note"]) for step in trace["path"]]
    assert ("call tpm_nv_read", "succeeds") in steps


def test_a_mutant_refutes_its_own_property_and_no_other():
    result = coldbench.prove(mutant="no-flush")
    assert {proved.name: proved.verdict for proved in result.proofs} == {
        "hypnoguard-loader/shield": "proved",
        "hypnoguard-loader/wipe": "refuted",
        "hypnoguard-loader/extend": "proved",
        "hypnoguard-loader/resume": "proved",
    }
    assert result.exit_status == 1


def test_running_out_of_time_proves_nothing_and_catches_nothing():
    result = coldbench.prove("hypnoguard-loader", timeout=1e-6)
    assert {(p.verdict, p.mutants_caught) for p in result.proofs} == {("not proved", 0)}
    assert result.exit_status == 3


@pytest.mark.parametrize(
    ("extra", "verdict"),
    [(Property("unchecked", "No check has this rule."), "not proved"), (None, "proved")],
)
def test_a_rule_without_a_check_or_a_harmless_mutant_fails_the_run(monkeypatch, extra, verdict):
    harmless = dataclasses.replace(PROOFS[1].properties[0], mutants=("harmless",))
    properties = (harmless, extra) if extra else (harmless,)
    proof = dataclasses.replace(PROOFS[1], build=_shipped_module, properties=properties)
    monkeypatch.setattr(shipped, "_select", lambda names: [proof])
    result = coldbench.prove()
    assert (result.proofs[0].verdict, result.proofs[0].mutants_caught) == (verdict, 0)
    assert result.exit_status == 3


def _shipped_module(mutant):
    return PROOFS[1].build(None)


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        (["tresor-cypher"], {}, "did you mean 'tresor-cipher'"),
        (["tresor"], {"mutant": "no-flush"}, "unknown mutant"),
        ([], {"jobs": 0}, "at least one job"),
    ],
)
def test_bad_input_is_refused_with_its_cause(names, options, cause):
    with pytest.raises(coldbench.InputError, match=cause):
        coldbench.prove(*names, **options)

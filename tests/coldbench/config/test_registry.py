"""Entry points that are not what they should be."""

from importlib.metadata import EntryPoint

import pytest

import coldbench
from coldbench.defences.base import DEFENCES


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("no_such_module:Mine", "the defence 'mine' of .* does not load: .*no_such_module"),
        ("pathlib:Path", "the defence 'mine' of .* is not a subclass of Defence"),
    ],
)
def test_a_broken_plug_in_is_named_and_costs_no_other_run(toys, register, value, message):
    register(DEFENCES, "mine", value)
    with pytest.raises(coldbench.InputError, match=message):
        coldbench.run("mine", "cold-boot")
    assert coldbench.run("none", "cold-boot").status == "expected"


def test_a_name_that_two_packages_offer_is_refused(monkeypatch):
    twice = [*DEFENCES.entries["none"], EntryPoint("none", "pathlib:Path", "")]
    monkeypatch.setitem(DEFENCES.entries, "none", twice)
    with pytest.raises(coldbench.InputError, match="each have a defence named 'none'"):
        coldbench.run("none", "cold-boot")

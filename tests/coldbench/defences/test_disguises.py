"""A "defence" that only re-encodes its secrets protects nothing."""

import subprocess
from pathlib import Path

import pytest

import coldbench

DISGUISES = """
format = 1
files = { path = "/bin/disguise", source = "disguise" }
secrets = { masked.kind = "password", encoded = {} }
steps = [
    { run = "disguise xor", stdin = "masked" },
    { run = "disguise base32", stdin = "encoded" },
    { look = "plain", leaks = ["masked", "encoded"] },
    { run = "killall -USR1 disguise; until [ -e /xor -a -e /base32 ]; do sleep 0.1; done" },
    { look = "disguised", protects = ["masked", "encoded"] },
]
"""


@pytest.mark.guest
def test_xor_and_base32_are_no_defence(tmp_path):
    source = Path(__file__).with_name("disguise.c")
    subprocess.run(["gcc", "-O1", "-static", source, "-o", tmp_path / "disguise"], check=True)
    (tmp_path / "disguises.toml").write_text(DISGUISES)
    run = coldbench.run(
        tmp_path / "disguises.toml",
        "cold-boot",
        memory="256M",
        cpus=1,
        seed=1,
        settings={"work": "idle", "instants": 1},
        out=tmp_path / "run",
    )
    assert run.status == "unexpected"
    for name, form in (("masked", "under a 1-byte XOR mask"), ("encoded", "base32")):
        secret = run.secret(name, look="disguised")
        assert (secret.verdict, {place.form for place in secret.places}) == ("leaked", {form})
        assert any("disguise (" in place.holder for place in secret.places), run.notes

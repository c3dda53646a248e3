import json
import subprocess
import sys
from pathlib import Path

import pytest

import coldbench
from coldbench.emu.trace.symbols import KERNEL_SPACE
from coldbench.forensics.copies import Copy, Store, exposed

COLDBENCH = Path(sys.executable).with_name("coldbench")
SMALL = {"memory": "256M", "seed": 1}


def functions(store):
    return [frame.function for frame in store.chain]


def test_unknown_secret_is_refused_with_the_nearest_name(tmp_path):
    with pytest.raises(coldbench.InputError, match="password"):
        coldbench.trace("none", "pasword", out=tmp_path / "trace")
    assert not (tmp_path / "trace").exists()


def test_a_defence_without_linux_is_refused_before_anything_is_made(tmp_path):
    with pytest.raises(coldbench.InputError, match="bear has no Linux guest to trace"):
        coldbench.trace("bear", "app-data", out=tmp_path / "trace")
    assert not (tmp_path / "trace").exists()


@pytest.mark.guest
def test_typed_password_is_followed_through_stock_linux(tmp_path):
    result = coldbench.trace("none", "password", state="awake", out=tmp_path, **SMALL)
    typed = next(c for c in result.copies if "flush_to_ldisc" in functions(c.stores[0]))
    assert functions(typed.stores[0])[0].startswith("n_tty_receive")
    assert "n_tty_read" in functions(typed.overwritten)
    assert any(
        frame.module == "cryptsetup" for copy in result.copies for frame in copy.stores[0].chain
    )
    (kept,) = result.remaining
    assert kept.size == 24
    assert {"tty_read", "vfs_read"} <= set(functions(kept.stores[0]))
    assert [mapping.process for mapping in kept.holder.mappings] == ["password-agent"]
    assert typed.flushed is False
    assert (result.leaks, result.at_look.share, result.at_look.copies) == (True, 1, 1)
    # A program's outermost caller is its own start: never the kernel, or the shell that ran it.
    for store in (store for copy in result.copies for store in copy.stores):
        user = [frame for frame in store.chain if frame.address < KERNEL_SPACE]
        assert store.chain[len(store.chain) - len(user) :] == tuple(user)
        assert len({frame.module for frame in user} & {"hold", "cryptsetup", "busybox"}) <= 1


def test_exposure_is_the_time_that_some_copy_covers():
    def copy(made, gone):
        end = gone and Store((), gone)
        return Copy(0, 8, "bytes", not gone, (Store((), made),), end)

    found = exposed([copy(1, 3), copy(11, 13), copy(12, 14), copy(19, None)], 10, 20)
    assert (found.share, found.longest, found.copies) == (0.4, 3, 3)


@pytest.mark.guest
def test_planted_leak_of_a_fresh_key_is_traced_to_its_line(tmp_path):
    options = "--secret session-key --set mutant=spilled-keys --memory 256M --seed 1 --json"
    command = [COLDBENCH, "trace", "hypnoguard", *options.split(), "--out", tmp_path]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    assert finished.returncode == 1
    (copy,) = (copy for copy in json.loads(finished.stdout)["copies"] if copy["remains"])
    sources = [frame["source"] or "" for frame in copy["stores"][0]["chain"]]
    assert any("payload/hypnoguard/sleep.c:" in source for source in sources[:2])


@pytest.mark.guest
@pytest.mark.long
def test_every_copy_under_hypnoguard_is_gone_at_sleep(tmp_path):
    result = coldbench.trace("hypnoguard", "app-data", out=tmp_path, **SMALL)
    assert result.copies
    assert not result.remaining
    assert any(copy.overwritten.chain[0].module == "hypnoguard.elf" for copy in result.copies)

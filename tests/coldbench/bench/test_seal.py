"""What `bench seal` reports. How fast anything is stays out of the tests."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coldbench import ciphers
from coldbench.bench import Options, seal
from coldbench.bench.seal import contenders
from coldbench.bench.seal.sweep import Memory
from coldbench.errors import BrokenError
from coldbench.toolchain import native

SIZE = 4 * seal.CHUNK_SIZE


@pytest.fixture(scope="module")
def bench_seal(tmp_path_factory):
    """The command, on a machine that has a C toolchain but neither cargo nor micromamba."""
    home = tmp_path_factory.mktemp("bench")
    for tool in ("make", "gcc", "as", "ld", "mkdir"):
        (home / tool).symlink_to(shutil.which(tool))
    command = [Path(sys.executable).with_name("coldbench"), "bench", "seal", "--repeats", "2"]
    env = os.environ | {"PATH": str(home), "COLDBENCH_CACHE": str(home / "cache")}
    return lambda *words: subprocess.run(
        [*command, "--size", str(SIZE), *words], env=env, capture_output=True, text=True
    )


def test_every_cipher_is_measured_on_one_core_and_all_and_absent_peers_are_named(bench_seal):
    done = bench_seal("--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["missing"] == {
        "ring": "cargo is not installed",
        "libaegis": "cargo is not installed",
        "OpenSSL 3.6": "micromamba is not installed",
    }
    rows = {row["name"]: row for row in report["rows"]}
    assert {row["cores"] for row in rows.values()} == {1, len(os.sched_getaffinity(0))}
    for name in ciphers.NAMES:
        for job in ("seal", "unseal"):
            row = rows[f"{name} {job} on 1 core"]
            assert (row["topic"], row["where"], row["unit"]) == ("seal", "native", "GB/s")
            assert row["ours"] > 0 and row["limit"] > 0 and row["size"] == SIZE
    assert rows["aegis-128x2 seal on 1 core"]["peer_name"].startswith("OpenSSL 3.")
    alone = rows["aes-128-gcm seal on 1 core"]
    assert alone["peer"] is alone["ratio"] is alone["met"] is None


def test_the_table_keeps_only_the_rows_asked_for(bench_seal):
    table = bench_seal("--only", "aes-256-ctr unseal", "--cores", "1").stdout
    assert table.count("GB/s") == 1 and "aes-256-ctr unseal on 1 core" in table
    assert "Not measured: ring: cargo is not installed" in table


@pytest.mark.parametrize(
    ("words", "cause"), [(("--only", "rot13"), "no row's name"), (("--size", "big"), "not a size")]
)
def test_bad_usage_exits_with_2(bench_seal, words, cause):
    done = bench_seal(*words)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize(("xor", "target"), [(100, 16), (10, 9)])
def test_aegis_must_double_the_fastest_gcm_or_near_the_limit(monkeypatch, xor, target):
    gcm = contenders.ours("aes-128-gcm")[0]
    peers = [dataclasses.replace(gcm, name=name) for name in ("ring", "OpenSSL")]
    speed = {"ring": 5, "OpenSSL": 8, "XOR": xor}
    monkeypatch.setattr(contenders, "peers", lambda: (peers, {}))
    monkeypatch.setattr(Memory, "sweep", lambda _, each, **__: speed.get(each.name, 12))
    row = seal.measure(Options(SIZE, (1,), only="aegis-128x2 seal")).rows[0]
    assert (row.peer_name, row.peer, row.ratio, row.limit) == ("OpenSSL aes-128-gcm", 8, 1.5, xor)
    assert (row.target, row.met) == (target, target <= 12)


def test_a_contender_that_computes_something_else_is_not_timed():
    impostor = dataclasses.replace(contenders.xors()[0], cipher="aes-128-ctr")
    with pytest.raises(BrokenError, match="disagree"):
        seal.check_agreement(impostor)


def test_a_sweep_on_all_cores_covers_every_byte_once():
    memory = Memory(SIZE, seal.CHUNK_SIZE)
    before, cores = memory.data.copy(), os.sched_getaffinity(0)
    memory.sweep(contenders.xors()[0], unseal=False, cores=len(cores))
    assert ((memory.data ^ before) == 0x5A).all()
    assert os.sched_getaffinity(0) == cores


def test_a_sweep_that_meets_a_wrong_tag_gives_no_figure():
    memory, aegis = Memory(SIZE, seal.CHUNK_SIZE), contenders.ours("aegis-128x2")[0]
    memory.sweep(aegis, unseal=False)
    memory.data[-1] ^= 1
    with pytest.raises(BrokenError, match="could not unseal"):
        memory.sweep(aegis, unseal=True)


def test_the_benchmark_seals_chunks_of_the_payloads_size():
    header = (native.ROOT / "payload/hypnoguard/request.h").read_text()
    (size,) = re.findall(r"#define HG_CHUNK_SIZE +(\w+)", header)
    assert int(size, 0) == seal.CHUNK_SIZE

"""`bench tresor` compares like with like."""

import pytest

from coldbench import bench
from coldbench.defences.tresor import host
from coldbench.defences.tresor.bench import contenders
from coldbench.defences.tresor.bench.contenders import one_block, ours
from coldbench.defences.tresor.bench.speed import check_agreement
from coldbench.errors import BrokenError

DEBIANS_OPENSSL = "/usr/lib/x86_64-linux-gnu/libcrypto.so.3"


def test_each_width_is_set_beside_one_block_and_openssl(monkeypatch):
    """The benchmark's own OpenSSL needs micromamba, which the tests do without."""
    monkeypatch.setattr(contenders, "openssl_library", lambda: DEBIANS_OPENSSL)
    result = bench.run("tresor", bench.Options(size=1, repeats=1, only=" vs "))
    assert len(result.rows) == 6 * len(host.variants())
    assert all(row.where == "native" and row.ratio > 0 for row in result.rows)
    masked = {row.name for row in result.rows if "without AVX-512" in row.peer_name}
    assert "aes-128-xts encrypt with aesni vs OpenSSL" in masked
    assert not any("vaes512" in name for name in masked)


def test_a_rival_that_makes_other_bytes_is_not_timed():
    with pytest.raises(BrokenError, match="disagree"):
        check_agreement(ours("aesni", 128), one_block(decrypt=True))


def test_the_time_with_interrupts_off_is_given_for_the_usual_and_the_slowest_cipher():
    rows = bench.run("tresor", bench.Options(size=1, repeats=1, only="interrupts off")).rows
    assert [(row.unit, row.name[-11:]) for row in rows] == [
        ("ns", "aes-128-xts"),
        ("ns", "aes-256-cbc"),
    ]


@pytest.mark.guest
@pytest.mark.long
def test_dm_crypt_is_measured_beside_the_kernels_aes_in_one_guest():
    rows = bench.run("tresor", bench.Options(repeats=1, only="dm-crypt aes-128-xts read")).rows
    assert [(row.where, row.peer_name) for row in rows] == [("emulated", "the kernel's AES")] * 2

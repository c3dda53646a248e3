import pytest

from coldbench import bench


def test_the_scan_benchmark_sets_us_beside_aeskeyfind():
    options = bench.Options(size=1 << 20, cores=(1,), repeats=1, only="ciphertext")
    keys, few, many = bench.run("scan", options).rows
    assert (keys.name, keys.peer_name) == ("keys in ciphertext, 1 core", "aeskeyfind")
    assert keys.target == 500 * keys.peer
    assert (many.peer, many.target) == (few.ours, few.ours / 3)


@pytest.mark.long  # Hyperscan takes most of a minute to compile its strings.
def test_the_scan_benchmark_sets_plain_forms_beside_hyperscan():
    (plain,) = bench.run("scan", bench.Options(size=1 << 20, repeats=1, only="plain")).rows
    assert (plain.peer_name, plain.target) == ("Hyperscan", 2 * plain.peer)


@pytest.mark.long
@pytest.mark.guest
def test_the_scan_benchmark_searches_a_real_guest():
    options = bench.Options(cores=(1,), repeats=1, only="guest")
    plain, *packed = bench.run("scan", options).rows
    assert (plain.size, plain.peer_name, len(packed)) == (512 << 20, "aeskeyfind", 2)

import shutil
from types import SimpleNamespace

import pytest

from coldbench import bench
from coldbench.bench import inputs
from coldbench.errors import InputError

MIB = 1 << 20


def measure(only, size=MIB):
    return bench.run("images", bench.Options(size=size, repeats=1, only=only))


@pytest.fixture
def small_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100 * MIB))


def test_each_size_is_scanned_through_both_interfaces():
    rows = measure("ciphertext of").rows
    assert [(row.name, row.size, row.target) for row in rows] == [
        ("ciphertext of 8K: command line", 8192, 0.3),
        ("ciphertext of 8K: Python", 8192, 0.3),
        ("ciphertext of 1M: command line", MIB, None),
        ("ciphertext of 1M: Python", MIB, None),
    ]


def test_a_compressed_image_is_set_beside_the_pipeline_and_the_decompressor():
    rows = measure("compressed").rows
    assert {row.peer_name.split()[0] for row in rows} == {"gzip", "xz", "zstd", "bzip2"}
    assert all(row.peer and row.limit for row in rows)


def test_a_thousand_secrets_are_set_beside_ten():
    rows = {row.name: row for row in measure("known").rows}
    for kind, times in (("keys in ciphertext", 3), ("passphrases in text", 2)):
        assert rows[f"known {kind}: 1,000"].target == times * rows[f"known {kind}: 10"].ours


def test_sparse_images_are_scanned():
    assert [row.peer_name for row in measure("sparse").rows] == [None, "without holes"]


def test_a_sparse_input_has_holes(tmp_path):
    status = inputs.sparse(tmp_path / "image", 64 * MIB, MIB, 16 * MIB).stat()
    assert (status.st_size, status.st_blocks * 512 // MIB) == (64 * MIB, 4)


def test_the_default_size_is_cut_down_to_the_disk_and_says_so(small_disk):
    result = measure("peak memory", size=None)
    assert [(row.size, row.peer_name, row.unit) for row in result.rows] == [
        (32 * MIB, "16M", "MiB")
    ]
    assert result.missing["an image of 16G"].endswith("32M stands in for it")


def test_a_row_that_is_asked_for_by_name_is_not_cut_down(small_disk):
    with pytest.raises(InputError, match="an image of 16G: it needs"):
        measure("ciphertext of 16G", size=None)


@pytest.mark.parametrize(("size", "cause"), [(512 * MIB, "no room for .* 512M"), (100, "8K")])
def test_a_size_that_cannot_be_had_is_refused(small_disk, size, cause):
    with pytest.raises(InputError, match=cause):
        measure("ciphertext of 512M", size)

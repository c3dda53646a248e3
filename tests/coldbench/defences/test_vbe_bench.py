"""`bench vbe`. Its figures are counts of pages and accesses."""

import pytest

from coldbench import InputError, bench
from coldbench.bench import Options
from coldbench.defences.vbe import build

PAGES_PER_MIB = 256


@pytest.mark.long
@pytest.mark.guest
def test_a_volume_costs_its_page_cache_and_a_plain_disk_nothing():
    ours = {row.name: row.ours for row in bench.run("vbe", Options(repeats=1)).rows}
    assert ours["table 1: hdparm, plain disk: encrypted pages"] < 1
    for workload, copies in (("hdparm, encrypted volume", 1), ("dd", 2), ("GnuPG", 2)):
        assert ours[f"table 1: {workload}: encrypted pages"] >= copies * PAGES_PER_MIB
    assert ours["power failure: pages still encrypted"] < ours["power failure: pages lost"]


def test_rows_of_other_topics_do_not_build_the_kernel(monkeypatch):
    monkeypatch.setattr(build, "kernel", lambda: pytest.fail("the kernel was asked for"))
    with pytest.raises(InputError, match="no row's name contains"):
        bench.run("vbe", Options(only="aegis"))

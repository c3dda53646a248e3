"""`bench bear`. Its figures are counts of instructions, which no load on the host changes."""

import pytest

from coldbench import InputError, bench
from coldbench.bench import Options


def rows(only, **options):
    return bench.run("bear", Options(only=only, **options)).rows


def test_the_kernel_takes_under_50_kib():
    (row,) = rows("kernel size")
    assert 16 < row.ours < 50


@pytest.mark.guest
def test_a_bit_costs_less_in_a_larger_chunk():
    costs = [row.ours for row in rows("table 1") if row.name == "table 1: cost per bit"]
    assert len(costs) == 14
    assert costs == sorted(costs, reverse=True)


@pytest.mark.guest
def test_the_costs_of_protecting_stack_and_code_add_up():
    cost = {row.name.partition(", ")[2]: row.ours for row in rows("table 2: switch")}
    extra = {name: count - cost["unprotected"] for name, count in cost.items()}
    assert min(extra["stack"], extra["code"]) > cost["unprotected"]
    assert extra["stack and code"] == pytest.approx(extra["stack"] + extra["code"], rel=0.01)
    assert cost["all, paged"] == pytest.approx(cost["unprotected"], rel=0.1)


@pytest.mark.guest
def test_the_blocked_fft_under_paging_needs_at_most_half_of_the_papers_instructions():
    whole, *_ = rows("paging: blocked fft")
    assert (whole.size, whole.met) == (128 << 10, True)
    assert whole.ours <= whole.peer / 2


@pytest.mark.guest
def test_only_the_papers_size_has_the_papers_ratios_beside_it():
    some, full = rows("table 3: overhead", size=4096)
    assert 1 < some.ours < full.ours
    assert some.peer is full.peer is None


def test_an_array_that_is_no_power_of_two_is_refused():
    with pytest.raises(InputError, match="power of two"):
        rows("", size=100_000)
    assert rows("kernel size", size=100_000)

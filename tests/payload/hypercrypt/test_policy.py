"""The replacement policies' own object code, on the host."""

import random
from collections import deque

import pytest

from coldbench.defences.hypercrypt.bench.policies import compare_on
from coldbench.defences.hypercrypt.replay import FETCH, OPTIMUM, PUBLIC, load, replay
from coldbench.defences.hypercrypt.settings import POLICIES
from coldbench.errors import InputError

WINDOW = 128


def faults(trace, window, policy):
    return replay(trace, window, policy).faults


def wandering(seed, length=3000):
    """Loops, streams and scattered accesses, in turn."""
    draw, trace = random.Random(seed), []
    while len(trace) < length:
        start, size = draw.randrange(600), draw.randrange(1, 2 * WINDOW)
        pages = range(start, start + size)
        trace += [*pages] * draw.randrange(3) or draw.choices(pages, k=300)
    return trace


def by_queue(trace, second_chance):
    queue, used, count = deque(), {}, 0
    for page in trace:
        if page not in used:
            count += 1
            while len(used) == WINDOW:
                oldest = queue.popleft()
                if used.pop(oldest) and second_chance:
                    used[oldest] = False
                    queue.append(oldest)
            queue.append(page)
        used[page] = True
    return count


def by_looking_ahead(trace):
    next_use, count = {}, 0
    padded = trace + sorted(set(trace))
    for now, page in enumerate(trace):
        if page not in next_use:
            count += 1
            if len(next_use) == WINDOW:
                del next_use[max(next_use, key=next_use.get)]
        next_use[page] = padded.index(page, now + 1)
    return count


@pytest.mark.parametrize("seed", range(8))
def test_the_papers_policies_and_the_optimum_are_those_of_the_textbook(seed):
    trace = wandering(seed)
    assert faults(trace, WINDOW, "fifo") == by_queue(trace, second_chance=False)
    assert faults(trace, WINDOW, "second-chance") == by_queue(trace, second_chance=True)
    assert faults(trace, WINDOW, OPTIMUM) == by_looking_ahead(trace)
    assert replay(trace, WINDOW, "reuse").pages >= by_looking_ahead(trace)


def test_the_default_keeps_part_of_a_loop_that_defeats_second_chance():
    loop = [*range(1280)] * 20
    assert faults(loop, 1024, "second-chance") == len(loop)
    assert replay(loop, 1024, "reuse").pages < len(loop) / 2


def test_the_default_keeps_a_working_set_through_a_stream():
    trace = [
        page for n in range(20) for page in (*range(700), *range(700 + 2000 * n, 2700 + 2000 * n))
    ]
    assert faults(trace, 1024, "second-chance") == len(trace)
    assert replay(trace, 1024, "reuse").pages < len(set(trace)) + 0.5 * 19 * 700


@pytest.mark.parametrize("step", [1, -1])
def test_the_default_reads_ahead_along_public_pages_but_not_along_private_ones(step):
    run = range(5000)[::step]
    assert faults([page | PUBLIC for page in run], 1024, "reuse") < len(run) / 10
    assert replay(run, 1024, "reuse") == replay(run, 1024, "fifo")


def test_the_default_reads_ahead_in_a_repeat_but_only_of_the_last_four_windows():
    scattered = random.Random(1).sample(range(0, 1 << 20, 2), 6000)
    short, long = (replay(scattered[:length] * 4, 1024, "reuse") for length in (4000, 6000))
    assert short.faults < 4000 + 3 * 4000 / 4
    assert long.faults == long.pages


@pytest.mark.parametrize("policy", POLICIES)
def test_an_instruction_that_needs_thirty_pages_gets_them_all_at_once(policy):
    before = [page | FETCH for page in range(WINDOW)] * 50
    instruction = [*range(1000, 1030)]
    settled = faults(before + instruction * 3, WINDOW, policy)
    assert faults(before + instruction * 30, WINDOW, policy) == settled


def test_the_benchmark_sets_each_policy_beside_second_chance_and_the_optimum():
    rows = {row.name: row for row in compare_on({"boot": [*range(1280)] * 20})}
    ours, fifo = (rows[f"policy {name}, window 1024, all"] for name in ("reuse", "fifo"))
    pages = rows[f"pages of {ours.name}"]
    assert ours.ours < pages.limit < pages.ours < ours.target < ours.peer == fifo.ours
    assert ours.met


def test_bad_input_to_a_replay_is_refused(tmp_path):
    assert faults([], WINDOW, "reuse") == faults([], WINDOW, OPTIMUM) == 0
    (tmp_path / "short").write_bytes(b"12345")
    for call, reason in [
        (lambda: faults([1], 8, "fifo"), "a window has 128"),
        (lambda: faults([1], WINDOW, "lru"), "second-chance"),
        (lambda: load(tmp_path / "short"), "no trace"),
    ]:
        with pytest.raises(InputError, match=reason):
            call()

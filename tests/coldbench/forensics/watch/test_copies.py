"""Wherever a copy is left it is found and explained, and the same program passes once it wipes."""

from pathlib import Path

import pytest

import coldbench
from coldbench.forensics.watch.text import describe

COMPUTED = bytes((i**3 * 37 + i**2 * 11 + i * 101 + 7) % 256 for i in range(32))


def only_copy(result):
    assert (result.status, result.problems) == ("left", ()), describe(result)
    assert len(result.secrets[0].copies) == 1, describe(result)
    return result.secrets[0].copies[0]


def assert_wiped(result):
    assert (result.status, result.problems) == ("wiped", ()), describe(result)


@pytest.mark.parametrize(
    ("mode", "place", "when"),
    [
        ("live", "a live heap block of 104 bytes", "exit"),
        ("freed", "a freed heap block of 104 bytes", "exit"),
        ("arena", "a freed heap block of 104 bytes", "exit"),
        ("global", "/subject (", "exit"),
        ("shared", "shared", "exit"),
        ("dontdump", "hidden from core dumps", "exit"),
        ("unreadable", "unreadable", "exit"),
        ("thread", "the stack of thread 2", "exit"),
        ("ended-thread", "the stack of thread 2, which has ended", "exit"),
        ("ymm", "register ymm13 of thread 1", "exit"),
        ("child", "anonymous memory", "exit"),
        ("secretmem", "/memfd:secret", "exit"),
        ("munmap", "anonymous memory", "munmap"),
        ("madvise", "anonymous memory", "madvise"),
        ("mmap", "anonymous memory", "mmap"),
        ("mremap", "anonymous memory", "mremap"),
        ("brk", "the heap", "brk"),
        ("large", "a freed heap block of 1052656 bytes", "munmap"),
        ("exec", "anonymous memory", "exec"),
        ("thread-exec", "anonymous memory", "exec"),
    ],
)
def test_a_copy_is_found_until_it_is_wiped(subject, mode, place, when):
    copy = only_copy(coldbench.watch([subject, mode], writers=False))
    assert place in copy.place.text
    assert (copy.when, copy.given_back, copy.length) == (when, when != "exit", 32)
    assert copy.process == (2 if mode == "child" else 1)
    assert_wiped(coldbench.watch([subject, mode, "wipe"]))


def test_a_heap_that_fails_to_grow_gives_nothing_back(subject):
    assert_wiped(coldbench.watch([subject, "failed-brk"]))


def test_a_short_secret_comes_with_a_warning(subject):
    result = coldbench.watch([subject, "deaf"], [b"password1"])
    assert "only a whole copy is found" in result.notes[0]
    assert coldbench.watch([subject, "none"]).notes == ()


def test_a_copy_in_another_form_is_named(subject):
    assert only_copy(coldbench.watch([subject, "hex"], writers=False)).form == "hex"


@pytest.mark.parametrize(
    ("mode", "chain"),
    [
        ("munmap", ["copy", "leave", "give_back", "main"]),
        ("child", ["copy", "leave", "keep", "main"]),
        ("thread", ["copy", "leave", "on_stack"]),
    ],
)
def test_the_writer_is_named_with_its_callers(subject, mode, chain):
    writer = only_copy(coldbench.watch([subject, mode])).writer
    assert [each.function for each in writer if each.module == "subject"] == chain
    file, _, line = writer[0].source.partition(":")
    assert "to[i] =" in Path(file).read_text().splitlines()[int(line) - 1]


def test_a_leak_is_reported_even_if_its_writer_cannot_be_named(subject, tmp_path, monkeypatch):
    (tmp_path / "addr2line").symlink_to("/bin/false")
    monkeypatch.setenv("PATH", str(tmp_path))
    result = coldbench.watch([subject, "live"])
    assert only_copy(result).writer == () and "the search for it failed" in result.notes[0]


def test_a_static_program_without_source_lines_is_explained_too(build):
    static = build(Path(__file__).with_name("subject.c"), "static", "-O1", "-g0", "-static")
    copy = only_copy(coldbench.watch([static, "freed"], seen_at="call:leave"))
    assert "a freed heap block" in copy.place.text
    assert [(each.function, each.source) for each in copy.writer[:2]] == [
        ("copy", None),
        ("leave", None),
    ]
    assert_wiped(coldbench.watch([static, "freed", "wipe"]))


@pytest.mark.parametrize("words", [["bytewise"], ["readv"], ["file", "{secret}"], ["spawn"]])
def test_the_control_sees_a_secret_however_it_is_read(subject, words):
    result = coldbench.watch([subject, *words], draw="password")
    assert_wiped(result)
    assert result.secrets[0].seen == "when subject read it"


def test_a_computed_secret_needs_a_moment_at_which_it_is_seen(subject):
    def watch(**options):
        return coldbench.watch([subject, "computed"], [COMPUTED], **options)

    assert "never read secret #1" in watch().problems[0]
    assert watch(seen_at="call:main").problems == ("secret #1 was not in memory at call:main",)
    assert_wiped(watch(seen_at="call:forget"))


def test_one_unseen_secret_spoils_a_pass_but_not_a_leak(subject):
    result = coldbench.watch([subject, "none"], [COMPUTED], draw="bytes")
    assert [each.verdict for each in result.secrets] == ["wiped", "unproven"]
    assert result.status == "invalid"
    result = coldbench.watch([subject, "live"], [COMPUTED], draw="bytes", writers=False)
    assert result.status == "left"


@pytest.mark.parametrize(
    ("mode", "at", "status"),
    [
        ("none", "call:forget", "left"),
        ("none", "return:forget", "wiped"),
        ("none", "return:read", "left"),  # in the C library
        ("munmap", "return:copy", "left"),
        ("threads", "return:churn", "wiped"),
    ],
)
def test_a_function_is_a_moment(subject, mode, at, status):
    result = coldbench.watch([subject, mode], at=at, writers=False)
    assert (result.status, result.problems, result.ended) == (status, (), "exited with 0")
    assert mode != "threads" or result.looks == 3


def test_memory_given_back_counts_at_later_looks_only(subject):
    # The copy is made, and the key forgotten, before munmap; main forgets once more after it.
    result = coldbench.watch([subject, "munmap"], at="return:main", writers=False)
    assert only_copy(result).when == "munmap"
    assert_wiped(coldbench.watch([subject, "munmap", "wipe"], at="return:main"))


@pytest.mark.parametrize(
    ("at", "problem"),
    [
        ("return:forget", "return:forget came only before secret drawn was seen"),
        ("return:on_stack", "return:on_stack never came"),
        ("return:no_such", "no function is named no_such"),
        ("output:nothing", "output:nothing never came"),
        ("signal:usr2", "signal:SIGUSR2 never came"),
        ("time:1000", "time:1000 never came"),
    ],
)
def test_a_moment_that_does_not_come_after_the_secret_is_no_pass(subject, at, problem):
    result = coldbench.watch([subject, "early"], at=at)
    assert result.status == "invalid" and problem in result.problems[0]


@pytest.mark.parametrize("seen_at", ["output:loaded", "signal:USR1"])
def test_a_program_that_never_ends_is_judged_at_a_line(subject, seen_at):
    options = {"at": "output:locked", "seen_at": [seen_at, "signal:STOP"], "once": True}
    left = coldbench.watch([subject, "daemon"], writers=False, **options)
    assert only_copy(left).when == "output:locked"
    wiped = coldbench.watch([subject, "daemon", "wipe"], **options)
    assert_wiped(wiped)
    assert wiped.secrets[0].seen.lower() == f"at {seen_at}".lower().replace("usr", "sigusr")


def test_a_time_is_a_moment(subject):
    def watch(*words):
        # On a busy host the program may need longer to get as far as its wait.
        for seconds in (0.3, 3, 30):
            result = coldbench.watch([subject, *words], at=f"time:{seconds}", writers=False)
            if "waiting" in result.output:
                return result

    assert only_copy(watch("wait")).when.startswith("time:")
    assert_wiped(watch("wait", "wipe"))


def test_repeating_catches_a_leak_that_comes_and_goes(subject, tmp_path):
    assert_wiped(coldbench.watch([subject, "sometimes"], cwd=tmp_path))
    (tmp_path / "flag").unlink()
    result = coldbench.watch([subject, "sometimes"], cwd=tmp_path, repeat=4, writers=False)
    assert (result.status, result.runs, result.secrets[0].runs_left) == ("left", 4, 2)

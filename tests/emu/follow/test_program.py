"""Following data in a single program."""

import os
import random
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from coldbench.emu.follow.program import ProgramFollower, guest_command
from coldbench.emu.follow.routines import Action, Routine, Value, code_in
from coldbench.emu.trace.symbols import Symbols
from coldbench.errors import InputError

KEY = bytes(random.Random(3).sample(range(1, 256), 32))
KEPT = 0x10000000
WHOLE = set(range(32))


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subject")
    source = Path(__file__).with_name("subject.c")
    subprocess.run(["gcc", "-O1", "-w", source, "-o", folder / "subject"], check=True)
    (folder / "script").write_text("#!/bin/sh -e\ncat | ./subject filter\n")
    (folder / "script").chmod(0o755)
    (folder / "link").symlink_to(os.fsdecode(bytes(byte % 255 + 1 for byte in KEY[:5])))
    return folder / "subject"


@pytest.fixture
def follower():
    with ProgramFollower() as follower:
        yield follower


@pytest.fixture
def run(subject, follower):
    """Runs a case up to its first stop, and gives its process."""
    with ExitStack() as stack:

        def start(*words, by_value=True):
            reader, writer = os.pipe()
            stack.callback(os.close, reader)
            os.write(writer, KEY)
            os.close(writer)
            follower.know(KEY, 0) if by_value else follower.source(reader, 0)
            command = follower.command([str(subject), *words])
            process = subprocess.Popen(command, stdin=reader, cwd=subject.parent)
            stack.enter_context(process)
            stack.callback(process.kill)
            return stopped(process.pid)

        yield start


def stopped(pid):
    assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])
    return pid


def kept(follower, pid, secret=0, *, direct=True):
    pieces = follower.pieces(pid, KEPT, KEPT + 3 * 4096, [secret])
    return {p.address - KEPT + n for p in pieces if p.direct == direct for n in range(p.size)}


def routine(subject, name, action, size=Value(2), **more):  # noqa: B008
    symbols = subprocess.check_output(["nm", subject], text=True).split()
    code = code_in(subject, int(symbols[symbols.index(name) - 2], 16))
    return Routine(name, code, action, Value(0), size, **more)


@pytest.mark.parametrize(
    ("case", "marked"),
    [
        ("nothing", set()),
        ("encrypt", WHOLE),
        ("thread", WHOLE),
        ("signal", set(range(40))),
        ("programs", WHOLE),
        ("mappings", WHOLE),
        ("overwritten", {*range(8, 32), *range(64 + 5, 64 + 32)}),
    ],
)
def test_just_the_bytes_that_hold_the_key_are_marked(follower, run, case, marked):
    assert kept(follower, run(case)) == marked
    assert (follower.entered(), follower.unruled(), follower.gaps()) == ({0}, {}, [])


def test_a_source_marks_a_key_that_never_arrives_in_one_place(follower, run):
    assert kept(follower, run("encrypt", "bytewise", by_value=False)) == WHOLE


def test_a_length_is_marked_indirectly_and_marks_nothing_through_pointers(follower, run):
    pid = run("length")
    assert kept(follower, pid) == set()
    assert {0} <= kept(follower, pid, direct=False) <= set(range(8))


def test_an_operation_without_a_rule_marks_its_output_and_is_counted(follower, run):
    assert kept(follower, run("unruled")) == set(range(8))
    assert follower.unruled() == {"pfadd": 1}


def test_a_piece_has_its_writer_and_its_path(follower, run, subject):
    follower.start()
    pid = run("nested")
    path = follower.path(follower.pieces(pid, KEPT, KEPT + 1)[0].writer)
    symbols = Symbols({site for chain in path.chains for site in chain}, "", [subject])
    first, last = ([f.function for f in symbols.frames(chain)] for chain in path.chains)
    assert (path.entry, first[1], last[:4]) == ("input", "main", ["mix", "derive", "work", "main"])


@pytest.mark.parametrize(("case", "marked"), [("encrypt", set()), ("shield", WHOLE)])
def test_a_ciphers_output_is_cleared_only_if_its_key_was_secret(
    follower, run, subject, case, marked
):
    follower.add(routine(subject, "mix", Action.CLEAR, message=(Value(1), Value(2))))
    assert kept(follower, run(case)) == marked
    (use,) = follower.uses()
    assert (use.calls, use.size, use.secrets) == ((1, 0, set()) if marked else (1, 32, {0}))


def test_only_what_the_call_wrote_is_cleared(follower, run, subject):
    follower.add(routine(subject, "mix", Action.CLEAR, Value(plus=32)))
    assert kept(follower, run("short")) == set(range(8, 32))


def test_what_a_named_routine_gets_from_another_is_not_cleared(follower, run, subject):
    follower.add(routine(subject, "mix", Action.CLEAR))
    follower.add(routine(subject, "derive", Action.CLEAR, Value(plus=0)))
    assert kept(follower, run("nested")) == WHOLE


def test_a_routines_output_becomes_a_secret_of_its_own(follower, run, subject):
    follower.add(routine(subject, "derive", Action.MARK, Value(plus=16), secret=5))
    pid = run("nested")
    assert (kept(follower, pid, 5), kept(follower, pid, 0)) == (set(range(16)), set(range(16, 32)))


def test_output_is_unfinished_until_its_routine_returns(follower, run, subject):
    stop = routine(subject, "mix", Action.STOP)
    follower.add(stop, routine(subject, "derive", Action.CLEAR, Value(plus=32)))
    pid = run("nested")
    assert follower.stopped_at(pid) == stop
    assert guest_command(pid) == [str(subject), "nested"]
    assert [(p.size, p.unfinished) for p in follower.pieces(pid, KEPT, KEPT + 99)] == [(32, True)]
    registers = {each.name: each for each in follower.registers(pid)}
    assert registers["rdi"].value == KEPT.to_bytes(8, "little")
    assert any(any(each.marks) for each in registers.values())
    os.kill(pid, signal.SIGCONT)
    assert kept(follower, stopped(pid)) == set()
    assert follower.stopped_at(pid) is None


def test_an_eighth_secret_is_refused(follower):
    with pytest.raises(InputError, match="at most 7 secrets"):
        follower.know(KEY, 7)

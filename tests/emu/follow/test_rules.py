"""The engine's rules, checked against the host's own CPU.

Each instruction runs natively on several states that differ only in the marked bytes. Whatever then
differs in the results depends on them.
"""

import os
import random
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from coldbench.emu.follow.marks import mark_of
from coldbench.emu.follow.program import ProgramFollower

from .instruction_forms import FORMS, draw

HERE = Path(__file__).parent
# The layout of a state, for step.S and stepper.c. It begins with XSAVE's area.
STATES, SIZE = 0x10000000, 2048
FLOATS, VECTORS, HEADER, UPPER, GENERAL, FLAGS, WHICH, MEMORY = (
    32,
    160,
    512,
    576,
    832,
    960,
    1016,
    1024,
)
VARIANTS = 6


def places(*ranges):
    mask = np.zeros(SIZE, bool)
    for start, size in ranges:
        mask[start : start + size] = True
    return mask


def floats(size, count=8):
    return places(*((FLOATS + 16 * n, size) for n in range(count)))


REGISTERS = places((VECTORS, 240), (UPPER, 240), (GENERAL, 32), (GENERAL + 40, 80))
DATA = REGISTERS | places((MEMORY, 256))
OUTPUTS = DATA | floats(10)
FLAG_BYTES = places((FLAGS, 2))


def random_states(count, generator):
    states = generator.integers(0, 256, (count, SIZE), np.uint8)
    # Zeros, equal operands and ordinary numbers are too rare among random bytes.
    for share, values in ((5, [0, 0, 0, 1, 0xFF]), (4, [0x3F, 0x40, 0x41])):
        states[::share] = generator.choice(values, states[::share].shape)
    # By design a look-up does not mark a word that looks like a pointer, so the tables have none.
    words = states[:, MEMORY:].view("<i8")
    words[(words << 16 >> 16 == words) & (words << 31 >> 31 != words)] ^= 1 << 52
    states[:, :FLOATS] = states[:, HEADER:UPPER] = 0
    # The default control words, with six numbers between 1 and 16 on x87's stack.
    states[:, 0:2], states[:, 4], states[:, 24:26] = (0x7F, 0x03), 0x3F, (0x80, 0x1F)
    states[:, HEADER] = 7
    for at in range(FLOATS, VECTORS, 16):
        states[:, at + 7] |= 0x80
        states[:, at + 8], states[:, at + 9] = states[:, at + 8] % 3, 0x40
    return states


def stopped(process):
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


def run_natively(program, states, file):
    states.tofile(file)
    subprocess.run([program, file], check=True)
    results = np.fromfile(file, np.uint8).reshape(states.shape)
    # The CPU stores nothing of a part that is all zeros, and says so in the header.
    for bit, (start, end) in enumerate([(FLOATS, VECTORS), (VECTORS, 416), (UPPER, GENERAL)]):
        results[results[:, HEADER] >> bit & 1 == 0, start:end] = 0
    return results


def run_followed(program, states, marks, file):
    states.tofile(file)
    with ProgramFollower() as follower:
        follower.start()
        with subprocess.Popen(follower.command([str(program), str(file), "stop"])) as process:
            try:
                stopped(process)
                with follower.area(process.pid) as area:
                    area.write(STATES, marks.tobytes())
                    process.send_signal(signal.SIGCONT)
                    stopped(process)
                    after = np.frombuffer(area.marks(STATES, marks.size), np.uint8)
            finally:
                process.kill()
        return after.reshape(marks.shape), follower.unruled()


def build(texts, folder):
    bodies = (f"i{n}: {text}; ret" for n, text in enumerate(texts))
    table = (f".quad i{n}" for n in range(len(texts)))
    lines = [".intel_syntax noprefix", *bodies, ".data", ".globl instructions", "instructions:"]
    (folder / "all.s").write_text("\n".join([*lines, *table, ""]))
    sources = [HERE / "stepper.c", HERE / "step.S", folder / "all.s"]
    subprocess.run(["gcc", "-O1", "-Wa,--noexecstack", *sources, "-o", folder / "all"], check=True)
    return folder / "all"


def check(seed, draws, inputs, folder):
    """Returns the instructions that mark too little, those that mark too much, and the unruled."""
    chooser, generator = random.Random(seed), np.random.default_rng(seed)
    forms = FORMS * draws
    texts = [draw(form, chooser) for form in forms]
    program = build(texts, folder)
    which = np.repeat(np.arange(len(forms), dtype="<u4"), inputs)
    states = random_states(len(which), generator)
    states[:, WHICH : WHICH + 4] = which.view(np.uint8).reshape(-1, 4)

    # An x87 number must stay valid, so the top of its mantissa is never marked.
    mmx = np.array([" mm" in text for text in texts])[which, None]
    markable = DATA | FLAG_BYTES | np.where(mmx, floats(8, 7), floats(7, 6))
    chance = generator.integers(0, 256, states.shape, np.uint8)
    density = generator.choice([8, 30, 100], (len(states), 1))
    marked, other = markable & (chance < density), markable & (chance > 230)
    marks = (marked * np.uint8(mark_of(0))) | (other * np.uint8(mark_of(3)))
    after, unruled = run_followed(program, states, marks, folder / "states")

    results = run_natively(program, states, folder / "states")
    bits = np.zeros_like(states)
    for variant in range(VARIANTS):
        flips = generator.integers(0, 256, states.shape, np.uint8) if variant else np.uint8(0xFF)
        bits |= results ^ run_natively(program, states ^ flips * marked, folder / "states")
    defined = np.array([form.flags for form in forms], "<u2")[which, None]
    bits[:, FLAG_BYTES] &= defined.view(np.uint8)
    changed = bits != 0
    assert changed[:, DATA].any(axis=1).mean() > 0.99

    def offenders(wrong):
        return {
            texts[which[n]]: np.flatnonzero(wrong[n]).tolist()
            for n in np.flatnonzero(wrong.any(axis=1))
        }

    carried = after & 1 == 1
    exact = np.array([form.exact for form in forms])[which, None]
    missed = changed & ~carried & (OUTPUTS | FLAG_BYTES)
    return offenders(missed), offenders(carried & ~changed & OUTPUTS & exact), unruled


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return check(1, draws=1, inputs=7, folder=tmp_path_factory.mktemp("rules"))


def test_every_byte_that_changes_with_a_marked_input_is_marked(outcome):
    assert outcome[0] == {}


def test_moves_shuffles_and_zeroing_mark_only_what_changes(outcome):
    assert outcome[1] == {}


def test_all_these_instructions_have_rules(outcome):
    assert outcome[2] == {}


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 12))
def test_the_rules_hold_for_many_more_instructions_and_inputs(seed, tmp_path):
    assert check(seed, draws=3, inputs=9, folder=tmp_path) == ({}, {}, {})

import random
import subprocess

import pytest

from coldbench.emu.machine import MachineConfig
from coldbench.emu.trace.symbols import Symbols
from coldbench.emu.trace.tracer import Pattern, Site, Tracer
from coldbench.sizes import MIB

SECRET = random.Random(5).randbytes(32)
SOURCE, ZEROS, TARGET = 8 * MIB, 9 * MIB, 10 * MIB - 13  # The target straddles two pages.


@pytest.fixture
def traced(boot, puppet_image, tmp_path):
    with Tracer([Pattern(SECRET, 8)]) as tracer:
        config = tracer.equip(MachineConfig(puppet_image, tmp_path, memory=32 * MIB))
        machine = boot(plugin=config.plugin)
        machine.write(SOURCE, SECRET)

        def functions(chain):
            symbols = Symbols(chain, "", [puppet_image.with_suffix(".elf")])
            return [frame.function for frame in symbols.frames(chain)]

        yield machine, tracer, functions


@pytest.mark.guest
@pytest.mark.parametrize(
    ("command", "function"), [("B", "copy_bytes"), ("V", "copy_vector"), ("S", "copy_string")]
)
def test_copy_and_its_wipe_are_reported_with_their_call_chains(traced, command, function):
    machine, tracer, functions = traced
    machine.ask(command, TARGET, SOURCE)
    machine.ask("B", TARGET, ZEROS)
    *stores, wipe = tracer.events()
    assert {event.copy for event in (*stores, wipe)} == {0}
    assert (stores[-1].address, stores[-1].size, wipe.size) == (TARGET, 32, 0)
    assert functions(stores[-1].chain)[:3] == [function, "obey", "guest_main"]
    assert functions(wipe.chain)[0] == "copy_bytes"


@pytest.mark.guest
def test_one_register_counts_and_a_value_not_watched_for_still_has_a_last_writer(traced):
    machine, tracer, functions = traced
    machine.ask("V", ZEROS, SOURCE + 1000)
    machine.ask("w", SOURCE + 64, int.from_bytes(SECRET[11:19], "little"))
    tracer.stop()
    machine.ask("S", ZEROS, SOURCE)
    assert (SOURCE + 64, 11, 8) in [(e.address, e.offset, e.size) for e in tracer.events()]
    assert functions(tracer.last_writer(ZEROS + 8))[0] == "copy_vector"


@pytest.mark.guest
@pytest.mark.parametrize(
    ("after", "flushed"),
    [
        ([], False),
        ([("f", TARGET, 3)], False),
        ([("f", TARGET, 3), ("f", TARGET + 31, 0)], True),
        ([("F",)], True),
        ([("N", TARGET, 0), ("N", TARGET + 16, 0)], True),
    ],
)
def test_a_wipe_reaches_dram_only_once_each_of_its_lines_is_flushed(traced, after, flushed):
    machine, tracer, _ = traced
    machine.ask("B", TARGET, SOURCE)
    machine.ask("F")
    machine.ask("B", TARGET, ZEROS)
    for command in after:
        machine.ask(*command)
    *_, wipe = tracer.events()
    machine.ask("w", TARGET + 40, 1)  # A neighbour in the last line changes nothing.
    assert tracer.flushed_since(wipe, TARGET, 32) == tracer.blank_in_dram(TARGET, 32) == flushed


def test_code_that_two_files_share_is_named_after_the_one_that_was_running(tmp_path):
    (tmp_path / "a.s").write_text(".p2align 12; shared: .fill 64, 1, 0x90; own: .fill 64, 1, OWN")
    for name, own, kind in (
        ("fixed", 1, "-static"),
        ("other", 2, "-shared"),
        ("right", 3, "-shared"),
    ):
        command = ["gcc", "-nostdlib", kind, f"-Wa,--defsym=OWN={own}", "a.s", "-o", name]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    base, kernel = 0x7F00_0000_0000, Site(0xFFFFFFFF81001004, b"")
    chain = (Site(base, b"\x90" * 64), Site(base + 64, b"\3" * 64), kernel)
    symbols = Symbols(chain, "", [tmp_path / name for name in ("fixed", "other", "right")])
    assert [frame.module for frame in symbols.frames(chain)] == ["right", "right"]


def test_kernel_chain_is_named_from_kallsyms_and_ends_at_an_interrupt():
    kallsyms = (
        "ffffffff81000000 T interrupted\nffffffff81001000 T asm_common_interrupt\n"
        "ffffffffc0000000 t handler\t[driver]\n"
    )
    chain = [Site(at, b"") for at in (0xFFFFFFFFC0000010, 0xFFFFFFFF81001004, 0xFFFFFFFF81000008)]
    assert [str(frame) for frame in Symbols(chain, kallsyms, []).frames(chain)] == [
        "handler+0x10 (driver)",
        "asm_common_interrupt+0x4 (kernel)",
    ]

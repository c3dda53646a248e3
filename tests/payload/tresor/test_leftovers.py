"""What the module leaves behind after a derivation or a panic, each time beside a mutant."""

import re

import pytest

from coldbench.defences.tresor import build, keys, scratch
from coldbench.defences.tresor.driver import SYSFS
from coldbench.emu.qemu.debugger import debugging

pytestmark = pytest.mark.guest

CARELESS = "kept-scratch+kept-stack+kept-nmi-stacks+no-flush"
PASSWORD, SALT = "correct horse", "0123456789abcdef"
KEY = keys.derive(PASSWORD, SALT.encode(), 100)
FAST = f"salt={SALT} iterations=100"
SUBMIT = f"echo {PASSWORD} > {SYSFS}/password"
STACK_SIZE = 16 << 10

both = pytest.mark.parametrize("mutant", [None, CARELESS], ids=["shipped", "mutant"])


@pytest.fixture(scope="module")
def lab(start_lab):
    with start_lab(mutants=[CARELESS], cpus=1) as guest:
        yield guest


def addresses(lab, *names):
    table = lab.say(f"grep -wE '{'|'.join(names)}' /proc/kallsyms").splitlines()
    found = {line.split()[2]: int(line.split()[0], 16) for line in table}
    return [found[name] for name in names]


def words_below(debugger, top):
    """Those of the KiB below `top` that are not zero, each with its place."""
    memory = debugger.read(top - 1024, 1024)
    return {(at, memory[at : at + 8]) for at in range(0, 1024, 8) if any(memory[at : at + 8])}


@both
def test_the_derivations_scratch_is_wiped(lab, mutant):
    lab.load(FAST, mutant=mutant)
    lab.run(SUBMIT)
    regions = scratch.regions(lab, build.module(mutant))
    kept = b"".join(lab.machine.read(region.address, region.size) for region in regions)
    assert KEY in kept if mutant else set(kept) == {0}


@both
def test_the_derivation_leaves_nothing_on_its_stack_or_an_nmis(lab, mutant):
    lab.load(FAST, mutant=mutant)
    store, hashing, nmi, wiping, wiping_others = addresses(
        lab, "password_store", "sha256_final", "asm_exc_nmi", "wipe_stacks", "on_each_cpu_cond_mask"
    )
    with debugging(lab.machine) as debugger:
        job = lab.start(SUBMIT)
        debugger.run_to(store)
        caller = int.from_bytes(debugger.read(debugger.rsp, 8), "little")
        debugger.run_to(hashing)
        lab.machine.nmi()
        debugger.run_to(nmi)
        nmi_top = debugger.rsp
        debugger.run_to(wiping)
        top = debugger.rsp
        dead, saved = words_below(debugger, top), words_below(debugger, nmi_top)
        debugger.run_to(wiping_others)
        left = dead & words_below(debugger, top)
        debugger.run_to(caller)
        still_saved = words_below(debugger, nmi_top)
    lab.collect(job)
    assert lab.key_on(0) == KEY
    assert min(len(dead), len(saved)) > 20
    # Calls and interrupts go on using the task's stack, so a few words can come back or change.
    assert (len(left) > len(dead) / 4) == bool(mutant)
    assert still_saved == (saved if mutant else set())


@both
def test_each_wipe_is_flushed_from_the_cache(lab, mutant):
    """The emulator has no cache, so this listens to what the module asks Linux to flush."""
    lab.load(FAST, mutant=mutant)
    heard = lab.say(
        f"""cd /sys/kernel/tracing; [ -e trace ] || mount -t tracefs none .; cd $PWD
        echo 'p:flush clflush_cache_range size=%si:u32' > kprobe_events
        echo > trace; echo 1 > events/kprobes/enable
        {SUBMIT}
        echo 0 > events/kprobes/enable; cat trace"""
    )
    sizes = [int(size) for size in re.findall(r"size=(\d+)", heard)]
    regions = scratch.regions(lab, build.module(mutant))
    own = sum(region.size for region in regions if region.name == "scratch")
    # The check value, the scratch, sysfs's buffer, and the stacks of the task, NMI and MCE.
    wipes = [16, own, len(PASSWORD) + 1, STACK_SIZE, STACK_SIZE // 2, STACK_SIZE // 2]
    assert sizes == ([] if mutant else wipes)


@pytest.mark.parametrize("mutant", [None, pytest.param("kept-in-panic", marks=pytest.mark.long)])
def test_a_panic_clears_the_key_on_every_cpu(start_lab, mutant):
    with start_lab(mutants=[mutant], cpus=2) as lab:
        lab.load(key=KEY, mutant=mutant)
        assert [lab.key_on(cpu) for cpu in (0, 1)] == [KEY, KEY]
        lab.start("echo c > /proc/sysrq-trigger")
        lab.machine.expect("end Kernel panic", stage="panicking")
        assert [lab.key_on(cpu) for cpu in (0, 1)] == [KEY if mutant else bytes(32)] * 2

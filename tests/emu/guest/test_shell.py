"""Commands, the console and sleep, in a guest with something of everything added."""

import time

import pytest

from coldbench.emu.guest import (
    CommandError,
    GuestFile,
    GuestSpec,
    Module,
    SleepRefusedError,
    build_module,
)
from coldbench.errors import BrokenError

pytestmark = pytest.mark.guest

ALL_BYTES = bytes(range(256)) * 40
GREETER = """
#include <linux/crc8.h>
#include <linux/module.h>
#include "shared/greeting.h"
static char *whom;
module_param(whom, charp, 0);
DECLARE_CRC8_TABLE(table);
static int __init start(void)
{
    crc8_populate_msb(table, 7); /* from a stock module */
    pr_info(GREETING " %s %d\\n", whom, table[1]);
    return 0;
}
module_init(start);
MODULE_LICENSE("GPL");
"""


@pytest.fixture(scope="module")
def guest(booted, tmp_path_factory, slow_port):
    sources = tmp_path_factory.mktemp("module")
    (sources / "greeter.c").write_text(GREETER)
    (sources / "greeting.h").write_text('#define GREETING "hello"\n')
    module = build_module(
        sources / "greeter.c", includes={"shared/greeting.h": sources / "greeting.h"}
    )
    spec = GuestSpec(
        kernel_args=("coldbench_marker=1",),
        modules=("loop max_loop=3",),
        extra_modules=(Module(module, "whom=owner"), slow_port),
        packages=("tpm2-tools",),
        files=(
            GuestFile("/usr/bin/greet", b"#!/bin/sh\necho hello\n", executable=True),
            GuestFile("/data/all bytes", ALL_BYTES),
        ),
    )
    with booted(spec) as guest:
        yield guest


def test_a_command_gives_its_status_and_both_outputs(guest):
    result = guest.run("echo out; echo err >&2; exit 3", check=False)
    assert (result.status, result.output) == (3, "out\nerr\n")
    assert guest.run("kill -9 $$", check=False).status == 137


def test_a_failed_command_names_its_stage_and_cause(guest):
    with pytest.raises(CommandError, match=r"reading: exit status 1: .*No such file"):
        guest.run("cat /absent", stage="reading")


def test_a_hung_command_names_its_stage_and_log_and_blocks_no_other(guest):
    with pytest.raises(BrokenError, match=r"dozing: timed out after 0.2 s; see .*serial.log"):
        guest.run("sleep 1000", stage="dozing", timeout=0.2)
    assert guest.run("echo next").output == "next\n"


def test_commands_run_side_by_side(guest):
    guest.run("mkfifo /tmp/pipe")
    reader = guest.start("cat /tmp/pipe")
    guest.run("echo through > /tmp/pipe")
    assert guest.collect(reader).output == "through\n"


def test_the_command_channel_stays_out_of_the_kernel_log(guest):
    guest.run("echo only-on-the-channel")
    assert "only-on-the-channel" not in guest.machine.console.text


def test_files_arrive_and_are_copied_out_unchanged(guest):
    assert guest.run("greet").output == "hello\n"
    assert guest.fetch("/data/all bytes") == ALL_BYTES


def test_arguments_and_modules_reach_the_kernel(guest):
    assert b"coldbench_marker=1" in guest.fetch("/proc/cmdline")
    assert guest.fetch("/sys/module/loop/parameters/max_loop") == b"3\n"
    assert "hello owner 7" in guest.run("dmesg | grep hello").output


def test_the_iommu_driver_is_off_by_default(guest):
    assert guest.run("ls /sys/class/iommu").output == ""


def test_an_added_package_reaches_the_tpm(guest):
    pcr = guest.run("tpm2_pcrread -T device:/dev/tpmrm0 sha256:17").output
    assert "F" * 64 in pcr


def test_each_prompt_gets_its_own_answer_even_if_they_look_alike(guest):
    ask = "printf 'Word: '; read -s word; echo; echo $word >> /tmp/words"
    guest.console(f"{ask}; {ask}", [("Word:", "One!"), ("Word:", "two_2")])
    assert guest.fetch("/tmp/words") == b"One!\ntwo_2\n"


def test_a_console_command_that_fails_before_it_asks_shows_the_screen(guest):
    with pytest.raises(CommandError, match="exit status 4: no such volume"):
        guest.console("echo no such volume; exit 4", [("Password", "unused")])


def test_a_refused_sleep_says_why_and_the_guest_runs_on(guest):
    with pytest.raises(SleepRefusedError, match=r"(?s)Invalid argument.*the reason"):
        guest.sleep("echo the reason > /dev/kmsg; echo nap > /sys/power/state")
    assert guest.run("echo awake").output == "awake\n"


def test_the_channel_and_a_running_command_survive_sleep(guest):
    waiting = guest.start("until [ -e /tmp/woken ]; do usleep 50000; done; echo still here")
    guest.sleep()
    with pytest.raises(BrokenError, match="the guest is asleep"):
        guest.run("true")
    guest.wake()
    guest.run("touch /tmp/woken")
    assert guest.collect(waiting).output == "still here\n"


def test_an_answer_just_after_a_wake_waits_for_the_keyboard(guest):
    guest.sleep()
    guest.wake()
    guest.console("read -p Word: word; test $word = whole", [("Word:", "whole")])


def test_linux_is_told_the_true_rate_of_its_clock(guest):
    def now():
        earliest = time.monotonic()
        uptime = float(guest.run("cat /proc/uptime").output.split()[0])
        return earliest, uptime, time.monotonic()

    start, first, started = now()
    guest.run("sleep 1")
    ending, last, end = now()
    assert ending - started - 0.05 < last - first < end - start + 0.05


def test_suspend_to_idle_lasts_until_the_wake_and_leaves_s3_as_it_was(guest):
    with pytest.raises(SleepRefusedError, match="busy"):
        guest.sleep("echo busy; false", to_idle=True)
    guest.sleep(to_idle=True)
    assert (guest.asleep, guest.machine.asleep) == (True, False)
    with pytest.raises(BrokenError, match="asleep"):
        guest.run("true")
    guest.wake()
    guest.sleep()
    assert guest.machine.asleep
    guest.wake()


def test_guest_that_leaves_suspend_to_idle_by_itself_is_caught(guest):
    guest.machine.console.skip()
    guest.run("echo enabled > /sys/bus/serio/devices/serio0/power/wakeup")
    guest.wait_for_keyboard()
    guest.sleep(to_idle=True)
    guest.type(" ")
    guest.machine.expect("resume from suspend-to-idle\n", stage="waking by a key")
    with pytest.raises(BrokenError, match="by itself"):
        guest.wake()
    guest.resumed()


def test_a_panic_ends_the_wait_with_its_cause(guest):
    """Last, because it ends the guest."""
    with pytest.raises(BrokenError, match="crashing: Kernel panic - not syncing: sysrq"):
        guest.run("echo c > /proc/sysrq-trigger", stage="crashing")

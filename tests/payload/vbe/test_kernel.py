"""What the patched kernel does for a marked process, each time beside an unmarked one."""

from contextlib import contextmanager

import pytest

from coldbench.defences.vbe import build, marking, power
from coldbench.defences.vbe.driver import PACKAGES
from coldbench.defences.vbe.marking import MARKER, SHELL
from coldbench.emu.guest import Guest, GuestSpec, prepare
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError

pytestmark = pytest.mark.guest

IS_MARKED = "/bin/grep -c Volatile:.1 /proc/self/status || true"


@pytest.fixture(scope="module")
def lab(start_lab):
    with start_lab(cpus=2) as started:
        yield started


def as_nobody(lab, command):
    return lab.guest.run(f"su -s /bin/sh nobody -c '{command}'", check=False)


def test_nothing_that_a_marked_process_holds_or_sends_is_in_ram(lab):
    lab.guest.run("plain keep 2001 && marked keep 2002")
    plain, marked = lab.found_in_ram(2001, 2002)
    assert plain == lab.places("user", "registers", "ipc", "keys")
    assert marked == set()


def test_cryptsetup_hands_over_the_volumes_key_through_a_keyring(lab):
    assert " :64:logon:cryptsetup:" in lab.output("dmsetup table vault")


def test_fork_exec_scripts_and_interpreters_carry_the_mark(lab):
    lab.guest.run(f"""cd /tmp
        printf '#!/bin/sh\\n{IS_MARKED}\\n' | tee script > unmarked-script
        printf '#!{SHELL}\\n{IS_MARKED}\\n' > interpreted
        chmod +x *script interpreted""")
    marking.mark(lab.guest, ["/tmp/script"])
    commands = [f"{SHELL} -c '/bin/sh -c \"{IS_MARKED}\"'", "/tmp/script", "/tmp/interpreted"]
    assert [lab.output(command) for command in commands] == ["1", "1", "1"]
    assert [lab.output(command) for command in (IS_MARKED, "/tmp/unmarked-script")] == ["0", "0"]


def test_unprivileged_user_can_neither_set_nor_shed_the_marker(lab):
    lab.guest.run("cd /tmp; cp /usr/bin/getfattr own; cp own other; chown nobody own other")
    marking.mark(lab.guest, ["/tmp/own"])
    for command in (f"setfattr -n {MARKER} /tmp/other", f"setfattr -x {MARKER} /tmp/own"):
        assert "Operation not permitted" in as_nobody(lab, f"/usr/bin/{command}").output
    assert as_nobody(lab, "chmod 700 /tmp/own && echo >> /tmp/own").status == 0
    assert MARKER in as_nobody(lab, f"/tmp/own -n {MARKER} /tmp/own").output
    loader = "/lib64/ld-linux-x86-64.so.2"
    assert as_nobody(lab, f"{loader} /tmp/other --version").status == 0
    assert "failed to map" in as_nobody(lab, f"{loader} /tmp/own --version").output
    assert lab.output(f"{SHELL} -c \"su -s /bin/sh nobody -c '{IS_MARKED}'\"") == "1"


def test_crash_dumps_neither_a_marked_process_nor_a_volatile_mapping(lab):
    lab.guest.run("""mkdir /tmp/cores; cd /tmp/cores; ulimit -c unlimited
        echo core.%e > /proc/sys/kernel/core_pattern
        for pid in $(plain keep 2003 > pids; marked keep 2004 >> pids; cat pids); do
            kill -ABRT $pid
            while [ -e /proc/$pid ]; do usleep 20000; done
        done
        cat core.* | dd of=/dev/vdc bs=1M conv=fsync""")
    assert lab.output("ls /tmp/cores").split() == ["core.plain", "pids"]
    plain, marked = lab.found(lab.disk, 2003, 2004)
    assert plain == lab.places("user", "registers")
    assert marked == set()


def test_memory_pressure_swaps_out_only_what_is_not_volatile(lab):
    lab.guest.run("""set -e
        plain keep 2005; marked keep 2006
        mkswap /dev/vdc; swapon /dev/vdc
        plain hog 260
        swapoff /dev/vdc""")
    plain, marked = lab.found(lab.disk, 2005, 2006)
    assert {"heap", "anonymous"} <= plain <= lab.places("user") | {"tmpfs"}
    assert marked == set()
    assert lab.victim.intact()


def test_marked_process_cannot_take_the_machine_down_with_its_own_stack(lab):
    refusal = lab.guest.run(f"{SHELL} -c 'echo mem > /sys/power/state'", check=False)
    assert "Operation not permitted" in refusal.output


def test_power_failure_removes_marked_processes_however_they_wait_and_spares_the_rest(lab):
    guest = lab.guest
    survivor = lab.output("mkfifo /run/mapping /run/queue; plain keep 2007")
    ask = f"kill -USR1 {survivor}; cat /run/mapping"
    assert lab.output(ask) == "data"
    guest.run(f"""marked keep 2009; marked wait
        sleep 10000 <> /run/queue &
        {SHELL} -c 'echo lost > /run/queue'""")
    before = marking.counts(guest)

    power.fail(guest)
    guest.machine.wake()
    power.await_recovery(guest)
    power.check_recovery(guest)

    assert lab.output("pidof marked app openssl password-agent || echo gone") == "gone"
    assert lab.output(ask) == "zeros"
    for file in ("/run/queue", "/mnt/vault/file-data", "/dev/mapper/vault"):
        assert "Input/output error" in guest.run(f"dd if={file} of=/dev/null", check=False).output
    revoked = lab.output("grep -E 'probe-200[79]' /proc/keys | awk '{print $9, $2 ~ /R/}' | sort")
    assert revoked.splitlines() == ["probe-2007: 0", "probe-2009: 1"]
    after = marking.counts(guest)
    assert after["tasks_removed"] >= 14
    assert after["pages"] < before["pages"] / 5
    lab.driver.after_wake(lab.victim)
    assert lab.victim.intact()


@contextmanager
def booted(folder, firmware_sets=None, **hardware):
    """`firmware_sets` is the setting of emu/seabios/patches/04."""
    if firmware_sets is not None:
        option = ("-fw_cfg", f"name=opt/org.seabios/sme,string={firmware_sets}")
        hardware |= {"sme": True, "extra_args": option}
    spec = GuestSpec(kernel=build.kernel(), packages=PACKAGES)
    image = prepare(spec, None, folder, memory=256 << 20, tpm=False, iommu=False, **hardware)
    with QemuMachine(image.config) as machine:
        guest = Guest(machine, image)
        guest.boot()
        marking.copy_applets(guest)
        yield guest


@pytest.mark.parametrize("firmware_sets", [None, 0], ids=["no SME", "SME left off"])
def test_marked_program_does_not_start_without_sme(tmp_path, firmware_sets):
    with booted(tmp_path, firmware_sets, cpus=1) as guest:
        guest.run(f"{SHELL} -c true")
        marking.mark(guest, [SHELL])
        assert "No such device" in guest.run(f"{SHELL} -c true", check=False).output


def test_cpu_whose_sme_the_firmware_left_off_does_not_come_online(tmp_path):
    """The guest's init starts the other CPUs, and gives up if one fails."""
    with pytest.raises(BrokenError, match="kill init"), booted(tmp_path, 1, cpus=2):
        pass
    assert "SME off on CPU 1" in next(tmp_path.rglob("serial.log")).read_text()


def test_kernel_stops_if_the_firmware_leaves_sme_off_at_power_up(tmp_path):
    with booted(tmp_path, 1, cpus=1) as guest:
        power.fail(guest)
        guest.machine.wake()
        guest.machine.expect("panic.*SME off at power-up", stage="powering up")


@pytest.mark.long
@pytest.mark.parametrize("data_set", ["registers", "ipc", "tty", "keys"])
def test_each_of_the_kernels_data_sets_is_needed(start_lab, data_set):
    with start_lab(mutant=f"plain-{data_set}") as lab:
        lab.guest.run("marked keep 2008")
        assert lab.found_in_ram(2008) == [lab.places(data_set)]

"""TRESOR as a defence: its runs, its limits, and the paper's experiments."""

import pytest

from coldbench.defences.tresor.bench import nmi, table4
from coldbench.defences.tresor.bench.victims import booted, search_memory
from coldbench.defences.tresor.driver import PROMPT, UNLOCKED, own_password
from coldbench.emu.guest import MOUNT_POINT, Guest
from coldbench.errors import InputError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

guest, long = pytest.mark.guest, pytest.mark.long

OWN = ("disk-key", "round-keys", "tresor-password")
HEAVY_IO = f"""for cpu in 1 2; do
    taskset $cpu sh -c "cd {MOUNT_POINT}; while true; do
        dd if=/dev/zero of=load$cpu bs=1M count=2 oflag=direct conv=notrunc
        dd if=load$cpu of=/dev/null bs=1M iflag=direct
    done" >/dev/null 2>&1 &
done"""
ANOTHER_MIB = """sectors() { awk '{ print $3 + $7 }' /sys/block/vdb/stat; }
goal=$(($(sectors) + 2048)); until [ $(sectors) -ge $goal ]; do usleep 10000; done"""


@guest
def test_a_cold_boot_gets_the_file_data_but_not_the_disk_key(coldbench_run):
    run = coldbench_run("tresor", "cold-boot", memory="256M")
    assert_protected(run, *OWN)
    assert_leaked(run, "file-data")
    assert run.secret("round-keys").control_longest_match >= 16


@guest
def test_twenty_images_under_heavy_io_hold_no_key_round_key_or_password():
    with booted("tresor", cpus=2) as victim:
        own = [secret for secret in victim.secrets() if secret.name in OWN]
        victim.guest.run(HEAVY_IO)
        for _ in range(20):
            victim.guest.run(ANOTHER_MIB)
            for found in search_memory(victim, own):
                # Six bytes match by chance in one such test of some hundreds; seven never do.
                assert not found.leaked
                assert found.longest_match < max(7, found.chance_level + 1)


@guest
def test_an_nmi_at_any_instruction_of_the_key_load_is_scrubbed():
    made = nmi.deliveries()
    assert len({each.offset for each in made}) == 10
    assert not any(each.leaked for each in made)
    assert [each.exposure > 0 for each in made] == [False] * 2 + [True] * 8


@guest
@long
def test_without_the_scrub_an_nmi_leaks():
    assert [each.leaked for each in nmi.deliveries("no-scrub")] == [False] * 2 + [True] * 8


@guest
@long
def test_a_device_that_writes_ram_makes_the_kernel_give_up_the_key(coldbench_run):
    run = coldbench_run("tresor", "dma", memory="256M", settings={"implant": True})
    assert_claims_hold(run)
    assert_leaked(run, "disk-key")


@guest
@long
def test_the_wipes_reach_dram_but_a_mutants_stay_in_the_cache(coldbench_run):
    assert_claims_hold(coldbench_run("tresor", "dirty-cache", memory="256M", cpus=1))


@guest
@long
def test_a_wrapped_key_is_protected_across_sleep_with_the_papers_derivation(coldbench_run):
    settings = {"key": "wrapped", "kdf": "paper"}
    run = coldbench_run("tresor", "cold-boot", state="asleep", memory="256M", settings=settings)
    assert_protected(run, *OWN)


@guest
def test_with_hypnoguard_the_disk_key_is_safe_awake_and_everything_asleep(coldbench_victim):
    """`file-data`, which leaks awake, shows that the search works; the long test has controls."""
    victim = coldbench_victim("hypnoguard+tresor", memory="256M")

    def leaked():
        return {each.name for each in search_memory(victim, victim.secrets()) if each.leaked}

    awake = leaked()
    assert "file-data" in awake
    assert not awake & set(OWN)
    victim.sleep()
    assert not leaked()
    assert victim.unlock()
    assert victim.intact()


@guest
@long
def test_hypnoguard_and_tresor_run_as_one_defence_on_a_usb_keyboard(coldbench_run):
    usb = {"keyboard": "usb-hub"}
    assert_protected(coldbench_run("hypnoguard+tresor", "cold-boot", memory="256M", settings=usb))


@guest
@long
def test_table_4_finds_tresors_key_nowhere_and_the_guest_comes_back_from_hibernation():
    with booted("tresor") as victim:
        table = table4.longest_matches(victim)
        assert len(table) == 8
        assert not any(found.leaked for found in table.values())

        machine = victim.machine
        machine.power_on()
        again = Guest(machine, victim.guest.image)
        again.wait_until_ready()
        again.start(table4.NAME_RESUME_DEVICE)
        machine.expect(PROMPT, stage="coming back from hibernation")
        again.type(own_password(victim.scenario) + "\n")
        machine.expect(UNLOCKED, stage="unlocking")


@guest
@long
def test_table_4_finds_the_kernels_own_key_in_ram_and_in_the_hibernation_image():
    with booted("none") as victim:
        leaks = {cell for cell, found in table4.longest_matches(victim).items() if found.leaked}
    assert leaks == {*((state, "in RAM") for state in table4.STATES), ("hibernated", "on disk")}


@pytest.mark.parametrize(
    ("defence", "attack", "fields", "reason"),
    [
        ("tresor+luks-suspend", "cold-boot", {}, "each takes the volume's key"),
        ("tresor", "bus-snoop", {}, "makes no sense"),
        ("tresor", "dma", {"state": "asleep", "settings": {"implant": True}}, "running kernel"),
        ("tresor", "cold-boot", {"settings": {"iterations": 0}}, "iterations"),
    ],
)
def test_what_makes_no_sense_is_refused(defence, attack, fields, reason):
    with pytest.raises(InputError, match=reason):
        resolve(Scenario(defence=defence, attack=attack, **fields))

"""TRESOR's cipher without Linux: runs on Bochs, and the paper's Table 5 on both machines."""

import pytest

from coldbench.defences.tresor.bench import table5
from coldbench.errors import InputError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.testing import assert_leaked, assert_protected


@pytest.mark.guest
@pytest.mark.parametrize(
    ("attack", "key"), [("cold-boot", "wrapped"), ("warm-reboot", "registers")]
)
def test_an_attack_on_bochs_gets_the_file_data_but_not_the_disk_key(coldbench_run, attack, key):
    run = coldbench_run("tresor", attack, machine="bochs", memory="16M", settings={"key": key})
    assert_protected(run, "disk-key", "round-keys")
    assert_leaked(run, "file-data")
    control, defended = (run.boot(name) for name in ("control", "defended"))
    pair = next(found.hex for found in control.findings if found.name == "disk-key")
    assert {found.hex for found in control.images[0].keys} == {pair[:64], pair[64:]}
    assert not defended.images[0].keys


@pytest.mark.guest
@pytest.mark.parametrize(
    ("machine", "unsafe"),
    [("qemu", {"int 0x19"}), ("bochs", {"int 0x19", "a jump to the reset vector"})],
)
def test_only_a_reboot_that_never_resets_the_cpu_leaves_the_key(machine, unsafe):
    assert table5.bytes_left(machine) == {way: 32 * (way in unsafe) for way in table5.WAYS}


@pytest.mark.parametrize(
    ("defence", "attack", "fields", "reason"),
    [
        ("hypnoguard", "cold-boot", {}, "no TPM"),
        ("hypnoguard+tresor", "cold-boot", {}, "no TPM"),
        ("none+tresor", "cold-boot", {}, "bare-metal guests only"),
        ("tresor", "dma", {}, "DMA device"),
        ("none", "cold-boot", {"state": "asleep"}, "no sleep state"),
        ("tresor", "cold-boot", {"settings": {"mutant": "no-scrub"}}, "kernel module"),
    ],
)
def test_what_bochs_cannot_run_is_refused_with_the_reason(defence, attack, fields, reason):
    with pytest.raises(InputError, match=reason):
        resolve(Scenario(defence=defence, attack=attack, machine="bochs", **fields))

"""What an attacker who reads memory, or the TPM's bus, gets from a real guest."""

import hashlib
import re
from typing import get_args

import pytest

from coldbench.attacks import dma
from coldbench.attacks.dma import Dma, DmaSettings
from coldbench.defences.base import WIPED
from coldbench.defences.hypnoguard import build
from coldbench.defences.hypnoguard.header import Sealed
from coldbench.defences.hypnoguard.settings import Moment
from coldbench.runner.boot import perform
from coldbench.secrets import STANDARD
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

OWN_KEYS = ("session-key", "hypnoguard-key", "sealing-key")


def test_no_secret_or_key_is_in_ram_while_asleep(rig, hypnoguard_run):
    run = hypnoguard_run.record
    assert rig.verdicts(run) == dict.fromkeys((*STANDARD, *OWN_KEYS), "protected")
    assert all(secret.control_leaked for secret in run.secrets)


def test_the_record_names_every_range_that_a_sleep_leaves_in_the_clear(hypnoguard_run):
    run = hypnoguard_run.record
    clear = run.boot("defended").unencrypted
    assert clear[-1][::2] == ("reserved by the firmware", run.scenario.memory)
    assert {"payload", "chunk table"} <= {name for name, _, _ in clear}
    assert sum(end - start for _, start, end in clear) < 2 * MIB
    entropy = run.boot("defended").images[0].entropy
    marked = {at for _, start, end in clear for at in range(start // MIB, -(-end // MIB))}
    # The estimate rests on 8 KiB of samples, for which ciphertext gives 7.978, give or take 0.002.
    assert {at for at, bits in enumerate(entropy) if bits < 7.9} <= marked


def test_each_control_is_described_and_pictured(hypnoguard_run):
    boots = hypnoguard_run.record.boots
    assert [boot.name for boot in boots if "keys stay in RAM" in (boot.flaw or "")] == [
        "mutant-no-wipe"
    ]
    assert all(boot.screenshot for boot in boots)


def test_a_skipped_wipe_is_caught(hypnoguard_run):
    check = hypnoguard_run.record.check(WIPED)
    assert (check.held, check.control, check.control_held) == (True, "mutant-no-wipe", False)


def test_a_skipped_range_is_caught(rig, tmp_path):
    plan = rig.plan(mutant="skipped-range")
    boot = plan.trials[0].subject.boot.model_copy(update={"recover": False})
    outcome = perform(boot, tmp_path, keep_images=False)
    assert outcome.error is None
    assert outcome.checks == {WIPED: False}


@pytest.fixture(scope="module")
def at_prompt(rig):
    """A guest that waits for its password. It has written to the screen, and has a DMA card."""
    with rig.boot("dma", keyboard="usb") as victim:
        victim.clear_awake = victim.exposure().unencrypted
        victim.kernel_log = victim.guest.run("dmesg").output
        victim.guest.console("yes ON-SCREEN | head -n 20")
        victim.on_screen = victim.machine.dump(victim.directory)[1].path.read_bytes()
        victim.sleep()
        victim.video_asleep = victim.machine.dump(victim.directory)[1].path.read_bytes()
        victim.wake()
        yield victim


def test_all_of_ram_counts_as_unencrypted_until_it_is_sealed(at_prompt):
    assert sum(each.size for each in at_prompt.clear_awake) == at_prompt.scenario.memory
    assert sum(each.size for each in at_prompt.exposure().unencrypted) < 2 * MIB


def test_video_memory_is_wiped_for_sleep(at_prompt):
    assert b"ON-SCREEN" in at_prompt.on_screen[::4]
    assert not any(at_prompt.video_asleep)


@pytest.fixture
def sealed(at_prompt):
    return Sealed.read(at_prompt.machine.read, build.payload().symbols["hg_header"].address)


def test_the_code_at_linuxs_waking_vector_is_sealed(sealed):
    assert any(0 <= sealed.header.waking_vector - c.address < c.size for c in sealed.chunks)


def test_the_header_covers_every_acpi_table_that_linux_found(at_prompt, sealed):
    tables = re.findall(r"ACPI: (\w{4}) 0x(\w{16}) (\w{6})", at_prompt.kernel_log)
    assert {"RSDP", "FACP", "DSDT", "APIC"} <= {name for name, _, _ in tables}
    digest = hashlib.sha256()
    for name, address, size in tables:
        if name != "FACS":
            digest.update(int(address, 16).to_bytes(8, "little"))
            digest.update(at_prompt.machine.read(int(address, 16), int(size, 16)))
    assert bytes(sealed.header.acpi_digest) == digest.digest()


def leftovers(victim):
    return [r for r in victim.wiped() if any(victim.machine.read(r.address, r.size))]


def test_nothing_leaks_at_the_prompt_or_after_a_wrong_password(rig, at_prompt):
    assert "Password:" in at_prompt.machine.screen_text()
    assert rig.leaks(at_prompt) == set() and leftovers(at_prompt) == []
    assert not at_prompt.guess(at_prompt.plant.password + "x")
    assert "Tries left: 9" in at_prompt.machine.screen_text()
    assert rig.leaks(at_prompt) == set() and leftovers(at_prompt) == []


def test_one_boot_is_judged_at_every_moment_of_a_wake(rig):
    run = rig.run("cold-boot", moment="all", cpus=1)
    assert run.status == "expected", run.reasons
    assert [look.look for look in run.boot("defended").looks] == list(get_args(Moment))
    assert [(s.name, s.look) for s in run.secrets if s.verdict == "leaked"] == [
        ("password", "typing")
    ]
    for look in get_args(Moment):
        check = run.check(WIPED, look=look)
        assert (check.held, check.control_held) == (True, False), look


def type_and_raid(rig, victim):
    """What a cold boot and DMA get just before Enter, and whether the payload stays unchanged."""
    attack = Dma(DmaSettings())
    victim.guest.type(victim.plant.password)
    by_cold_boot = rig.leaks(victim)
    by_dma = rig.leaks(victim, attack.capture(victim).images)
    return by_cold_boot, by_dma, attack.check(dma.CANNOT_WRITE, victim)


def test_dma_can_neither_read_the_typed_password_nor_change_the_payload(rig, at_prompt):
    assert type_and_raid(rig, at_prompt) == ({"password"}, set(), True)
    assert at_prompt.guess("") and at_prompt.intact()


def test_a_payload_without_the_shield_is_caught(rig):
    with rig.boot("dma", mutant="no-shield") as victim:
        victim.sleep()
        victim.wake()
        assert type_and_raid(rig, victim) == ({"password"}, {"password"}, False)


def test_the_tpm_bus_carries_no_password(rig):
    assert rig.verdicts(rig.run("bus-snoop")) == {"password": "protected"}


@pytest.mark.parametrize(
    ("scope", "protected"),
    [("processes", {"password", "app-data", "private-key"}), ("pages", {"page-data"})],
)
def test_each_variant_protects_its_scope_and_leaves_the_rest(rig, scope, protected):
    verdicts = rig.verdicts(rig.run("cold-boot", scope=scope))
    assert {name for name in verdicts if verdicts[name] == "protected"} == {*protected, *OWN_KEYS}
    assert verdicts["disk-key"] == verdicts["file-data"] == "leaked"


@pytest.mark.long
def test_awake_the_data_leaks_but_the_last_sleeps_keys_are_gone(rig):
    verdicts = rig.verdicts(rig.run("cold-boot", state="awake"))
    assert {name for name in verdicts if verdicts[name] == "protected"} == set(OWN_KEYS[:2])


@pytest.mark.long
@pytest.mark.parametrize(
    ("attack", "moment"),
    [
        ("cold-boot", "wrong-password"),
        ("dma", "sleep"),
        ("dma", "typing"),
        ("warm-reboot", "sleep"),
    ],
)
def test_no_memory_attack_gets_a_secret(rig, attack, moment):
    assert set(rig.verdicts(rig.run(attack, moment=moment)).values()) == {"protected"}


@pytest.mark.long
def test_secrets_above_4_gib_are_sealed(rig):
    run = rig.run("cold-boot", memory="6G")
    assert set(rig.verdicts(run).values()) == {"protected"}
    control = run.boot("control")
    for name in ("app-data", "file-data", "private-key"):
        assert min(place.address for place in control.finding(name).places) >= 1 << 32

"""What can be told of HyperCrypt without a machine."""

import re
import subprocess

import pytest

from coldbench.defences.hypercrypt import build
from coldbench.errors import InputError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario


def plan(attack="cold-boot", defence="hypercrypt", settings=None, **more):
    return resolve(Scenario(defence=defence, attack=attack, settings=settings or {}, **more))


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ({"settings": {"window": 8}}, "too small to make progress.* at least 192"),
        ({"settings": {"window": 256}, "cpus": 4}, "at least 320"),
        ({"settings": {"window": 0}}, "window"),
        ({"settings": {"window": 20_000}, "memory": "256M"}, "has room for"),
        ({"settings": {"drain": 1}}, "at least 3 ms"),
        ({"settings": {"window": 4096}, "cpus": 33}, "at most 32 CPUs"),
        ({"state": "asleep"}, "only awake"),
        ({"defence": "hypercrypt+tresor"}, "cannot share one guest"),
        ({"attack": "dma", "settings": {"iommu": True}}, "hides it from the guest"),
        ({"attack": "dma", "settings": {"implant": True, "encrypt": False}}, "no key"),
        ({"attack": "guess"}, "makes"),
    ],
)
def test_a_scenario_that_cannot_work_is_refused_with_the_reason(scenario, reason):
    with pytest.raises(InputError, match=reason):
        plan(**scenario)


@pytest.mark.parametrize("attack", ["cold-boot", "warm-reboot"])
def test_what_is_in_use_is_expected_to_leak_and_nothing_is_promised_of_the_rest(attack):
    def expected(word, **settings):
        return {c.name for c in plan(attack, settings=settings).claims if c.expected == word}

    assert expected("leaked") == {"app-data", "disk-key", "private-key"}
    assert expected("no promise") == {"password", "file-data"}
    assert expected("leaked", work="idle") == {"app-data"}
    assert expected("protected") == {"memory-key"}


@pytest.mark.parametrize(("implant", "mutant"), [(False, "no-iommu+kept-key"), (True, "no-iommu")])
def test_a_device_should_get_nothing_and_the_keys_control_has_no_iommu(implant, mutant):
    trials = {t.claim.name: t for t in plan("dma", settings={"implant": implant}).trials}
    assert {trial.claim.expected for trial in trials.values()} == {"protected", True}
    control = trials["memory-key"].control.boot.scenario.settings
    assert (control["mutant"], control["implant"]) == (mutant, implant)


def users(pattern, mutant=None):
    """The hypervisor's functions whose code matches."""
    command = ["objdump", "-d", "--no-show-raw-insn", build.hypervisor(mutant) / build.ELF]
    listing = subprocess.check_output(command, text=True)
    functions = re.findall(r"^[0-9a-f]+ <(\S+)>:\n((?:.+\n)*)", listing, re.MULTILINE)
    return {name for name, code in functions if re.search(pattern, code)}


def test_a_wipe_is_flushed_between_two_fences():
    flushing = r"(?s)<memset>.*mfence.*clflush.*mfence"
    assert users(flushing) == {"wipe_and_flush"}
    assert users(flushing, "no-flush") == set()


def test_only_the_proved_functions_touch_the_key_and_only_a_halt_lets_interrupts_in():
    assert users(r"%db[0-3]") == {"tresor_load_key", "tresor_store_key"}
    # The other two are the firmware's ways out, which the hypervisor never takes.
    assert users(r"\tstgi") == {"switch_halt", "real_mode_jump", "smp_entry"}

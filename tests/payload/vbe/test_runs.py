"""The paper's use case, with a power failure in the middle."""

import hashlib
import random
import time

import pytest

import coldbench
from coldbench.defences.vbe import marking, power
from coldbench.defences.vbe.use_case import FOLDER, PROMPT, REPLY, Keystrokes
from coldbench.emu.guest.planting import PASSPHRASE_PROMPT
from coldbench.forensics.encrypted import PROGRAMS
from coldbench.runner.plan import Refused, resolve
from coldbench.runner.search import search
from coldbench.scenario import Scenario
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

FAILURES = 20
LEDGER = f"{FOLDER}/ledger"
# A file's name is not volatile, so that is where the writer notes how far it has synced.
WRITER = (
    f"(touch {LEDGER}; n=$(wc -l < {LEDGER}); while echo $((n += 1)) >> {LEDGER} && sync; do "
    f"mv /run/synced.* /run/synced.$n; dd if=/dev/zero of={FOLDER}/unsynced bs=16k count=2; "
    "usleep 50000; done) 2> /dev/null &\r"
)


def run(tmp_path, attack, state=None, **settings):
    return coldbench.run(
        "vbe",
        attack,
        state=state,
        memory="256M",
        cpus=1,
        seed=1,
        settings=settings,
        out=tmp_path / "run",
    )


@pytest.mark.guest
def test_power_failure_in_the_editor_leaves_no_password_key_or_text(tmp_path):
    result = run(tmp_path, "cold-boot", workload="use-case")
    assert_protected(result, "password", "disk-key", "document", "typed-text")
    assert_claims_hold(result)


@pytest.mark.guest
def test_with_only_user_memory_encrypted_the_kernel_has_the_password(start_lab):
    with start_lab(protect="user", workload="use-case") as lab:
        lab.guest.run("marked keep 2001")
        assert lab.found_in_ram(2001) == [lab.places("registers", "ipc", "tty", "keys")]
        lab.victim.sleep()
        found = leaked(lab)
    assert {"password", "disk-key", "file-data", "document", "typed-text"} <= found
    assert "app-data" not in found


@pytest.mark.long
@pytest.mark.guest
def test_plain_volumes_give_away_their_key_and_page_cache_and_nothing_else(start_lab):
    with start_lab(mutant="plain-volumes") as lab:
        lab.victim.sleep()
        assert leaked(lab) == {"disk-key", "file-data"}
        assert lab.victim.unlock()
        assert lab.victim.intact()


@pytest.mark.long
@pytest.mark.guest
def test_trace_finds_no_plain_password_and_names_what_copies_paths_out(tmp_path):
    trace = coldbench.trace("vbe", "password", memory="256M", cpus=1, seed=1, out=tmp_path / "t")
    assert trace.copies == ()
    assert PROGRAMS in {each.function for each in trace.encrypted.touchers}
    copiers = {frame.function for each in trace.encrypted.copiers for frame in each.chain[:1]}
    assert "strncpy_from_user" in copiers


@pytest.mark.long
@pytest.mark.guest
@pytest.mark.parametrize("settings", [{}, {"mutant": "plain-keys"}])
def test_disk_key_passes_through_a_keyring_in_the_clear_only_in_a_mutant(tmp_path, settings):
    fields = {"memory": "256M", "cpus": 1, "seed": 1, "settings": settings}
    trace = coldbench.trace("vbe", "disk-key", out=tmp_path / "t", **fields)
    writers = {frame.function for copy in trace.copies for frame in copy.stores[0].chain}
    assert "user_preparse" in writers if settings else trace.copies == ()


@pytest.mark.long
@pytest.mark.guest
def test_device_that_sets_the_c_bit_reads_everything(tmp_path):
    assert_leaked(run(tmp_path, "dma", "awake", **{"c-bit": True}))


@pytest.mark.parametrize(
    ("defence", "attack", "settings", "reason"),
    [
        ("vbe+tresor", "cold-boot", {}, "kernel of its own"),
        ("vbe", "dma", {"iommu": True}, "no driver for the IOMMU"),
        ("vbe", "dma", {"c-bit": True}, "once the key is gone"),
        ("vbe", "guess", {}, "makes no sense"),
    ],
)
def test_pair_that_makes_no_sense_is_refused(defence, attack, settings, reason):
    with pytest.raises(Refused, match=reason):
        resolve(Scenario(defence=defence, attack=attack, settings=settings))


def leaked(lab):
    secrets = [*lab.victim.secrets(), *lab.driver.use_case.secrets()]
    images = lab.victim.machine.dump(lab.victim.directory)
    return {each.name for each in search(images, secrets, None)[0] if each.leaked}


def check_reply(lab):
    case, guest = lab.driver.use_case, lab.guest
    decrypt = f"gpg -q --pinentry-mode loopback -d {REPLY} | md5sum\r"
    case.take(guest, Keystrokes("reading the reply", PROMPT, decrypt))
    case.take(guest, Keystrokes("reading the reply", PASSPHRASE_PROMPT, case.password + "\r", True))
    expected = hashlib.md5(f"{case.document}\n{case.typed}\n".encode()).hexdigest()
    assert guest.machine.expect(r"(\w{32})  -", stage="reading the reply")[1] == expected


def check_ledger(guest):
    synced = int(guest.run("echo /run/synced.*").output.rpartition(".")[2])
    lines = guest.run(f"cat {LEDGER}").output.split()
    assert lines == [str(n + 1) for n in range(len(lines))]
    assert len(lines) >= synced
    return synced


@pytest.mark.long
@pytest.mark.guest
def test_twenty_power_failures_at_random_moments_lose_only_the_secrets(start_lab):
    chance = random.Random(11)
    with start_lab(cpus=2, workload="use-case") as lab:
        case, guest = lab.driver.use_case, lab.guest
        for step in case.between("saving", "syncing"):
            case.take(guest, step)
        check_reply(lab)
        guest.run(f"touch {LEDGER} /run/synced.0; sync")
        opening = case.between("giving the name", "mounting")
        steps = [*opening, Keystrokes("writing", PROMPT, WRITER), *case.steps[len(opening) :]]
        # A failure follows each step once, and then some by chance.
        stops = [*range(len(steps)), *chance.choices(range(len(steps)), k=FAILURES - len(steps))]

        def fail_and_recover():
            power.fail(guest)
            assert leaked(lab) == set()
            guest.machine.wake()
            power.await_recovery(guest)
            power.check_recovery(guest)
            power.remove_volume(guest)
            guest.open_volume()
            guest.run(f"mount /dev/mapper/vault {FOLDER}")
            synced = check_ledger(guest)
            power.remove_volume(guest)
            return synced

        fail_and_recover()
        for stop in chance.sample(stops, FAILURES):
            case.start(guest)
            for step in steps[: stop + 1]:
                case.take(guest, step)
            time.sleep(chance.uniform(0, 0.3))
            synced = fail_and_recover()
        assert synced >= FAILURES
        assert marking.counts(guest)["power_failures"] == FAILURES + 1
        power.check_log(guest)

"""Each of these mutants leaves a key in one derived form only, and a run must still find it."""

import pytest

from coldbench import scan
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario

pytestmark = pytest.mark.guest


def forms_left(folder, defence, memory, **settings):
    """Each leaked secret's name, with each form in which it lies in memory."""
    machine = {"memory": memory, "cpus": 1, "seed": 1}
    scenario = Scenario(defence=defence, attack="cold-boot", **machine, settings=settings)
    with resolve(scenario).start(folder) as victim:
        victim.finish()
        secrets = victim.secrets()
        results = [scan(image.path, secrets, raw=True) for image in victim.machine.dump(folder)]
    findings = (found for result in results for found in result.secrets)
    return {(found.name, copy.form) for found in findings for copy in found.copies}


@pytest.mark.parametrize(
    ("mutant", "names", "form"),
    [
        ("spilled-round-key", ["memory-key", "key-schedules"], "round key, bit-sliced"),
        ("spilled-hash-key", ["key-schedules"], "ghash key"),
    ],
)
def test_what_bear_derives_from_a_key_is_found(tmp_path, mutant, names, form):
    assert forms_left(tmp_path, "bear", "32M", mutant=mutant) == {(name, form) for name in names}


@pytest.mark.long
@pytest.mark.parametrize(
    ("mutant", "cipher", "name", "form"),
    [
        ("spilled-cipher-state", "aegis-128x2", "session-key", "aegis state"),
        ("spilled-cipher-state", "aes-256-gcm", "session-key", "ghash table"),
        ("spilled-hmac-state", "aegis-128x2", "sealing-key", "hmac state"),
        ("spilled-hmac-pad", "aegis-128x2", "sealing-key", "hmac inner pad"),
        ("spilled-exponent", "aegis-128x2", "hypnoguard-key", "dp"),
        ("spilled-limbs", "aegis-128x2", "hypnoguard-key", "q, 31-bit limbs"),
    ],
)
def test_what_hypnoguard_derives_from_a_key_is_found(tmp_path, mutant, cipher, name, form):
    assert forms_left(tmp_path, "hypnoguard", "256M", mutant=mutant, cipher=cipher) == {
        (name, form)
    }

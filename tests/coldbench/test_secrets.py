from cryptography.hazmat.primitives.serialization import load_pem_private_key

from coldbench.analysis.known.parts import own_parts
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD, decoys, standard_plant, standard_secrets


def values(seed):
    scenario = Scenario(defence="none", attack="cold-boot", seed=seed)
    return [s.value for s in (*standard_secrets(standard_plant(scenario)), *decoys(scenario))]


def test_the_seed_fixes_every_secret_and_no_two_are_alike():
    first = values(1)
    assert values(1) == first
    assert len({value[-8:] for value in first + values(2)}) == 2 * len(first)


def test_the_private_key_is_a_real_one_and_is_searched_for():
    plant = standard_plant(Scenario(defence="none", attack="cold-boot", seed=3))
    secrets = standard_secrets(plant)
    (secret,) = (s for s in secrets if s.name == "private-key")
    p, q, *_ = (int.from_bytes(part.value) for part in own_parts(secret))
    key = load_pem_private_key(plant.private_key, None)
    assert (key.key_size, key.public_key().public_numbers().n) == (2048, p * q)
    assert {s.name for s in secrets if not s.weak} == set(STANDARD)

import pytest

import coldbench
from coldbench.attacks.retention import MODULES
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.secrets import STANDARD


def lost(**settings):
    scenario = Scenario(defence="none", attack="cold-boot", settings=settings)
    loss = resolve(scenario).attack.power_loss()
    return loss and pytest.approx(loss.fraction)


def test_nothing_decays_unless_asked():
    assert lost() is None
    assert lost(decay=0.3) == 0.3


def test_a_preset_gives_its_published_figure_as_a_share_of_charged_bits():
    assert lost(seconds=20, temperature=19.4) == 2 * 0.1363
    assert lost(seconds=1, temperature=18.9, module="ddr4-laptop") == 2 * 0.3356
    assert lost(seconds=3600) == 1


def test_cooling_stretches_time():
    assert lost(seconds=160, temperature=19.4 - 30) == 2 * 0.1363
    assert lost(seconds=40, temperature=19.4 - 30, halving=30) == 2 * 0.1363


@pytest.mark.parametrize("module", MODULES.values(), ids=MODULES)
def test_charge_never_comes_back(module):
    curve = [module.decay(seconds / 2, 20) for seconds in range(300)]
    assert curve == sorted(curve)


@pytest.mark.guest
@pytest.mark.parametrize("settings", [{"seconds": 10}, {"decay": 0.05, "scramble": True}], ids=str)
def test_the_disk_key_outlives_decay_and_opens_the_volume(tmp_path, settings):
    run = coldbench.run("none", "cold-boot", memory="256M", seed=1, settings=settings, out=tmp_path)
    assert run.status == "expected", run.reasons
    assert {s.name for s in run.secrets if s.verdict == "leaked"} == set(STANDARD)
    assert run.secret("app-data").longest_match == 64, "claims are judged before decay"
    decay = run.boot("defended").decay
    assert (decay.recovered, decay.volume_opened) == (["disk-key"], True)
    assert all(key.bit_errors for key in decay.keys)

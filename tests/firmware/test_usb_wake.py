"""The USB driver inside Hypnoguard, across real sleeps of Linux."""

import pytest

from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario

pytestmark = pytest.mark.guest


@pytest.mark.long
def test_usb_keyboard_unlocks_and_then_types_in_linux(tmp_path):
    settings = {"keyboard": "usb-hub"}
    scenario = Scenario(defence="hypnoguard", attack="cold-boot", memory="256M", settings=settings)
    with resolve(scenario).start(tmp_path) as victim:
        victim.sleep()
        assert not victim.guess("wrong")
        assert victim.unlock()
        victim.guest.console("printf 'Text: '; head -n 1 > /tmp/typed", [("Text:", "Still here")])
        assert victim.guest.fetch("/tmp/typed") == b"Still here\n"

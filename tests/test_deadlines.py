"""No test can hang for ever: pytest-timeout sets an alarm for each."""

import signal

import pytest


def seconds_left():
    return signal.getitimer(signal.ITIMER_REAL)[0]


def test_a_test_has_a_deadline_and_can_be_interrupted():
    assert seconds_left() > 0
    assert signal.getsignal(signal.SIGINT) is not signal.SIG_IGN


@pytest.mark.long
def test_a_long_test_has_a_later_deadline(pytestconfig):
    assert seconds_left() > float(pytestconfig.getini("timeout"))

"""What every proof needs before it starts."""

import importlib.util

from coldbench.errors import InputError

TIMEOUT = 300.0
"""Seconds of CPU time for one proof on one build."""


def check_setup(timeout: float) -> None:
    if not timeout > 0:
        raise InputError("the timeout must be above zero")
    if not all(importlib.util.find_spec(module) for module in ("angr", "iced_x86")):
        raise InputError("proofs need angr: install coldbench[prove]")

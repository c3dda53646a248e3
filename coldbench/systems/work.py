"""The owner's settings: the work while a running machine is attacked, and how it goes off."""

from typing import Literal

from pydantic import Field

from coldbench.config.settings import Settings
from coldbench.config.validation import validate
from coldbench.scenario import Scenario
from coldbench.systems.steps import Ending

OWNER = "owner"
"""Whose settings these are, beside the defences' and the attack's."""
SWITCH_OFF = "switch-off"

Work = Literal["idle", "ordinary", "heavy", "own"]


class OwnerSettings(Settings):
    work: Work = Field(
        "ordinary", description="what the owner does with an awake machine; own is the defence's"
    )
    instants: int = Field(
        100, ge=1, le=100_000, description="at least this many strikes at an awake machine"
    )
    switch_off: Ending | None = Field(
        None, description="how --state off is reached; by default by shutdown"
    )


def ending_of(scenario: Scenario) -> Ending:
    """How the owner switches off, if the scenario's state is `off` and no step has done it."""
    given = {key: value for key, value in scenario.settings.items() if key == SWITCH_OFF}
    return validate(OwnerSettings, given).switch_off or "shutdown"

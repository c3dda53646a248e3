"""What the owner does while a running machine is attacked, and at how many instants that is."""

from typing import Literal

from pydantic import Field

from coldbench.config.settings import Settings

OWNER = "owner"
"""Whose settings these are, beside the defences' and the attack's."""

Work = Literal["idle", "ordinary", "heavy", "own"]


class OwnerSettings(Settings):
    work: Work = Field(
        "ordinary", description="what the owner does with an awake machine; own is the defence's"
    )
    instants: int = Field(
        100, ge=1, le=100_000, description="at least this many strikes at an awake machine"
    )

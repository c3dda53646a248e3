"""What `--set` can choose of Hypnoguard."""

from typing import Literal, get_args

from pydantic import Field

from coldbench import ciphers
from coldbench.config.settings import Settings
from coldbench.emu.keyboard import Keymap
from coldbench.emu.machine import Keyboard, TpmInterface

Moment = Literal["sleep", "prompt", "wrong-password", "typing"]


class HypnoguardSettings(Settings):
    cipher: ciphers.Name = Field("aegis-128x2", description="seals RAM; CTR and CBC have no tags")
    scope: Literal["memory", "processes", "pages"] = Field(
        "memory",
        description="seal all RAM, the secrets' processes, or pages mapped from the module",
    )
    moment: Literal[Moment, "all"] = Field(
        "sleep", description="the look at a sleeping machine; `typing` is just before Enter"
    )
    threshold: int = Field(10, ge=1, le=255, description="wrong passwords that delete the key")
    deletion_passwords: int = Field(0, ge=0, le=7, description="how many are enrolled")
    keyboard: Keyboard = Field("ps2", description="what the password is typed on")
    layout: Keymap = Field("us", description="the keyboard's layout")
    tpm: TpmInterface = Field("tis", description="the interface of the machine's TPM")

    @property
    def moments(self) -> tuple[Moment, ...]:
        return get_args(Moment) if self.moment == "all" else (self.moment,)

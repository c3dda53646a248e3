"""What `--set` can choose of HyperCrypt."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from coldbench.config.settings import Settings

Policy = Literal["fifo", "second-chance", "reuse"]
POLICIES: tuple[Policy, ...] = get_args(Policy)
"""In the order of `enum policy_kind`."""


class HyperCryptSettings(Settings):
    window: int = Field(1024, ge=1, le=1 << 18, description="pages that may be in the clear")
    policy: Policy = Field("reuse", description="which page leaves the window")
    drain: int = Field(
        10, ge=0, le=10_000, description="idle ms after which an unused page leaves; 0 is never"
    )
    key: Literal["tpm", "password"] = Field("tpm", description="where the key comes from")
    in_use: bool = Field(True, description="the owner is working on app-data during the attack")
    encrypt: bool = Field(True, description="false is the baseline: the same hypervisor, no cipher")
    trace: int = Field(0, ge=0, le=1 << 26, description="how many faults to record")

    @model_validator(mode="after")
    def _drain_leaves_time_to_work(self) -> Self:
        if 0 < self.drain < 3:
            raise ValueError("drain is 0 for never, or at least 3 ms")
        return self

    def command_line(self) -> str:
        """The hypervisor's options. With no cipher, only a trace needs a window."""
        options = {
            "window": self.window if self.encrypt or self.trace else 0,
            "encrypt": self.encrypt,
            "policy": POLICIES.index(self.policy),
            "drain": self.drain,
            "password": self.key == "password",
            "trace": self.trace,
        }
        return " ".join(f"{name}={value:d}" for name, value in options.items())

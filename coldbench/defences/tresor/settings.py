"""What `--set` can choose of TRESOR."""

from typing import Literal

from pydantic import Field

from coldbench.config.settings import Settings


class TresorSettings(Settings):
    key: Literal["registers", "wrapped"] = Field(
        "registers", description="an AES-128-XTS pair in the registers, or AES-256-XTS wrapped"
    )
    kdf: Literal["pbkdf2", "paper"] = Field(
        "pbkdf2", description="salted PBKDF2, or the paper's 2000 rounds of SHA-256"
    )
    iterations: int = Field(
        20_000, ge=1, le=2_000_000, description="of PBKDF2; the module's own default is 600,000"
    )

"""What `--set` can choose of Bear, and what an image says of its program."""

from pydantic import Field, field_validator

from coldbench.config.settings import Settings, Size
from coldbench.defences.bear.layout import BLOCK_SIZE, PAGE, PARTS, USER_SIZE, Mode, Part
from coldbench.sizes import KIB

ALL, NONE = "all", "none"


class BearSettings(Settings):
    mode: Mode = Field(
        default="paged",
        description="when pages leave the chip: when it is full, at each switch, or never",
    )
    protect: str = Field(default=ALL, description="all, none, or some of code+data+heap+stack")

    @field_validator("protect")
    @classmethod
    def _in_order(cls, text: str) -> str:
        if text in (ALL, NONE):
            return text
        named = {word.strip() for word in text.replace(",", "+").split("+")}
        if not named <= set(PARTS):
            raise ValueError(f"{text!r} is not {ALL}, {NONE}, or some of {'+'.join(PARTS)}")
        return ALL if named == set(PARTS) else "+".join(part for part in PARTS if part in named)

    @property
    def protected(self) -> tuple[Part, ...]:
        return tuple(part for part in PARTS if {ALL, part} & set(self.protect.split("+")))


class ImageSettings(BearSettings):
    heap: Size = Field(
        default=256 * KIB, le=USER_SIZE, description="the most that malloc gives out"
    )
    stack: Size = Field(default=16 * KIB, ge=PAGE, le=USER_SIZE, description="the stack's limit")
    blocks: Size = Field(
        default=0, le=USER_SIZE, multiple_of=BLOCK_SIZE, description="the array behind read_block"
    )

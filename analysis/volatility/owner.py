"""The owner of a finding, as plain data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mapping:
    """A process that can reach the address, at `virtual` in a region such as `[heap]` or a file."""

    pid: int
    process: str
    virtual: int
    region: str


@dataclass(frozen=True)
class Owner:
    """`kind` is `process`, `page cache`, `kernel`, `free page`, `reserved` or `unknown`.

    `detail` names the file, slab, stack or symbol. It and the mappings are text from the image.
    """

    address: int
    kind: str
    detail: str
    mappings: tuple[Mapping, ...] = ()

    def __str__(self) -> str:
        reach = (f"{m.process} ({m.pid}) {m.region} at {m.virtual:#x}" for m in self.mappings)
        return ": ".join(filter(None, [self.kind, "; ".join(filter(None, [self.detail, *reach]))]))

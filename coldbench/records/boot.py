"""What one boot showed, in full: enough for a report once the images are gone."""

from pydantic import BaseModel, ConfigDict

from coldbench.analysis.findings import Key, Match
from coldbench.records.following import Followed

Span = tuple[int, int]
"""The addresses from the first up to, but without, the second."""


class Stored(BaseModel):
    """Part of a run record. Unknown fields are ignored, so that a format can grow."""

    model_config = ConfigDict(frozen=True)


class Coverage(Stored):
    """How much of one image a pattern fills."""

    image: str
    size: int
    """The bytes that whole copies take."""
    share: float
    sample: list[int]
    """The addresses of some copies, spread evenly over all of them."""
    holders: dict[str, float] = {}
    """The share of that sample in each kind of memory, such as "free page", if that is known."""


class Finding(Stored):
    """How much of a secret or a decoy one capture holds."""

    name: str
    hex: str | None
    """None for a secret that the user supplied."""
    leaked: bool
    longest_match: int
    bits: float
    chance_level: int
    places: list[Match] = []
    instants: int | None = None
    """How many instants were judged: 1 for a machine that is still. None in a record of 0.1.0."""
    instants_leaked: int | None = None
    coverage: list[Coverage] | None = None
    """For a pattern: each image that holds any of it, at the last instant."""
    followed: Followed | None = None
    """None unless the secret was marked in this boot."""


class ImageRecord(Stored):
    """One image of a capture."""

    name: str
    file: str | None
    """In the boot's folder, if it was kept."""
    bytes_scanned: int
    ranges: list[Span]
    blocked: list[Span] = []
    keys: list[Key] = []
    entropy: list[float | None] = []
    """Bits per byte in each MiB from address 0; None where the image holds no memory."""


class DecayRecord(Stored):
    """What an attacker who knows no secret gets from the RAM image once it has decayed."""

    fraction: float
    """The share of charged bits that were lost."""
    scrambled: bool
    file: str | None
    keys: list[Key]
    recovered: list[str]
    """The secrets that those keys make up, exactly."""
    volume_opened: bool | None
    """Whether those keys decrypt the guest's volume; None if it has none."""
    incomplete: str | None = None


class LookResult(Stored):
    """What the attack got at one look."""

    look: str | None = None
    findings: list[Finding] = []
    decoys: list[Finding] = []
    checks: dict[str, bool] = {}
    images: list[ImageRecord] = []
    decay: DecayRecord | None = None
    overwritten: list[Span] = []
    unencrypted: list[tuple[str, int, int]] = []
    """The name, first address and end of each region that the defence leaves in the clear."""
    notes: list[str] = []

    def finding(self, secret: str) -> Finding | None:
        return next((each for each in self.findings if each.name == secret), None)


class BootResult(LookResult):
    """A boot, with the fields of its last look. With `error` set, nothing counts as evidence."""

    error: str | None = None
    bad_input: bool = False
    earlier_looks: list[LookResult] = []
    screenshot: str | None = None
    versions: dict[str, str] = {}
    emulated: list[str] = []
    stages: dict[str, float] = {}
    """Wall-clock seconds on the host, under emulation."""
    ran: tuple[float, float] | None = None
    """From when to when, in seconds since 1970."""

    @property
    def looks(self) -> list[LookResult]:
        return [*self.earlier_looks, self]

    def at(self, look: str | None) -> LookResult:
        """One look's result, or with None the last one's. It is empty if there was no such look."""
        found = (each for each in self.looks if each.look == look)
        return self if look is None else next(found, LookResult(look=look))

"""Who owns each finding in a Linux image: a process, the page cache, the kernel or nobody."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import scan
from coldbench.analysis.volatility.owner import Owner
from coldbench.analysis.volatility.session import find_owners
from coldbench.analysis.volatility.symbols import TABLE
from coldbench.config.validation import unknown
from coldbench.errors import BrokenError, InputError
from coldbench.records.run import folder_of, load_run
from coldbench.runner.holders import symbols

_RAM = "ram"


@dataclass(frozen=True)
class Owned:
    """A finding, by the name of its secret or the kind of its key, and its owner."""

    finding: str
    owner: Owner


def owners(
    image: str | Path,
    secrets: Sequence[Secret] = (),
    *,
    addresses: Sequence[int] = (),
    kernel: str | Path | None = None,
) -> list[Owned]:
    """The owner of each key and each copy of `secrets` in an image, or else of `addresses`."""
    places = [("address", address) for address in addresses]
    if secrets or not addresses:
        result = scan(image, secrets)
        if result.incomplete:
            raise BrokenError(f"{image}: {result.incomplete}")
        places += [(s.name, copy.address) for s in result.secrets for copy in s.copies]
        places += [(key.kind, key.address) for key in result.keys]
    return _own(image, places, kernel)


def owners_in_run(
    directory: str | Path,
    boot: str | None = None,
    *,
    look: str | None = None,
    kernel: str | Path | None = None,
) -> list[Owned]:
    """The owner of each leak and key that a run recorded in one boot's kept image of RAM.

    `boot` defaults to the one with the defence on, and `look` to its last.
    """
    boots = {each.name: each for each in load_run(directory).boots}
    name = boot or ("defended" if "defended" in boots else next(iter(boots), ""))
    if name not in boots:
        raise InputError(unknown("boot", name, boots))
    looks = [each.look for each in boots[name].looks if each.look]
    if look and look not in looks:
        raise InputError(unknown("look", look, looks))
    record = boots[name].at(look)
    ram = next((image for image in record.images if image.name == _RAM), None)
    if not ram or not ram.file:
        raise InputError(f"{directory} kept no image of RAM; run again with --keep-images")
    places = [
        (finding.name, place.address)
        for finding in record.findings
        for place in finding.places
        if place.image == _RAM
    ]
    places += [(key.kind, key.address) for key in ram.keys]
    if not places:
        return []
    return _own(folder_of(directory) / boots[name].directory / ram.file, places, kernel)


def _own(
    image: str | Path, places: Sequence[tuple[str, int]], kernel: str | Path | None
) -> list[Owned]:
    found = find_owners(image, (address for _, address in places), symbols(kernel) / TABLE)
    return [Owned(name, owner) for (name, _), owner in zip(places, found, strict=True)]

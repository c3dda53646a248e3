"""Searches every image of a capture, and sums up each secret over them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coldbench.analysis.findings import ScanResult, SecretFinding
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import scan
from coldbench.emu.memory import MemoryImage
from coldbench.errors import BrokenError
from coldbench.records.boot import Finding, ImageRecord
from coldbench.runner.coverage import coverage
from coldbench.secrets import Pattern
from coldbench.sizes import MIB


def search(
    images: Sequence[MemoryImage], secrets: Sequence[Secret], kept_in: Path | None
) -> tuple[list[Finding], list[ImageRecord]]:
    """Return a finding for each secret's name, and a record of each image.

    If the images are to be kept, `kept_in` is their boot's folder.
    """
    if not images:
        raise BrokenError("the attack captured nothing")
    results = {image: _scan_whole(image, secrets) for image in images}
    by_name: dict[str, list[tuple[str, SecretFinding]]] = {}
    for image, result in results.items():
        for found in result.secrets:
            by_name.setdefault(found.name, []).append((image.name, found))
    counts = {each.name: coverage(images, each) for each in secrets if isinstance(each, Pattern)}
    findings = [
        _strongest(name, found).model_copy(update={"coverage": counts.get(name)})
        for name, found in by_name.items()
    ]
    return findings, [_describe(image, result, kept_in) for image, result in results.items()]


def _scan_whole(image: MemoryImage, secrets: Sequence[Secret]) -> ScanResult:
    """Nothing is found in bytes that are not there, so refuse any image that is not whole."""
    expected = max((span.end for span in (*image.ranges, *image.blocked)), default=0)
    if not image.path.is_file():
        raise BrokenError(f"the {image.name} image is missing")
    size = image.path.stat().st_size
    if size == 0:
        raise BrokenError(f"the {image.name} image is empty")
    if size < expected:
        raise BrokenError(f"the {image.name} image has {size} of its {expected} bytes")
    result = scan(image.path, secrets, entropy_block=MIB, raw=True)
    if result.incomplete or result.bytes_scanned < size:
        cause = result.incomplete or f"it covered {result.bytes_scanned} of {size} bytes"
        raise BrokenError(f"the search of the {image.name} image is incomplete: {cause}")
    return result


def _strongest(name: str, found: Sequence[tuple[str, SecretFinding]]) -> Finding:
    best = max((each for _, each in found), key=lambda each: (each.leaked, each.bits))
    places = [
        replace(copy, image=image)
        for image, each in found
        if each.hex == best.hex
        for copy in each.copies
    ]
    return Finding(
        name=name,
        hex=best.hex,
        leaked=best.leaked,
        longest_match=max(each.longest_match for _, each in found),
        bits=round(best.bits, 1),
        chance_level=max(each.chance_level for _, each in found),
        places=sorted(places, key=lambda place: -place.bits),
        instants=1,
        instants_leaked=int(best.leaked),
    )


def _describe(image: MemoryImage, result: ScanResult, kept_in: Path | None) -> ImageRecord:
    def readable(address: int) -> bool:
        inside = any(start < address + MIB and address < end for start, end in image.ranges)
        return inside and not any(s <= address and address + MIB <= e for s, e in image.blocked)

    entropy = {block.address: round(block.bits_per_byte, 2) for block in result.entropy}
    addresses = range(0, result.bytes_scanned, MIB)
    return ImageRecord(
        name=image.name,
        file=str(image.path.relative_to(kept_in)) if kept_in else None,
        bytes_scanned=result.bytes_scanned,
        ranges=list(image.ranges),
        blocked=list(image.blocked),
        keys=list(result.keys),
        entropy=[entropy.get(address) if readable(address) else None for address in addresses],
    )

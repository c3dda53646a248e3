"""`coldbench scan`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from coldbench import show
from coldbench.analysis.findings import ScanResult, SecretFinding
from coldbench.analysis.images.stream import IN_FILE
from coldbench.analysis.known.files import read_moduli, read_secrets
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import DecaySearch, scan
from coldbench.cli.image_options import (
    Decay,
    Reverse,
    Secrets,
    TimeLimit,
    decay_search,
    parse_secrets,
)
from coldbench.cli.options import Json
from coldbench.errors import BrokenError
from coldbench.show import table

LEAKED = 1

_KEY_HEADS = "address", "kind", "layout", "bit errors", "status", "group", "key"
_SECRET_HEADS = (
    "secret",
    "longest match",
    "by chance",
    "bits",
    "address",
    "form",
    "copies",
    "result",
)


def _key_rows(result: ScanResult) -> Iterator[Sequence[object]]:
    numbers: dict[int, list[str]] = {}
    for number, group in enumerate(result.groups, 1):
        for address in group.addresses:
            numbers.setdefault(address, []).append(str(number))
    patterns = set(result.test_patterns)
    for key in result.keys:
        status = "found" if key.certain else "candidate"
        digits = key.hex + "  (a test pattern)" * (key.address in patterns)
        if key.kind == "rsa":
            digits = f"{digits[:40]}... ({len(key.value)} bytes; --json has all)"
        among = ",".join(numbers.get(key.address, ())) or None
        yield f"{key.address:#x}", key.kind, key.layout, key.bit_errors, status, among, digits


def _groups(result: ScanResult) -> Iterator[str]:
    pairs = iter(result.xts_pairs)
    for number, group in enumerate(result.groups, 1):
        if group.kind == "xts":
            pair = next(pairs)
            where = ", ".join(map(hex, pair.addresses))
            yield f"Group {number}: two keys side by side. Perhaps XTS, in either order ({where}):"
            yield from (f"  {key.hex()}" for key in pair.candidates)
        else:
            yield f"Group {number}: one key, in {len(group.addresses)} places."


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def _secret_row(secret: Secret, found: SecretFinding) -> Sequence[object]:
    return (
        _printable(secret.name),
        f"{found.longest_match} of {len(secret.value)}",
        found.chance_level,
        found.bits,
        "" if found.address is None else f"{found.address:#x}",
        found.form or "",
        len(found.copies),
        ("FOUND" if found.leaked else "not found")
        + (" (weak: only a whole copy counts)" if secret.weak else ""),
    )


def _show(result: ScanResult, secrets: Sequence[Secret]) -> None:
    kind = " in ".join([result.image_format, *reversed(result.wrappers)])
    print(f"{result.bytes_scanned:,} bytes of memory ({kind})")
    if result.other_bytes_scanned:
        print(
            f"{result.other_bytes_scanned:,} other bytes, such as registers, "
            f"shown at {IN_FILE:#x} plus their offset in the file"
        )
    for part in result.left_out:
        print(f"Not in the file: {part}.")
    for note in result.notes:
        print(f"Note: {note}.")
    if result.keys:
        print(f"\n{table(_KEY_HEADS, _key_rows(result), rule=False)}")
    else:
        print("No key found.")
    for key in result.keys:
        for twin in key.alternatives:
            print(f"\nAt {key.address:#x}, this key fits as well:\n  {twin}")
    if result.groups:
        print("", *_groups(result), sep="\n")
    if result.secrets:
        print(f"\n{table(_SECRET_HEADS, map(_secret_row, secrets, result.secrets), rule=False)}")
    for found in result.secrets:
        if found.too_short_for and not found.leaked:
            forms = ", ".join(found.too_short_for)
            print(f"{_printable(found.name)} is too short to be recognised through: {forms}.")


def command(
    image: Annotated[Path, typer.Argument(help="A memory image; its format is recognised.")],
    secret: Secrets = None,
    secret_file: Annotated[
        list[Path] | None,
        typer.Option(help="A file with a private key, a password or any bytes; repeatable."),
    ] = None,
    public_key: Annotated[
        list[Path] | None,
        typer.Option(help="RSA public keys or certificates: look for their primes; repeatable."),
    ] = None,
    decay: Decay = None,
    reverse: Reverse = DecaySearch.reverse,
    time_limit: TimeLimit = None,
    raw: Annotated[bool, typer.Option("--raw", help="Search the bytes as they are.")] = False,
    threads: Annotated[int | None, typer.Option(help="By default, one for each core.")] = None,
    as_json: Json = False,
) -> None:
    """Find keys, and known secrets, in a memory image.

    Exit status: 0 if the scan is complete; 1 if a known secret is found; 2 for bad input; 3 if
    only a part of the image could be searched, or if no secret is found and memory was left out.
    """
    search = decay_search(decay, reverse, time_limit)
    secrets = parse_secrets(secret) + [s for path in secret_file or () for s in read_secrets(path)]
    result = scan(
        image,
        secrets,
        moduli=[modulus for path in public_key or () for modulus in read_moduli(path)],
        decay=search,
        raw=raw,
        threads=threads,
        time_limit=time_limit,
    )
    if as_json:
        print(show.as_json(result, 2))
    else:
        _show(result, secrets)
    if result.incomplete:
        raise BrokenError(f"incomplete: {result.incomplete}")
    if any(found.leaked for found in result.secrets):
        raise typer.Exit(LEAKED)
    if result.secrets and result.left_out:
        raise BrokenError(f"not found, but the file lacks {'; '.join(result.left_out)}")

"""coldbench challenge-enrolment"""

from pathlib import Path
from typing import Annotated

import typer

from coldbench.cli.options import Json
from coldbench.defences.hypnoguard.deletion import challenge_enrolment


def command(
    record: Annotated[Path, typer.Argument(help="The output of `hypnoguard export`.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to keep for verify-deletion.")
    ] = Path("challenge.json"),
    as_json: Json = False,
) -> None:
    """Make a challenge that only the TPM named in an enrolment record can answer.

    Prints the command to run on the enrolled machine. Its output is the record for verify-deletion.
    """
    challenge = challenge_enrolment(record, out)
    if as_json:
        print(challenge.model_dump_json(indent=2))
    else:
        print(f"hypnoguard export --challenge {challenge.challenge.hex()}")

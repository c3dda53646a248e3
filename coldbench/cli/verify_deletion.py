"""coldbench verify-deletion"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from coldbench import show
from coldbench.cli.options import Json
from coldbench.defences.hypnoguard.deletion import verify_deletion
from coldbench.show import printable, table


def command(
    file: Annotated[Path, typer.Argument(help="The proof, or a serial log that holds it.")],
    nonce: Annotated[str, typer.Option(help="What you had typed at the prompt for a nonce.")],
    challenge: Annotated[
        Path, typer.Option(metavar="FILE", help="Your own file from challenge-enrolment.")
    ] = Path("challenge.json"),
    enrolment: Annotated[
        Path, typer.Option(metavar="FILE", help="The output of `hypnoguard export --challenge`.")
    ] = Path("enrolment.json"),
    ca: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Certificates of the TPM's maker, up to its root; may be repeated. "
            "By default, those of this host's emulated TPMs.",
        ),
    ] = None,
    payload: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check that this binary was enrolled.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the files for tpm2_checkquote here.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that Hypnoguard has deleted its key. Exits with 1 if the proof does not hold."""
    verdict = verify_deletion(
        file, nonce, enrolment=enrolment, challenge=challenge, authorities=ca or (), payload=payload
    )
    second_opinion = verdict.save_for_checkquote(save) if save else None
    if as_json:
        print(
            show.as_json(
                {"proven": verdict.proven, "checks": verdict.checks, "checkquote": second_opinion},
                2,
            )
        )
    else:
        rows = [
            (check.name, "yes" if check.held else f"NO: {check.fault}") for check in verdict.checks
        ]
        print(table(("check", "held"), rows))
        print("The key has been deleted." if verdict.proven else "Deletion is NOT proven.")
        if verdict.proven and not payload:
            print("This takes the enrolled binary to be Hypnoguard; --payload checks that too.")
        if second_opinion:
            print(printable(f"A second opinion: {shlex.join(second_opinion)}"))
    raise typer.Exit(0 if verdict.proven else 1)

"""coldbench prove"""

from pathlib import Path
from typing import Annotated

import typer

from coldbench import show
from coldbench.analysis.prove.spec import ALL_RULES
from coldbench.cli.options import Json
from coldbench.errors import InputError
from coldbench.proofs.results import Proofs
from coldbench.proofs.routine import prove_routine
from coldbench.proofs.setup import TIMEOUT
from coldbench.proofs.shipped import prove
from coldbench.show import printable, table


def command(
    names: Annotated[
        list[str] | None, typer.Argument(help="Proofs, or defences. By default, all.")
    ] = None,
    mutant: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run on this mutant, to see a failure.")
    ] = None,
    no_controls: Annotated[
        bool, typer.Option("--no-controls", help="Do not try the proofs on their mutants.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(help="Processes; by default one for each core.")
    ] = None,
    elf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check a routine of your own, in this file.")
    ] = None,
    symbol: Annotated[str | None, typer.Option(metavar="NAME", help="The routine.")] = None,
    argument: Annotated[
        list[str] | None,
        typer.Option(
            "--argument",
            "-a",
            metavar="KIND",
            help="Each of its arguments in turn: a number, public or secret; or a pointer, as "
            "public:SIZE, secret:SIZE, output:SIZE, in-place:SIZE, state:SIZE or wipe:SIZE.",
        ),
    ] = None,
    secret_symbol: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A variable that holds a secret.")
    ] = None,
    wipe_symbol: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A variable that holds a secret, and must be wiped."),
    ] = None,
    debug_registers: Annotated[
        bool, typer.Option("--debug-registers", help="DR0 to DR3 hold a secret.")
    ] = False,
    stack: Annotated[
        int, typer.Option(metavar="BYTES", help="Allow secrets in this much of the stack.")
    ] = 0,
    vectors_only: Annotated[
        bool, typer.Option("--vectors-only", help="Allow secrets in general registers on return.")
    ] = False,
    rule: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Check only this, of {', '.join(ALL_RULES)}."),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="CPU time for one proof on one build.")
    ] = TIMEOUT,
    as_json: Json = False,
) -> None:
    """Prove properties of the compiled code, over all of its paths.

    Exits with 1 if one is refuted, and with 3 if one is not proved or misses a mutant.
    """
    for_routine = (argument, secret_symbol, wipe_symbol, debug_registers, stack, vectors_only, rule)
    if elf and symbol:
        if names or mutant or no_controls or jobs:
            raise InputError("names, --mutant, --no-controls and --jobs do not go with --elf")
        result = prove_routine(
            elf,
            symbol,
            argument or (),
            secret_symbols=secret_symbol or (),
            wipe_symbols=wipe_symbol or (),
            debug_registers=debug_registers,
            stack=stack,
            cleared="vectors" if vectors_only else "all",
            rules=rule or ALL_RULES,
            timeout=timeout,
        )
    elif any((elf, symbol, *for_routine)):
        raise InputError("a routine of your own needs both --elf and --symbol")
    else:
        result = prove(
            *names or (), mutant=mutant, controls=not no_controls, timeout=timeout, jobs=jobs
        )
    print(show.as_json(result, 2) if as_json else printable(_describe(result)))
    raise typer.Exit(result.exit_status)


def _describe(result: Proofs) -> str:
    rows = [
        (
            p.name,
            p.verdict,
            f"{p.mutants_caught}/{len(p.controls)}" if p.controls else None,
            p.claim,
        )
        for p in result.proofs
    ]
    bounds = {p.name.rpartition("/")[0]: p.bounds for p in result.proofs}
    blocks = [
        table(("property", "verdict", "mutants", "claim"), rows),
        "\n".join(f"Bounds of {name}: {text}" for name, text in bounds.items()),
    ]
    shown = set()
    for proved in result.proofs:
        if proved.finding and proved.finding not in shown:
            shown.add(proved.finding)
            blocks.append(
                f"{proved.name} is {proved.verdict}: " + "\n".join(proved.finding.lines())
            )
        for control in proved.controls:
            if not control.caught:
                why = "\n".join(control.finding.lines()) if control.finding else "it was proved"
                blocks.append(f"{proved.name} misses the mutant {control.mutant}: {why}")
    return "\n\n".join(blocks)

"""coldbench doctor"""

import json
from dataclasses import asdict

import typer

from coldbench.cli.options import Json
from coldbench.errors import BrokenError
from coldbench.show import printable
from coldbench.toolchain.installation import doctor


def command(as_json: Json = False) -> None:
    """Say what this machine lacks, and how to get it. Exits with 3 if runs cannot work."""
    needs = doctor()
    ready = all(need.met or need.optional for need in needs)
    if as_json:
        print(json.dumps({"ready": ready, "needs": [asdict(need) for need in needs]}))
    else:
        for need in needs:
            unmet = f"{'optional' if need.optional else 'MISSING '} {need.name}: {need.remedy}"
            print(printable(f"ok       {need.name}" if need.met else unmet))
    raise typer.Exit(0 if ready else BrokenError.exit_status)

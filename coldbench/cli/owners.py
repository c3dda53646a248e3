"""`coldbench owners`."""

from pathlib import Path
from typing import Annotated

import typer

from coldbench import show
from coldbench.cli.image_options import Secrets, parse_address, parse_secrets
from coldbench.cli.options import Json
from coldbench.cli.symbols import Kernel
from coldbench.errors import InputError
from coldbench.forensics.owners import owners, owners_in_run
from coldbench.show import table


def command(
    source: Annotated[Path, typer.Argument(help="A Linux memory image, or a run's folder.")],
    secret: Secrets = None,
    address: Annotated[
        list[str] | None, typer.Option(help="A physical address, in place of a scan; repeatable.")
    ] = None,
    boot: Annotated[
        str | None, typer.Option(help="In a run: `control`, or another boot than the defended one.")
    ] = None,
    look: Annotated[str | None, typer.Option(help="In a run: a look before the last.")] = None,
    kernel: Kernel = None,
    as_json: Json = False,
) -> None:
    """Say who owns each finding: a process, the page cache, the kernel, or nobody (a free page)."""
    if source.is_dir():
        if secret or address:
            raise InputError("--secret and --address go with an image, not with a run's folder")
        found = owners_in_run(source, boot, look=look, kernel=kernel)
    elif boot or look:
        raise InputError("--boot and --look go with a run's folder, not with an image")
    else:
        secrets = parse_secrets(secret)
        found = owners(
            source, secrets, addresses=[*map(parse_address, address or ())], kernel=kernel
        )

    if as_json:
        print(show.as_json({"owners": [{"finding": e.finding, **vars(e.owner)} for e in found]}, 2))
    elif found:
        rows = ((each.finding, f"{each.owner.address:#x}", each.owner) for each in found)
        print(table(("finding", "address", "owner"), rows))
    else:
        print("Nothing was found, so nothing has an owner.")

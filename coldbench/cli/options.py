"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Record here, not in a new folder under ./runs/.")
]
KeepImages = Annotated[
    bool, typer.Option("--keep-images", help="Keep the raw images and the encrypted volumes.")
]
Defence = Annotated[str, typer.Argument(help="A name from `list`, A+B, or a defence's TOML file.")]
System = Annotated[
    str | None, typer.Option(help="small or debian-13. Default: small, or the defence file's.")
]
Firmware = Annotated[
    str | None, typer.Option(help="bios or uefi. Default: bios, or the defence file's.")
]
Memory = Annotated[str, typer.Option(metavar="SIZE", help="The guest's RAM.")]
Follow = Annotated[
    bool, typer.Option("--follow", help="Follow each secret through the code, in any encoding.")
]
Public = Annotated[
    list[str] | None,
    typer.Option(metavar="ROUTINE", help="A cipher, hash or signature, as 'mac(out[32])'."),
]
Derived = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=ROUTINE", help="A function whose output counts as that secret."),
]
Cpus = Annotated[int, typer.Option(help="The guest's CPUs.")]
DiskImage = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Boot this in place of the file's system.image.")
]

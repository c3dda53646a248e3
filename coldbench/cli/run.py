"""coldbench run"""

from typing import Annotated

import typer
from typer import Argument, Option

from coldbench.cli.options import (
    Cpus,
    Defence,
    Derived,
    DiskImage,
    Firmware,
    Follow,
    Json,
    KeepImages,
    Memory,
    Out,
    Public,
    System,
)
from coldbench.config import settings
from coldbench.records.text import describe
from coldbench.runner.run import run


def command(
    defence: Defence,
    attack: Annotated[str, Argument(help="A name from `list`.")],
    state: Annotated[
        str | None, Option(help="awake, asleep, s2idle or off. Default: the defence's own.")
    ] = None,
    machine: Annotated[str, Option(help="qemu or bochs.")] = "qemu",
    system: System = None,
    firmware: Firmware = None,
    image: DiskImage = None,
    memory: Memory = "512M",
    cpus: Cpus = 2,
    seed: Annotated[int | None, Option(help="Fixes secrets and decay. Default: random.")] = None,
    pairs: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting of the defence or the attack."),
    ] = None,
    follow: Follow = False,
    public: Public = None,
    derived: Derived = None,
    out: Out = None,
    keep_images: KeepImages = False,
    as_json: Json = False,
) -> None:
    """Attack a defence beside its controls, and give a verdict on each secret."""
    result = run(
        defence,
        attack,
        state=state,
        machine=machine,
        system=system,
        firmware=firmware,
        image=image,
        memory=memory,
        cpus=cpus,
        seed=seed,
        settings=settings.parse(pairs or ()),
        follow=follow,
        public=public or (),
        derived=derived or (),
        out=out,
        keep_images=keep_images,
    )
    print(result.model_dump_json() if as_json else describe(result))
    raise typer.Exit(result.exit_status)

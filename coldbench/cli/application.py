"""The typer application, which parses every command but `watch`."""

import importlib
from collections.abc import Mapping

import typer


def _top(
    version: bool = typer.Option(False, "--version", help="Show the version and exit."),
) -> None:
    """Does this defence keep secrets out of RAM, and what does it cost?

    Exit status: 0 as expected; 1 a claim did not hold; 2 bad usage or input; 3 invalid or broken.
    """
    if version:
        from importlib.metadata import version as version_of

        print(version_of("coldbench"))
        raise typer.Exit


def application(commands: Mapping[str, str], chosen: str | None) -> typer.Typer:
    """Lists `commands` with their summaries, and imports only the `chosen` one."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(invoke_without_command=True)(_top)
    for name, summary in commands.items():
        if name == chosen:
            module = importlib.import_module(f"{__package__}.{name.replace('-', '_')}")
            app.command(name, short_help=summary)(module.command)
        else:
            app.command(name, short_help=summary)(lambda: None)
    return app

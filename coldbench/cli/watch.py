"""`coldbench watch`.

It has a parser of its own, since loading typer and pydantic takes longer than watching a small
program. A word that it refuses is never repeated: that word may be a secret.
"""

import argparse
from pathlib import Path

from coldbench import show
from coldbench.analysis.known.secret import Secret
from coldbench.errors import BrokenError
from coldbench.forensics.watch.moments import FORMS
from coldbench.forensics.watch.run import TIMEOUT, watch
from coldbench.forensics.watch.text import describe

_EXIT_STATUS = {"wiped": 0, "left": 1, "suspect": 1, "invalid": BrokenError.exit_status}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="coldbench watch",
        usage="%(prog)s [OPTIONS] -- COMMAND...",
        description="Run a program of your own, and check that it wipes a secret. In COMMAND, "
        "{secret} becomes the path of a file that holds the first secret.",
        epilog="Exit status: 0 if every secret was seen and is gone; 1 if a copy or residue is "
        "left; 2 for bad input; 3 if a secret was never seen, memory could not be read, or the "
        "program crashed or hung.",
        allow_abbrev=False,
    )

    def several(option: str, value: str, text: str) -> None:
        parser.add_argument(
            option, action="append", default=[], metavar=value, help=f"{text}; repeatable."
        )

    def flag(option: str, text: str) -> None:
        parser.add_argument(option, action="store_true", help=text)

    several("--secret", "HEX", "A known secret")
    several("--secret-file", "FILE", "A file with a private key, a password or any bytes")
    parser.add_argument(
        "--draw",
        metavar="KIND[:SIZE]",
        help="Draw a secret: bytes or password. If you give none, bytes:32 is drawn.",
    )
    flag("--stdin", "Feed the first secret to the program's standard input.")
    several("--at", "WHEN", f"When it must be gone: {FORMS}. By default, exit")
    several("--seen-at", "WHEN", "When it must be there, if no read delivers it")
    flag("--follow", "Run it in an emulator that follows the secret into any encoding.")
    several("--public", "ROUTINE", "A cipher, hash or signature of yours, as 'mac(out[32])'")
    several("--derived", "NAME=ROUTINE", "A function whose output is a secret too")
    flag("--once", "End the program when each --at has come.")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="Run it N times.")
    parser.add_argument(
        "--timeout",
        type=float,
        default=TIMEOUT,
        metavar="SECONDS",
        help=f"Kill a run that takes longer; by default, {TIMEOUT:g}.",
    )
    flag("--no-writers", "Do not run it again to find the code that wrote each copy.")
    flag("--show-output", "Pass the program's output to standard error.")
    flag("--json", "Print the result as JSON.")
    return parser


def main(words: list[str]) -> int:
    """Takes the words after `watch`, and returns the exit status."""
    parser = _parser()
    split = words.index("--") if "--" in words else len(words)
    options, strays = parser.parse_known_args(words[:split])
    if unknown := [word.partition("=")[0] for word in strays if word.startswith("--")]:
        parser.error(f"there is no option {show.printable(unknown[0][:24])}")
    if strays or not words[split + 1 :]:
        parser.error("put the command after --, and quote any option's value that has spaces")
    result = watch(
        words[split + 1 :],
        [*map(Secret.from_hex, options.secret), *map(Path, options.secret_file)],
        draw=options.draw,
        stdin=options.stdin,
        at=options.at,
        seen_at=options.seen_at,
        follow=options.follow,
        public=options.public,
        derived=options.derived,
        once=options.once,
        repeat=options.repeat,
        timeout=options.timeout,
        writers=not options.no_writers,
        show_output=options.show_output,
    )
    print(show.as_json(result, 2) if options.json else describe(result))
    return _EXIT_STATUS[result.status]

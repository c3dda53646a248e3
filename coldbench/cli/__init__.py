"""The command line. Each command is in the module of its name, as the function `command`.

`watch` alone parses its own words, to start faster.
"""

import signal
import sys

from coldbench import progress
from coldbench.errors import BrokenError, ColdbenchError

# A command's module is imported only when it runs, so that start-up stays quick.
COMMANDS = {
    "setup": "Build the emulator, the guest and Hypnoguard.",
    "doctor": "Say what this machine lacks.",
    "cache": "Show or prune the build cache.",
    "list": "List the defences, the attacks and their settings.",
    "run": "Attack a defence beside its controls.",
    "matrix": "Run every pair that makes sense, or a sweep.",
    "replay": "Run a recorded scenario again, and compare.",
    "watch": "Check that a program of yours wipes its secrets.",
    "scan": "Find keys and known secrets in a memory image.",
    "descramble": "Undo DDR3-style scrambling of an image.",
    "unlock": "Open an encrypted volume with keys found in memory.",
    "owners": "Say which process, file or kernel part holds each finding.",
    "symbols": "Make a guest kernel's symbol table for Volatility 3.",
    "trace": "Name the code that puts a secret in RAM.",
    "prove": "Prove properties of the compiled code, over all of its paths.",
    "bench": "Measure speed beside the fastest peers.",
    "report": "Turn results into one HTML file, with SVG and CSV.",
    "papers": "Run all that the papers' claims need, and write the report.",
    "notebooks": "Open the notebooks in JupyterLab.",
    "bear-encrypt": "Build a C program for Bear, and encrypt it.",
    "bear-run": "Boot Bear with your encrypted programs, and run them.",
    "hypnoguard-deb": "Build Hypnoguard's package for Debian 13.",
    "challenge-enrolment": "Tie a Hypnoguard enrolment to its TPM, for verify-deletion.",
    "verify-deletion": "Check Hypnoguard's proof that its key is deleted.",
}


def main() -> None:
    """Run the command in sys.argv, and turn our errors into a message and an exit status."""
    progress.show()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chosen = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    try:
        if chosen == "watch":
            from coldbench.cli import watch

            sys.exit(watch.main(sys.argv[sys.argv.index(chosen) + 1 :]))
        from coldbench.cli.application import application

        application(COMMANDS, chosen)(prog_name="coldbench")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (ColdbenchError, OSError) as error:
        print(f"coldbench: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", BrokenError.exit_status))
    except Exception:
        # Python's own status for a crash is 1, which here means that a claim did not hold.
        sys.excepthook(*sys.exc_info())
        sys.exit(BrokenError.exit_status)

"""Does this defence keep secrets out of RAM, and what does it cost?

The public API. Each name is imported when it is first used, so that `scan` needs no emulator.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coldbench.analysis.known.files import read_moduli as read_moduli
    from coldbench.analysis.known.files import read_secrets as read_secrets
    from coldbench.analysis.known.secret import Secret as Secret
    from coldbench.analysis.recovery.descramble import descramble as descramble
    from coldbench.analysis.recovery.rebuild import rebuild as rebuild
    from coldbench.analysis.scan import DecaySearch as DecaySearch
    from coldbench.analysis.scan import scan as scan
    from coldbench.defences.bear.tool import bear_encrypt as bear_encrypt
    from coldbench.defences.bear.tool import bear_run as bear_run
    from coldbench.defences.hypnoguard.deletion import challenge_enrolment as challenge_enrolment
    from coldbench.defences.hypnoguard.deletion import verify_deletion as verify_deletion
    from coldbench.defences.hypnoguard.package import hypnoguard_deb as hypnoguard_deb
    from coldbench.emu.upkeep import prune_cache as prune_cache
    from coldbench.emu.upkeep import show_cache as show_cache
    from coldbench.errors import BrokenError as BrokenError
    from coldbench.errors import InputError as InputError
    from coldbench.forensics.owners import owners as owners
    from coldbench.forensics.owners import owners_in_run as owners_in_run
    from coldbench.forensics.trace import trace as trace
    from coldbench.forensics.unlock import unlock as unlock
    from coldbench.forensics.unlock import unlock_run as unlock_run
    from coldbench.forensics.watch.run import watch as watch
    from coldbench.proofs.routine import prove_routine as prove_routine
    from coldbench.proofs.shipped import prove as prove
    from coldbench.records.run import Run as Run
    from coldbench.records.run import load_run as load_run
    from coldbench.reports.lab import notebooks as notebooks
    from coldbench.reports.papers import papers as papers
    from coldbench.reports.report import report as report
    from coldbench.runner.holders import symbols as symbols
    from coldbench.runner.run import run as run
    from coldbench.sweeps.catalogue import list_all as list_all
    from coldbench.sweeps.matrix import matrix as matrix
    from coldbench.sweeps.replay import replay as replay
    from coldbench.toolchain.installation import doctor as doctor
    from coldbench.toolchain.installation import setup as setup

# Name -> the module that defines it. No name may be that of a module here, which would hide it.
_HOMES = {
    "BrokenError": "errors",
    "DecaySearch": "analysis.scan",
    "InputError": "errors",
    "Run": "records.run",
    "Secret": "analysis.known.secret",
    "bear_encrypt": "defences.bear.tool",
    "bear_run": "defences.bear.tool",
    "challenge_enrolment": "defences.hypnoguard.deletion",
    "descramble": "analysis.recovery.descramble",
    "doctor": "toolchain.installation",
    "hypnoguard_deb": "defences.hypnoguard.package",
    "list_all": "sweeps.catalogue",
    "load_run": "records.run",
    "matrix": "sweeps.matrix",
    "notebooks": "reports.lab",
    "owners": "forensics.owners",
    "owners_in_run": "forensics.owners",
    "papers": "reports.papers",
    "prove": "proofs.shipped",
    "prove_routine": "proofs.routine",
    "prune_cache": "emu.upkeep",
    "read_moduli": "analysis.known.files",
    "read_secrets": "analysis.known.files",
    "rebuild": "analysis.recovery.rebuild",
    "replay": "sweeps.replay",
    "report": "reports.report",
    "run": "runner.run",
    "scan": "analysis.scan",
    "setup": "toolchain.installation",
    "show_cache": "emu.upkeep",
    "symbols": "runner.holders",
    "trace": "forensics.trace",
    "unlock": "forensics.unlock",
    "unlock_run": "forensics.unlock",
    "verify_deletion": "defences.hypnoguard.deletion",
    "watch": "forensics.watch.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)

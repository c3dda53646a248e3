"""Follows secrets through a routine of the user's own."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from coldbench.analysis.prove import spec
from coldbench.analysis.prove.spec import Argument, Buffer, Cleared, Property, Routine
from coldbench.config.validation import unknown
from coldbench.errors import InputError
from coldbench.proofs.results import Proofs, judge
from coldbench.proofs.setup import TIMEOUT, check_setup

_ROUTINE_CLAIMS = {
    spec.STORES: "Secrets are stored only where that is allowed.",
    spec.BRANCHES: "No branch depends on a secret.",
    spec.ADDRESSES: "No address depends on a secret.",
    spec.REGISTERS: "No secret is left in a register.",
    spec.WIPED: "On return, no secret is left in memory but where the caller keeps it.",
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,19}|0x[0-9a-fA-F]{1,16})")
_BUFFERS = {
    "public": Buffer(0),
    "secret": Buffer(0, secret=True),
    "output": Buffer(0, takes="output"),
    "in-place": Buffer(0, secret=True, takes="output"),
    "state": Buffer(0, secret=True, takes="anything"),
    "wipe": Buffer(0, secret=True, takes="anything", wipe=True),
}


def prove_routine(
    elf: str | PathLike[str],
    symbol: str,
    arguments: Sequence[str | int] = (),
    *,
    secret_symbols: Sequence[str] = (),
    wipe_symbols: Sequence[str] = (),
    debug_registers: bool = False,
    stack: int = 0,
    cleared: Cleared = "all",
    rules: Sequence[str] = spec.ALL_RULES,
    timeout: float = TIMEOUT,
) -> Proofs:
    """Follow secrets through one function of an ELF file.

    docs/assurance/proofs.md lists the arguments.
    """
    check_setup(timeout)
    from coldbench.analysis.prove.checker import check

    chosen = tuple(dict.fromkeys(rules))
    for rule in chosen or ("",):
        if rule not in spec.ALL_RULES:
            raise InputError(unknown("rule", rule, spec.ALL_RULES))
    if cleared not in ("all", "vectors"):
        raise InputError(unknown("set of registers", cleared, ("all", "vectors")))
    given = tuple(_argument(str(text)) for text in arguments)
    secret = any(a is spec.SECRET or (isinstance(a, Buffer) and a.secret) for a in given)
    if not (secret or secret_symbols or wipe_symbols or debug_registers):
        raise InputError("no input is secret, so there is nothing to prove")
    routine = Routine(
        symbol,
        given,
        symbol,
        secret_symbols=tuple(secret_symbols),
        wipe_symbols=tuple(wipe_symbols),
        debug_registers=debug_registers,
        stack=stack,
        cleared=cleared,
        rules=chosen,
    )
    findings = check([Path(elf)], lambda binary: [routine], chosen, timeout=timeout)
    bounds = (
        f"Every path of {symbol}({', '.join(map(str, arguments))}), with buffers that do not "
        "overlap. A pointer that moves by an unknown amount is taken to stay in its buffer. "
        "Imported functions are taken to do what their names say."
    )
    properties = (Property(rule, _ROUTINE_CLAIMS[rule]) for rule in chosen)
    return Proofs(tuple(judge(symbol, bounds, each, findings, {}) for each in properties))


def _argument(text: str) -> Argument:
    if text in ("public", "secret"):
        return spec.Word(text)
    if (found := re.fullmatch(r"([a-z-]+):([0-9]{1,20})", text)) and found[1] in _BUFFERS:
        return replace(_BUFFERS[found[1]], size=int(found[2]))
    if _NUMBER.fullmatch(text) and -(1 << 63) <= int(text, 0) < 1 << 64:
        return int(text, 0)
    buffers = ", ".join(f"{kind}:SIZE" for kind in _BUFFERS)
    raise InputError(f"{text!r} is no argument; give a 64-bit number, public, secret, {buffers}")

"""A run as text for a terminal."""

from collections.abc import Iterator

from coldbench.records import following
from coldbench.records.boot import DecayRecord
from coldbench.records.run import Run, SecretResult, titled
from coldbench.show import printable, table
from coldbench.sizes import MIB, format_size

HELD: dict[bool | None, str] = {True: "held", False: "failed", None: "no verdict"}
"""A check's result as a word."""


def describe(run: Run) -> str:
    s = run.scenario
    system = "" if s.system == "small" else f"{s.system}, {s.firmware}, "
    machine = f"{s.machine}, {system}{format_size(s.memory)}, {s.cpus} vCPU, seed {s.seed}"
    blocks = [f"{s.defence} against {s.attack}, {s.state} ({machine})"]
    if run.secrets:
        blocks += [_secrets(run), *_followed(run)]
    blocks.append(_checks(run))
    blocks.append("\n".join([*notes(run), *(f"Emulated: {line}" for line in run.emulated)]))
    blocks.append("\n".join([f"Status: {run.status}", *(f"  {why}" for why in run.reasons)]))
    return printable("\n\n".join(blocks))


def _secrets(run: Run) -> str:
    heads = ("secret", "match off", "match on", "chance", "verdict", "expected", "control")
    rates = ("instants leaked",) if any(s.rate for s in run.secrets) else ()
    rows = [
        (
            *(title, s.control_longest_match, s.longest_match, s.chance_level),
            *(s.verdict, s.expected, control_of(s), s.basis),
            *(s.rate for _ in rates),
        )
        for title, s in titled(run.secrets).items()
    ]
    legend = "Longest matches in bytes, with the defence off (or its mutant) and on"
    shown = table((*heads, "rests on", *rates), rows)
    return f"{shown}\n{legend}, in {run.bytes_scanned / MIB:,.1f} MiB."


def _followed(run: Run) -> Iterator[str]:
    for title, secret in titled(run.secrets).items():
        if secret.followed and secret.verdict != "leaked":
            head = f"{title} was followed from {secret.followed.entered}"
            yield "\n  ".join([head, *following.describe(secret.followed)])


def control_of(secret: SecretResult) -> str:
    """What had to leak it: a mutant, an earlier look, or the defence switched off."""
    if secret.control_look:
        return f"at {secret.control_look}"
    return secret.control if "mutant" in secret.control else "off"


def _checks(run: Run) -> str:
    word = HELD | {None: None}
    rows = [
        (
            title,
            word[c.held],
            word[c.expected],
            c.control and f"{c.control}: {word[c.control_held]}",
        )
        for title, c in titled(run.checks).items()
    ]
    return table(("check", "result", "expected", "control"), rows)


def notes(run: Run) -> list[str]:
    lines = [f"These verdicts are against {run.reach}."] if run.reach else []
    lines += run.notes
    if run.bytes_blocked:
        lines.append(
            f"Blocked: {run.bytes_blocked / MIB:,.2f} MiB could not be read. The verdicts say what "
            "this attack got, not what that memory holds."
        )
    return lines + [f"{boot.name}: {_decay(boot.decay)}" for boot in run.boots if boot.decay]


def _decay(decay: DecayRecord) -> str:
    text = f"with {decay.fraction:.1%} of charged bits lost, a blind search rebuilt "
    text += f"{len(decay.keys)} AES keys, which give {', '.join(decay.recovered) or 'no secret'}"
    if decay.volume_opened:
        text += " and open the volume"
    return text + (f" (incomplete: {decay.incomplete})." if decay.incomplete else ".")

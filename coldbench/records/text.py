"""A run as text for a terminal, and as Markdown."""

from collections.abc import Iterator

from coldbench.records import following
from coldbench.records.answer import markdown_table
from coldbench.records.run import Run, SecretResult, titled
from coldbench.records.words import HELD, answer, notes
from coldbench.show import printable, table
from coldbench.sizes import MIB, format_size


def describe(run: Run) -> str:
    s = run.scenario
    system = "" if s.system == "small" else f"{s.system}, {s.firmware}, "
    machine = f"{s.machine}, {system}{format_size(s.memory)}, {s.cpus} vCPU, seed {s.seed}"
    blocks = [f"{s.defence} against {s.attack}, {s.state} ({machine})"]
    if run.secrets:
        blocks += [_secrets(run), *_followed(run)]
    if run.checks:
        blocks.append(_checks(run))
    blocks.append("\n".join([*notes(run), *(f"Emulated: {line}" for line in run.emulated)]))
    return printable("\n\n".join([*blocks, answer(run).text()]))


def markdown(run: Run) -> str:
    """The answer and the verdicts, for a CI job's summary."""
    secrets = [(t, s.verdict or HELD[None], s.expected) for t, s in titled(run.secrets).items()]
    checks = [(t, HELD[c.held], HELD[c.expected]) for t, c in titled(run.checks).items()]
    heads = ("Secret or check", "Result", "Expected")
    return f"{answer(run).markdown()}\n{markdown_table(heads, [*secrets, *checks])}"


def _secrets(run: Run) -> str:
    heads = ("secret", "match off", "match on", "chance", "verdict", "expected", "control")
    rates = ("instants leaked",) if any(s.rate for s in run.secrets) else ()
    rows = [
        (
            *(title, s.control_longest_match, s.longest_match, s.chance_level),
            *(s.verdict, s.expected, _control(s), s.basis),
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


def _control(secret: SecretResult) -> str:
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

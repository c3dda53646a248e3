"""Many runs in plain words, and as a Markdown summary."""

from collections import Counter
from collections.abc import Iterator, Sequence

from coldbench.records.answer import (
    ATTACKED,
    KNOWN,
    LEAKED,
    Answer,
    counted,
    listed,
    markdown_table,
)
from coldbench.records.run import EXIT_STATUS, Status
from coldbench.records.words import Judged, defence_name, headline, lost, tried_checks
from coldbench.runner.plan import OFF

Named = tuple[str, Judged]
"""A run, after the title that tells it from the others."""

_NOTHING, _GONE, _SOME, _ALL = _GROUPS = (
    "None of the secrets tried leaked from",
    "Secrets were there at first, and gone by the last look, with",
    "In at least one run, secrets {lost} with",
    "In every run, every secret leaked from",
)


def answer(runs: Sequence[Named]) -> Answer:
    judged = [run for _, run in runs]
    statuses = Counter(run.status for run in judged)
    faults = [f"{title}: {why}" for title, run in runs for why in run.reasons]
    defences = [name for run in judged if (name := defence_name(run.scenario)) != OFF]
    attacks = [run.scenario.attack for run in judged]
    subject = f"{_few(defences or [OFF], 'defence')} against {_few(attacks, 'attack')}"
    bare = " Some have no defence, for comparison." * (0 < len(defences) < len(runs))
    parts = {
        ATTACKED: [
            f"Emulated machines, in {counted(len(runs), 'run')}, with "
            f"{listed(defences) or 'no defence'}.{bare}",
            f"The {'attack is' if len(set(attacks)) == 1 else 'attacks are'} {listed(attacks)}.",
        ],
        LEAKED: list(_found(judged)),
        KNOWN: [
            "A secret counts as protected only if the same attack does find it in a control: with "
            "the protection off, on a build that is broken on purpose, or at an earlier look."
        ],
    }
    worst = max(statuses, key=EXIT_STATUS.__getitem__)
    standing = "A leak counts as expected if the defence never claimed to stop it."
    if worst == "unexpected":
        standing = "A secret or a check did not come out as its defence claims."
    return Answer(subject, _tally(statuses), worst, standing, parts, faults)


def markdown(runs: Sequence[Named]) -> str:
    rows = ((title, headline(run), run.status) for title, run in runs)
    return f"{answer(runs).markdown()}\n{markdown_table(('Run', 'Result', 'Status'), rows)}"


def _few(names: Sequence[str], noun: str) -> str:
    return listed(names) if len(set(names)) < 3 else counted(len(set(names)), noun)


def _tally(statuses: Counter[Status]) -> str:
    total, good = statuses.total(), statuses["expected"]
    if good == total:
        return f"{'The run' if total == 1 else f'All {total:,} runs'} came out as expected"
    wrong, invalid = statuses["unexpected"], statuses["invalid"]
    clauses = [
        *[f"{wrong:,} of {counted(total, 'run')} did not come out as claimed"] * bool(wrong),
        *[f"{good:,} of {counted(total, 'run')} came out as expected"] * (not wrong),
        *[f"{invalid:,} {'proves' if invalid == 1 else 'prove'} nothing"] * bool(invalid),
    ]
    return "; ".join(clauses)


def _found(runs: Sequence[Judged]) -> Iterator[str]:
    """Each defence in each state, by its worst run. An invalid run can show only a leak."""
    by_defence: dict[str, dict[str, list[Judged]]] = {}
    for run in runs:
        if run.secrets and (run.status != "invalid" or any(map(lost, run.secrets))):
            states = by_defence.setdefault(defence_name(run.scenario), {})
            states.setdefault(str(run.scenario.state), []).append(run)
    groups: dict[str, list[str]] = {group: [] for group in _GROUPS}
    for defence, states in by_defence.items():
        name = "the machine with no defence" if defence == OFF else defence
        worst = {state: _worst(set(map(_group, of))) for state, of in states.items()}
        for group in dict.fromkeys(worst.values()):
            when = ", ".join(state for state in worst if worst[state] == group)
            groups[group].append(f"{name} ({when})")
    suspect = any(secret.verdict == "suspect" for run in runs for secret in run.secrets)
    for group, names in groups.items():
        if names:
            yield f"{group.format(lost='leaked' + ' or are suspect' * suspect)} {listed(names)}."
    if checks := [c for run in runs if run.status != "invalid" for c in tried_checks(run)]:
        held = sum(bool(check.held) for check in checks)
        yield f"Of {counted(len(checks), 'check')}, such as for tampering or wipes, {held:,} held."


def _worst(groups: set[str]) -> str:
    return _SOME if _ALL in groups and len(groups) > 1 else max(groups, key=_GROUPS.index)


def _group(run: Judged) -> str:
    if all(secret.verdict == "leaked" for secret in run.secrets):
        return _ALL
    if not any(map(lost, run.secrets)):
        return _NOTHING
    last = {secret.name: secret.verdict for secret in run.secrets}
    return _GONE if set(last.values()) == {"protected"} and run.status == "expected" else _SOME

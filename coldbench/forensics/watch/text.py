"""The result of `watch` as a report for a terminal, in the manner of a sanitizer's."""

from collections.abc import Iterator

from coldbench.forensics.watch.result import Caller, Copy, Watch, WatchedSecret
from coldbench.records import following
from coldbench.show import printable

_COPIES_SHOWN = 12
_CALLERS_SHOWN = 10


def describe(watch: Watch) -> str:
    parts = ["\n".join(_secret(secret, watch)) for secret in watch.secrets]
    if watch.output and (watch.problems or watch.exit_code):
        lines = (f"    {line}" for line in watch.output.splitlines()[-10:])
        parts.append("\n".join(["The program's last output:", *lines]))
    verdicts = [secret.verdict for secret in watch.secrets]
    counts = ", ".join(f"{verdicts.count(each)} {each}" for each in dict.fromkeys(verdicts))
    looks = f"{_count(watch.looks, 'look')} in {_count(watch.runs, 'run')}"
    ending = [
        *(f"PROBLEM: {problem}" for problem in watch.problems),
        *(f"NOTE: {note}" for note in watch.notes),
        f"SUMMARY: {counts}; {looks}; the program {watch.ended}",
    ]
    return printable("\n\n".join([*parts, "\n".join(ending)]))


def sentence(secret: WatchedSecret, watch: Watch) -> str:
    """What became of one secret. A report's page says the same."""
    title = f"secret {secret.name} ({f'{secret.size} bytes' if secret.size else 'derived'})"
    seen = f"was seen {secret.seen}" if secret.seen else "was not seen arriving"
    if secret.verdict == "wiped":
        basis = following.BASIS[secret.basis]
        return f"{title} {seen}, and is gone at {' and '.join(watch.moments)}, by {basis}"
    if secret.verdict == "suspect":
        return f"{title} {seen}, and following finds data that depends on it"
    if secret.verdict == "unproven":
        return f"{title} {seen}"
    runs = f", in {secret.runs_left} of {watch.runs} runs" if watch.runs > 1 else ""
    return f"{title} is in {_count(len(secret.copies), 'place')}{runs}; it {seen}"


def _secret(secret: WatchedSecret, watch: Watch) -> Iterator[str]:
    yield f"{secret.verdict.upper()}: {sentence(secret, watch)}"
    for copy in secret.copies[:_COPIES_SHOWN]:
        yield from ("", *_copy(copy))
    if hidden := secret.copies[_COPIES_SHOWN:]:
        yield f"\n  and {len(hidden)} more; the JSON has all"
    if secret.followed and (lines := list(following.describe(secret.followed))):
        yield from ("", *(f"  {line}" for line in lines))


def _copy(copy: Copy) -> Iterator[str]:
    form = "" if copy.form == "bytes" else f" as {copy.form}"
    address = "" if copy.address is None else f" at {copy.address:#x}"
    yield f"  {copy.length} bytes{form}{address}, in {copy.place.text}"
    writer = ", written by:" if copy.writer else ""
    yield f"  in {copy.program} (process {copy.process}), {when(copy)}{writer}"
    for depth, frame in enumerate(copy.writer[:_CALLERS_SHOWN]):
        yield f"    #{depth} {caller(frame)}"
    if copy.place.kind == "stack" and writer and (copy.writer[0].module or "").startswith("ld-"):
        yield "    (the dynamic linker saves registers at the first call of a library's function)"


def when(copy: Copy) -> str:
    return f"given back to the kernel by {copy.when}" if copy.given_back else f"at {copy.when}"


def caller(frame: Caller) -> str:
    place = f"({frame.module}+{frame.offset:#x})" if frame.module else f"{frame.offset:#x}"
    return " ".join(filter(None, [frame.function, frame.source or place]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"

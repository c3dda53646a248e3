"""An answer in words, and how it is set for a terminal and in Markdown. The page sets it too."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from coldbench.records.run import Status
from coldbench.show import printable

SUMMARY_FILE = "summary.md"
ATTACKED, LEAKED, KNOWN = "What was attacked", "What leaked", "How we know"

_WIDTH = 100
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#!@]")


@dataclass(frozen=True)
class Answer:
    subject: str
    """Such as "tresor against dma, awake"."""
    headline: str
    """The result in one line, with no full stop."""
    status: Status | None
    standing: str
    """What the status means, in a sentence."""
    parts: Mapping[str, Sequence[str]]
    """Sentences, under the question that they answer."""
    faults: Sequence[str] = ()
    """What went wrong."""

    def text(self) -> str:
        margin = max(map(len, self.parts), default=0) + 3
        lines = [f"{self.headline}. {self.standing}".strip(), ""]
        for question, sentences in self.parts.items():
            for at, sentence in enumerate(sentences):
                lines += textwrap.wrap(
                    printable(sentence),
                    _WIDTH,
                    initial_indent=("" if at else f"{question}:").ljust(margin),
                    subsequent_indent=" " * margin,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
        if self.status:
            lines += ["", f"Status: {self.status}"]
        return printable("\n".join([*lines, *(f"  {fault}" for fault in self.faults)]))

    def markdown(self) -> str:
        status = f"**Status: {self.status}.** " if self.status else ""
        blocks = [
            f"## {escaped(self.headline)}",
            f"Subject: {escaped(self.subject)}. {status}{escaped(self.standing)}".strip(),
            "\n".join(f"- Fault: {escaped(fault)}" for fault in self.faults),
            *(
                f"**{question}.** {escaped(' '.join(sentences))}"
                for question, sentences in self.parts.items()
                if sentences
            ),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"


def escaped(text: object) -> str:
    """Anyone's text as Markdown that shows just that, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def markdown_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    cells = (("" if cell is None else escaped(cell) for cell in line) for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def listed(names: Iterable[str], most: int = 8) -> str:
    """Such as "a, b and c". Each name comes once, and those beyond `most` are counted."""
    shown = list(dict.fromkeys(names))
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 run" or "2 runs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"

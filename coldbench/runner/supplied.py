"""Secrets that a user supplies. One may be real, so nothing that a run stores may hold it."""

from collections.abc import Mapping
from pathlib import Path

from coldbench.analysis.images.stream import Piece
from coldbench.analysis.keyfile import read_small
from coldbench.analysis.known.files import MAX_FILE_SIZE, secrets_in
from coldbench.analysis.scan import Searcher
from coldbench.records.boot import BootResult, LookResult
from coldbench.scenario import Scenario

WITHHELD = "withheld, because it held a secret that was supplied"

_UNREADABLE = ("*.png", "cpus.log", "*.raw", "*.img")
"""These can show a secret in ways that no search would find, such as on the screen."""


def read(files: Mapping[str, Path]) -> dict[str, bytes]:
    """Each file's bytes. Raises InputError if one holds nothing that can be searched for."""
    contents = {name: read_small(Path(file), MAX_FILE_SIZE) for name, file in files.items()}
    for name, content in contents.items():
        secrets_in(content, str(files[name]))
    return contents


class Censor:
    """Takes a scenario's supplied secrets out of what a boot left."""

    def __init__(self, scenario: Scenario) -> None:
        self._names = scenario.supplied.keys()
        values = [s for name, data in scenario.supplied.items() for s in secrets_in(data, name)]
        self._searcher = Searcher(values)

    def folder(self, directory: Path) -> None:
        for file in [file for pattern in _UNREADABLE for file in directory.rglob(pattern)]:
            file.unlink()
        for file in filter(Path.is_file, directory.rglob("*")):
            if self._holds_one(file.read_bytes()):
                file.write_text(f"This file is {WITHHELD}.\n")

    def text(self, text: str) -> str:
        """Line by line, and then as a whole, since a secret can lie across lines."""
        lines = (f"[{WITHHELD}]" if self._holds_one(e.encode()) else e for e in text.split("\n"))
        kept = "\n".join(lines)
        return f"[{WITHHELD}]" if self._holds_one(kept.encode()) else kept

    def result(self, result: BootResult) -> BootResult:
        changes = {
            "error": result.error and self.text(result.error),
            "screenshot": None,
            "earlier_looks": [e.model_copy(update=self._look(e)) for e in result.earlier_looks],
        }
        return result.model_copy(update=self._look(result) | changes)

    def _look(self, look: LookResult) -> dict[str, object]:
        """A key that was found blind may be the secret, or derive from it, so all of those go."""
        return {
            "findings": [
                each.model_copy(update={"hex": None}) if each.name in self._names else each
                for each in look.findings
            ],
            "images": [image.model_copy(update={"keys": []}) for image in look.images],
            "decay": look.decay and look.decay.model_copy(update={"keys": []}),
        }

    def _holds_one(self, data: bytes) -> bool:
        return any(found.leaked for found in self._searcher.search([Piece.of(0, data)], threads=1))

"""The search for known secrets."""

import ctypes
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from coldbench.analysis.findings import Key, SecretFinding
from coldbench.analysis.images.chunks import Chunk, map_chunks
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.known.evidence import Evidence
from coldbench.analysis.known.forms import forms_of
from coldbench.analysis.known.index import Hit, Index, Pattern
from coldbench.analysis.known.secret import Computed, Secret
from coldbench.errors import InputError

SEED_SIZE = 4
STRIDE = 2
"""The main pass finds every match of 5 bytes, and half of those of 4: chance level from 32 MiB."""

HEAD_SIZE = 4 << 20
HEAD_PIECES = 4096
"""Shorter matches are sought only in this much of the image, and only if no longer one is found."""

MAX_TOTAL_SIZE = 1 << 20


class KnownSearch:
    """Pass the image through `watch`, `find` in each chunk, `add` the hits, and `finish`."""

    def __init__(self, secrets: Sequence[Secret], filters: int) -> None:
        if sum(len(s.value) for s in secrets if not isinstance(s, Computed)) > MAX_TOTAL_SIZE:
            raise InputError(f"one search takes secrets of {MAX_TOTAL_SIZE} bytes in all, at most")
        self._filters = filters
        self._secrets = secrets
        self._patterns = [
            Pattern(number, form, secret.weak)
            for number, secret in enumerate(secrets)
            for form in forms_of(secret)
        ]
        self._floors = (ctypes.c_float * len(secrets))()
        self._index = Index(self._patterns, self._floors, SEED_SIZE, STRIDE) if secrets else None
        self.overlap = max((len(pattern.form.data) for pattern in self._patterns), default=0)
        self.reset()

    def reset(self) -> None:
        """Forget what was found, for another search with the same index."""
        self._evidence = [Evidence(secret) for secret in self._secrets]
        self._floors[:] = [0] * len(self._secrets)
        self._head: list[Piece] = []

    def watch(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        room = HEAD_SIZE
        for piece in pieces:
            if room > 0 and len(self._head) < HEAD_PIECES:
                self._head.append(piece if piece.is_hole else piece.clip(0, piece.address + room))
                room -= 0 if piece.is_hole else piece.size
            yield piece

    def find(self, chunk: Chunk) -> list[Hit]:
        return self._index.find(chunk, self._filters) if self._index else []

    def add(self, hits: Iterable[Hit]) -> None:
        for hit in hits:
            evidence = self._evidence[hit.pattern.secret]
            evidence.add(hit)
            self._floors[hit.pattern.secret] = evidence.longest_bits

    def finish(self, keys: Sequence[Key], image_size: int) -> tuple[SecretFinding, ...]:
        for size in range(SEED_SIZE, 0, -1) if self._head else ():
            self._seek_shorter(size)
        by_value = defaultdict(list)
        for key in keys:
            if key.certain:
                by_value[key.value].append(key)
        return tuple(evidence.finding(by_value, image_size) for evidence in self._evidence)

    def _seek_shorter(self, size: int) -> None:
        short = [
            e.longest_match < size and not isinstance(e.secret, Computed) for e in self._evidence
        ]
        if patterns := [p for p in self._patterns if short[p.secret] and p.form.step == 1]:
            find = partial(
                Index(patterns, self._floors, size, stride=1, plain=True).find,
                filters=self._filters,
            )
            for hits in map_chunks(self._head, find, overlap=self.overlap, threads=1):
                self.add(hits)

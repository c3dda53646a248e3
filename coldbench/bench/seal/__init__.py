"""`bench seal`: the payload's ciphers in place, beside their peers and the memory's own speed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from coldbench import ciphers
from coldbench.bench.base import Figure, Options, Result, Row, compare, interleave
from coldbench.bench.seal import contenders
from coldbench.bench.seal.sweep import Contender, Memory
from coldbench.errors import BrokenError
from coldbench.progress import stage
from coldbench.sizes import GIB, MIB, format_size

DEFAULT_SIZE = GIB
CHUNK_SIZE = MIB
"""Hypnoguard's HG_CHUNK_SIZE."""

_AEGIS, _GCM = "aegis-128x2", "aes-128-gcm"
_JOBS = ("seal", "unseal")
_SHARE_OF_LIMIT = 0.9


@dataclass(frozen=True)
class _Match:
    """One of ours against the fastest of some rivals: a row for each job and core count."""

    title: str
    ours: Contender
    rivals: Sequence[Contender]
    factor: float | None = None
    """The target, as a multiple of the rival's speed."""
    jobs: Sequence[str] = _JOBS
    """Those that have the target."""
    capped: bool = False
    """The target is at most a share of the memory's speed."""

    def name(self, job: str, cores: int) -> str:
        return f"{self.title} {job} on {cores} core{'s' if cores > 1 else ''}"


def _matches(peers: Sequence[Contender]) -> Iterator[_Match]:
    def offering(cipher: str, name: str = "") -> list[Contender]:
        return [peer for peer in peers if peer.cipher == cipher and peer.name.startswith(name)]

    for cipher in ciphers.NAMES:
        chosen, *narrower = contenders.ours(cipher)
        rivals = offering(cipher)
        if cipher == _AEGIS:
            yield _Match(cipher, chosen, offering(_GCM), factor=2, capped=True)
            yield _Match(f"{cipher} vs libaegis:", chosen, rivals, factor=1)
        elif cipher.endswith("gcm"):
            yield _Match(cipher, chosen, offering(cipher, "ring"), factor=1)
            yield _Match(f"{cipher} vs OpenSSL:", chosen, offering(cipher, "OpenSSL"))
        elif cipher.endswith("cbc"):
            yield _Match(cipher, chosen, rivals, factor=8, jobs=("seal",))
        else:
            yield _Match(cipher, chosen, rivals, factor=1.7)
        if cipher in (_AEGIS, _GCM, "aes-128-ctr"):
            for variant in narrower:
                yield _Match(f"{cipher} with {variant.name}:", variant, rivals)


def check_agreement(contender: Contender) -> None:
    """Refuse to time a contender unless it makes the payload's bytes and restores the plaintext."""
    assert contender.cipher
    expected, actual = Memory(2 * CHUNK_SIZE, CHUNK_SIZE), Memory(2 * CHUNK_SIZE, CHUNK_SIZE)
    reference = contenders.ours(contender.cipher)[0]
    for unseal in (False, True):
        expected.sweep(reference, unseal=unseal)
        actual.sweep(contender, unseal=unseal)
        if (actual.data != expected.data).any() or (actual.tags != expected.tags).any():
            raise BrokenError(f"{contender.name} and the payload disagree on {contender.cipher}")


def _speeds(
    entrants: Sequence[Contender], memory: Memory, cores: int, repeats: int
) -> dict[str, dict[Contender, Figure]]:
    def round_trip(contender: Contender) -> dict[str, float]:
        return {job: memory.sweep(contender, unseal=job == "unseal", cores=cores) for job in _JOBS}

    samples = interleave({each: partial(round_trip, each) for each in entrants}, repeats)
    return {
        job: {each: Figure.of(trip[job] for trip in trips) for each, trips in samples.items()}
        for job in _JOBS
    }


def _row(match: _Match, speeds: Mapping[Contender, Figure], job: str, cores: int, size: int) -> Row:
    limit = max(figure.median for each, figure in speeds.items() if each.cipher is None)
    rival = max(match.rivals, key=lambda each: speeds[each].median, default=None)
    factor = match.factor if job in match.jobs else None
    target = speeds[rival].median * factor if rival and factor else None
    if target and match.capped:
        target = min(target, _SHARE_OF_LIMIT * limit)
    return compare(
        "seal",
        match.name(job, cores),
        "GB/s",
        speeds[match.ours],
        speeds[rival] if rival else None,
        f"{rival.name} {rival.cipher}" if rival else None,
        limit=limit,
        target=target,
        size=size,
        cores=cores,
    )


def measure(options: Options) -> Result:
    """Seal and unseal one buffer with every contender in turn."""
    size, counts = options.size or DEFAULT_SIZE, options.core_counts

    def wanted(match: _Match) -> bool:
        return any(options.wants(match.name(*case)) for case in product(_JOBS, counts))

    if not any(map(wanted, _matches(peers=()))):
        return Result(())
    memory = Memory(size, CHUNK_SIZE)
    peers, missing = contenders.peers()
    matches = list(filter(wanted, _matches(peers)))
    entrants = list(dict.fromkeys(each for m in matches for each in (m.ours, *m.rivals)))
    for contender in entrants:
        check_agreement(contender)

    speeds = {}
    for cores in counts:
        stage(f"sealing and unsealing {format_size(size)} on {cores} core(s)")
        speeds[cores] = _speeds([*contenders.xors(), *entrants], memory, cores, options.repeats)
    cases = product(matches, counts, _JOBS)
    return Result(tuple(_row(m, speeds[n][job], job, n, size) for m, n, job in cases), missing)

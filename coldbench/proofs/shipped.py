"""Proves the defences' properties, and tries each proof on its mutants."""

import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from coldbench.analysis.prove.findings import Findings
from coldbench.analysis.prove.spec import Proof
from coldbench.config.validation import unknown
from coldbench.defences.base import DEFENCES
from coldbench.errors import BrokenError, InputError
from coldbench.host import cores
from coldbench.progress import counting, stage
from coldbench.proofs.results import Proofs, judge
from coldbench.proofs.setup import TIMEOUT, check_setup


def prove(
    *names: str,
    mutant: str | None = None,
    controls: bool = True,
    timeout: float = TIMEOUT,
    jobs: int | None = None,
) -> Proofs:
    """Run the named proofs, or those of the named defences, or all.

    With `mutant`, run the proofs that know it on that build instead, to see how they fail.
    Without `controls`, build no mutants.
    """
    check_setup(timeout)
    if jobs is not None and jobs < 1:
        raise InputError("there must be at least one job")
    proofs = _select(names)
    if mutant is not None:
        known = {name: None for proof in proofs for name, _ in _mutants(proof)}
        if mutant not in known:
            raise InputError(unknown("mutant", mutant, known))
        proofs = [proof for proof in proofs if mutant in dict(_mutants(proof))]
    work: list[_Job] = [(proof, mutant, None) for proof in proofs]
    if controls and mutant is None:
        work += [(proof, *control) for proof in proofs for control in _mutants(proof)]
    for proof in proofs:
        proof.build(mutant)  # first, since the mutants take most of their objects from it
    found = _run_all(work, timeout, jobs or cores())
    return Proofs(
        tuple(
            judge(
                proof.name,
                proof.bounds,
                each,
                found[proof, mutant, None],
                {m: found[job] for m in each.mutants if (job := (proof, m, each.rule)) in found},
            )
            for proof in proofs
            for each in proof.properties
        )
    )


def _select(names: Sequence[str]) -> list[Proof]:
    groups = {name: tuple(driver.proofs()) for name, driver in DEFENCES.items()}
    known = {name: proofs for name, proofs in groups.items() if proofs}
    everything = [proof for proofs in known.values() for proof in proofs]
    known = {proof.name: (proof,) for proof in everything} | known
    for name in names:
        if name not in known:
            raise InputError(unknown("proof", name, known))
    return [p for p in everything if not names or any(p in known[name] for name in names)]


def _mutants(proof: Proof) -> list[tuple[str, str]]:
    return [(mutant, each.rule) for each in proof.properties for mutant in each.mutants]


_Job = tuple[Proof, str | None, str | None]
"""A proof, the mutant to build, and the one rule that it should break."""


def _run_all(work: Sequence[_Job], timeout: float, jobs: int) -> dict[_Job, Findings]:
    # Forked workers have angr loaded already, and need no guard in the caller's script.
    pool = ProcessPoolExecutor(min(jobs, len(work)), multiprocessing.get_context("fork"))
    try:
        futures = {pool.submit(_run, job, timeout): job for job in work}
        found = {}
        with counting("proofs", len(work)) as advance:  # Its thread must start after the fork.
            for future in as_completed(futures):
                proof, mutant, _ = job = futures[future]
                found[job], seconds = future.result()
                name = f"{proof.name}, mutant {mutant}" if mutant else proof.name
                stage(f"{len(found)}/{len(work)} {name}: {seconds:.1f} s of CPU")
                advance()
        return found
    except BrokenProcessPool as error:
        raise BrokenError("a proof's process died, perhaps for lack of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _run(job: _Job, timeout: float) -> tuple[Findings, float]:
    from coldbench.analysis.prove.checker import check

    proof, mutant, only = job
    files, rules = proof.build(mutant), [each.rule for each in proof.properties]
    start = time.process_time()
    findings = check(files, proof.checks, rules, timeout=timeout, only=only)
    return findings, time.process_time() - start

"""Runs boots side by side, as many as the cores and the memory allow."""

import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial

import psutil

from coldbench import progress
from coldbench.host import cores
from coldbench.records.boot import BootResult
from coldbench.runner.worker import Job, run_job
from coldbench.show import printable
from coldbench.sizes import MIB

OVERHEAD = 400 * MIB
"""What a boot takes beyond the guest's RAM: the emulator's code cache and the worker."""

Runner = Callable[[Job, Callable[[str], None], threading.Event], BootResult]


@dataclass
class Host:
    """A computer that runs jobs, and what it has to spare."""

    run: Runner
    slots: int
    memory: int
    busy: int = 0
    lost: bool = False

    def fits(self, job: Job) -> bool:
        """An idle host takes any job: a guest rarely touches all of its RAM."""
        return self.busy == 0 or (self.busy < self.slots and _cost(job) <= self.memory)


def spare_memory() -> int:
    return int(psutil.virtual_memory().available)


def this_host(slots: int | None = None) -> Host:
    """By default it runs more machines than it has cores, since each waits for part of its time."""
    return Host(run_job, slots or (3 * cores() + 1) // 2, spare_memory())


def run_jobs(
    jobs: Mapping[str, Job], hosts: Sequence[Host]
) -> Generator[tuple[Job, BootResult], None, None]:
    """Start labelled jobs in order, and yield each as it ends. Closing this stops the rest."""
    waiting = list(jobs.items())[::-1]
    running: dict[Future[BootResult], tuple[Job, Host]] = {}
    cancelled = threading.Event()
    with (
        progress.counting("boots", len(jobs)) as advance,
        ThreadPoolExecutor(sum(host.slots for host in hosts)) as threads,
    ):
        try:
            while waiting or running:
                if not running and all(host.lost for host in hosts):
                    yield waiting.pop()[1], BootResult(error="no worker is left to run it")
                    continue
                while waiting and (host := _free_host(hosts, waiting[-1][1])):
                    label, job = waiting.pop()
                    host.busy, host.memory = host.busy + 1, host.memory - _cost(job)
                    future = threads.submit(host.run, job, partial(_report, label), cancelled)
                    running[future] = job, host
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job, host = running.pop(future)
                    host.busy, host.memory = host.busy - 1, host.memory + _cost(job)
                    advance()
                    yield job, future.result()
        finally:
            cancelled.set()


def _free_host(hosts: Sequence[Host], job: Job) -> Host | None:
    free = [host for host in hosts if not host.lost and host.fits(job)]
    return min(free, key=lambda host: host.busy, default=None)


def _cost(job: Job) -> int:
    return job.boot.scenario.memory + OVERHEAD


def _report(label: str, stage: str) -> None:
    progress.stage(printable(f"{label}: {stage}"))

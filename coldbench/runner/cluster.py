"""Dask workers as hosts. A job carries its files out, and its logs come back with its result."""

import io
import tempfile
import threading
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coldbench.errors import BrokenError, InputError
from coldbench.records.boot import BootResult
from coldbench.runner import inputs, pool
from coldbench.runner.versions import harness_versions
from coldbench.runner.worker import Job, run_job

_CONNECT_SECONDS = 30
_POLL_SECONDS = 0.5
_SOURCES = "coldbench sources"

# On a worker: how to stop each job that it has been told of.
_stops: dict[str, threading.Event] = {}


@contextmanager
def cluster_hosts(address: str, slots: int | None) -> Iterator[list[pool.Host]]:
    """One host for each worker that the scheduler has now."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise InputError("--scheduler needs Dask: install coldbench[cluster]") from None
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not a scheduler's address: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise BrokenError(f"the scheduler at {address} has no workers") from None
        threads = client.nthreads()
        hosts = []
        for worker, (memory, sources) in client.run(_introduce).items():
            if sources != harness_versions()[_SOURCES]:
                raise InputError(f"the worker {worker} has other coldbench sources than ours")
            hosts.append(
                _host(client, worker, min(slots or threads[worker], threads[worker]), memory)
            )
        yield hosts


def _host(client: Any, worker: str, slots: int, memory: int) -> pool.Host:
    def run(job: Job, report: Callable[[str], None], cancelled: threading.Event) -> BootResult:
        report(f"sent to {worker}")
        try:
            return _run_on(client, worker, job, cancelled)
        except _Lost:
            host.lost = True
            return BootResult(error=f"the worker {worker} died or was cut off during this boot")
        except Exception as error:  # Whatever the cluster raises costs this boot, not the matrix.
            return BootResult(error=f"on the worker {worker}: {type(error).__name__}: {error}")

    host = pool.Host(run, slots, memory)
    return host


class _Lost(Exception):
    pass


def _run_on(client: Any, worker: str, job: Job, cancelled: threading.Event) -> BootResult:
    with tempfile.TemporaryDirectory() as folder:
        scenario = inputs.recorded(inputs.copied(job.boot.scenario, Path(folder)), Path(folder))
        files = _pack(Path(folder))
    sent = job.model_copy(update={"boot": job.boot.model_copy(update={"scenario": scenario})})
    ticket = uuid.uuid4().hex
    # Tied to one worker, since Dask would otherwise hide a death by starting the job again.
    future = client.submit(
        _serve, ticket, sent.model_dump_json(), files, workers=[worker], key=ticket
    )
    while not future.done():
        if cancelled.wait(_POLL_SECONDS):
            future.cancel()
            client.run(_stop, ticket, workers=[worker])
            return BootResult(error="stopped")
        if worker not in client.nthreads():
            future.cancel()
            raise _Lost
    result, logs = future.result(timeout=_CONNECT_SECONDS)
    _unpack(logs, job.directory)
    return BootResult.model_validate_json(result)


def _introduce() -> tuple[int, str]:
    return pool.spare_memory(), harness_versions()[_SOURCES]


def _stop(ticket: str) -> None:
    _stops.setdefault(ticket, threading.Event()).set()


def _serve(ticket: str, job_json: str, files: bytes) -> tuple[str, bytes]:
    job = Job.model_validate_json(job_json)
    with tempfile.TemporaryDirectory(prefix="coldbench-") as name:
        folder = Path(name)
        _unpack(files, folder)
        boot = job.boot.model_copy(
            update={"scenario": inputs.received(job.boot.scenario, folder, inputs.Given())}
        )
        job = job.model_copy(update={"boot": boot, "directory": folder / "boot"})
        result = run_job(job, lambda stage: None, _stops.setdefault(ticket, threading.Event()))
        del _stops[ticket]
        return result.model_dump_json(), _pack(job.directory)


def _pack(folder: Path) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file in filter(Path.is_file, folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return packed.getvalue()


def _unpack(packed: bytes, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        archive.extractall(folder)

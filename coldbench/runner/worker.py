"""Each boot has a process of its own, so that a crash or a kill costs that boot and no other.

Run as a module, this reads a job and the secrets that were supplied from standard input. It writes
its stages and then its result to standard output, a line of JSON each. It stops when standard
input closes.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from coldbench import progress
from coldbench.errors import InputError
from coldbench.records.boot import BootResult
from coldbench.runner.plan import Boot
from coldbench.runner.supplied import Censor
from coldbench.runner.versions import input_versions

LOG = "worker.log"
_IMAGES = ("*.raw", "*.img", "*.cpio")
_POLL_SECONDS = 0.1


class Job(BaseModel):
    boot: Boot
    directory: Path
    keep_images: bool = False
    versions: dict[str, str] = {}
    """Of the defence files and plug-ins, as the run records them. The worker must find the same."""

    @classmethod
    def of(cls, boot: Boot, directory: Path, *, keep_images: bool = False) -> Self:
        versions = input_versions(boot.scenario)
        return cls(boot=boot, directory=directory, keep_images=keep_images, versions=versions)


def run_job(job: Job, report: Callable[[str], None], cancelled: threading.Event) -> BootResult:
    """Carry out a job in a new process, passing its stages to `report`."""
    start = time.time()
    try:
        job.directory.mkdir(parents=True, exist_ok=True)
        result = _supervise(job, report, cancelled)
    except OSError as error:
        result = BootResult(error=str(error))
    if result.error or not job.keep_images:
        for image in [path for pattern in _IMAGES for path in job.directory.rglob(pattern)]:
            image.unlink()
    if job.boot.scenario.supplied:
        censor = Censor(job.boot.scenario)
        censor.folder(job.directory)
        result = censor.result(result)
    return result.model_copy(update={"ran": (round(start, 2), round(time.time(), 2))})


def _supervise(job: Job, report: Callable[[str], None], cancelled: threading.Event) -> BootResult:
    log = job.directory / LOG
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,  # Ctrl-C is for the parent to act on.
        ) as process,
    ):
        assert process.stdin and process.stdout
        threading.Thread(target=_stop_if, args=(cancelled, process), daemon=True).start()
        supplied = {name: data.hex() for name, data in job.boot.scenario.supplied.items()}
        print(job.model_dump_json(), json.dumps(supplied), sep="\n", file=process.stdin, flush=True)
        stage = "starting"
        for line in process.stdout:
            if not line.endswith("\n"):
                break
            message = json.loads(line)
            if isinstance(message, dict):
                return BootResult.model_validate(message)
            report(stage := message)
    if process.returncode < 0:
        cause = f"was killed by {signal.Signals(-process.returncode).name}"
    else:
        cause = f"crashed: {''.join(log.read_text(errors='replace').splitlines()[-1:])}"
    return BootResult(error=f"{stage}: the worker {cause}; see {log}")


def _stop_if(cancelled: threading.Event, process: "subprocess.Popen[str]") -> None:
    while process.returncode is None:
        if cancelled.wait(_POLL_SECONDS):
            process.terminate()
            return


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _stale(job: Job) -> str | None:
    """Say how this process's defence files and plug-ins differ from those of the record."""
    try:
        found = input_versions(job.boot.scenario)
    except InputError as error:
        return str(error)
    changed = (name for name, version in job.versions.items() if found.get(name) != version)
    return next((f"the {name} is not as it was when the run began" for name in changed), None)


def _main() -> None:
    from coldbench.runner.boot import perform

    # Only our messages may reach the parent, whatever a driver or a library prints.
    parent = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            parent.write(json.dumps(record.getMessage()) + "\n")

    progress.log.addHandler(Forward())
    progress.log.setLevel(logging.INFO)
    job = Job.model_validate_json(sys.stdin.readline())
    for name, digits in json.loads(sys.stdin.readline()).items():
        job.boot.scenario.supplied[name] = bytes.fromhex(digits)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    if stale := _stale(job):
        result = BootResult(error=f"starting: {stale}")
    else:
        result = perform(job.boot, job.directory, keep_images=job.keep_images)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The parent hangs up once it has the result.
    parent.write(result.model_dump_json() + "\n")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):  # It was told to stop.
        _main()

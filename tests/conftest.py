"""Fixtures that several folders of tests share."""

import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

import coldbench
from coldbench.emu.cache import locked
from coldbench.emu.guest import Module, build_module

LONG_TEST_SECONDS = 3 * 3600


def pytest_configure():
    """A shell starts a background job with SIGINT ignored, which children would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("long"):
            item.add_marker(pytest.mark.timeout(LONG_TEST_SECONDS))


@dataclass(frozen=True)
class KeptRun:
    """A run whose images were kept. Tests only read it."""

    directory: Path
    record: "coldbench.Run"

    def file(self, boot, name="ram.raw"):
        return self.directory / self.record.boot(boot).directory / name

    @property
    def control_image(self):
        return self.file("control")

    @property
    def sealed_image(self):
        return self.file("defended")

    def secret(self, name):
        return bytes.fromhex(self.record.secret(name).hex)


@pytest.fixture(scope="session")
def hypnoguard_run(tmp_path_factory):
    """`coldbench run hypnoguard cold-boot --keep-images`, made once for all xdist workers."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    directory = shared / "hypnoguard-cold-boot"
    with locked(shared / "hypnoguard-cold-boot.lock"):
        if not (directory / "run.json").exists():
            shutil.rmtree(directory, ignore_errors=True)
            coldbench.run("hypnoguard", "cold-boot", seed=1, out=directory, keep_images=True)
    record = coldbench.load_run(directory)
    assert [record.boot(name).error for name in ("control", "defended")] == [None, None]
    return KeptRun(directory, record)


@pytest.fixture(scope="session")
def slow_port():
    """With this module, a guest's PS/2 keyboard is deaf for two seconds after each wake."""
    return Module(build_module(Path(__file__).with_name("slow_port.c")))

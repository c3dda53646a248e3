import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def build():
    """Programs go in a folder that any user may read."""
    with tempfile.TemporaryDirectory(prefix="coldbench-watch-") as folder:
        Path(folder).chmod(0o755)

        def compiled(source, name, *flags):
            command = ["gcc", "-O2", "-g", "-pthread", source, "-o", Path(folder, name), *flags]
            subprocess.run(command, check=True)
            return Path(folder, name)

        yield compiled


@pytest.fixture(scope="session")
def subject(build):
    return build(HERE / "subject.c", "subject", "-O1", "-Wl,-z,now")


@pytest.fixture(scope="session")
def command():
    """Runs `coldbench watch`; `before` is Python to run first, and `through` a launcher."""

    def run(*words, before="", through=(), **options):
        code = f"from coldbench.cli import main\n{before}\nmain()"
        line = [*through, sys.executable, "-c", code, "watch", *words]
        options = {"stdin": subprocess.DEVNULL} | options
        return subprocess.run(line, capture_output=True, text=True, errors="replace", **options)

    return run

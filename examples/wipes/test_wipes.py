"""How a project tests its own wipes. These pass; without the fixes, each fails with a report."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["memset", "realloc", "register"])
def test_the_key_is_wiped(coldbench_watch, tmp_path, name):
    program = tmp_path / name
    subprocess.run(["cc", "-O2", "-g", "-DFIXED", HERE / f"{name}.c", "-o", program], check=True)
    coldbench_watch([program])


def test_python_wipes_the_key(coldbench_watch):
    coldbench_watch([sys.executable, HERE / "immutable.py", "--fixed"], at="output:done")

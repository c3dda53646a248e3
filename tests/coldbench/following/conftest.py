import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    def build(name, *flags):
        program, source = tmp_path_factory.mktemp(name) / name, Path(__file__).with_name(name)
        command = ["gcc", "-O2", "-g", f"{source}.c", "-o", program, "-Wl,-z,now", *flags]
        subprocess.run(command, check=True)
        return program

    return build

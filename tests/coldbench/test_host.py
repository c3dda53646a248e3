import os
from pathlib import Path

import pytest

from coldbench.host import memory_file


def test_a_memory_file_needs_no_call_that_conda_forges_python_lacks(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with os.fdopen(memory_file("thing"), "wb", buffering=0) as file:
        file.write(b"held")
        path = Path(f"/proc/self/fd/{file.fileno()}")
        assert (str(path.readlink()), path.read_bytes()) == ("/memfd:thing (deleted)", b"held")
        assert not os.get_inheritable(file.fileno())


def test_a_memory_file_that_cannot_be_made_is_an_error():
    with pytest.raises(OSError, match="Invalid argument"):
        memory_file("x" * 300)

import subprocess
import sys


def test_listing_loads_no_library_that_only_a_run_needs():
    code = "import sys, coldbench; coldbench.list_all(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "coldbench.defences.bear.driver" in loaded
    assert not {"asyncio", "cryptography.x509", "elftools", "numpy"} & loaded


def test_a_boot_loads_no_library_that_only_some_boots_need():
    code = "import sys, coldbench.runner.boot; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not {"numpy", "volatility3"} & loaded

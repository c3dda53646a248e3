import json
import subprocess
import sys
from pathlib import Path

import pytest

import coldbench
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.volatility import PLUGINS
from coldbench.analysis.volatility.session import NoKernel
from coldbench.emu.guest.planting import PROCESSES
from coldbench.errors import InputError


@pytest.fixture(scope="module")
def vol(tmp_path_factory):
    """Volatility's own command, with a cache that is not the user's."""
    cache = tmp_path_factory.mktemp("volatility")

    def run(image, *arguments):
        command = [Path(sys.executable).with_name("vol"), "--quiet", "--offline", "-r", "json"]
        command += ["--cache-path", cache, "-p", PLUGINS, "-s", coldbench.symbols(), "-f", image]
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    return run


@pytest.mark.guest
def test_stock_pslist_lists_the_controls_processes(vol, hypnoguard_run):
    done = vol(hypnoguard_run.control_image, "linux.pslist")
    assert set(PROCESSES.values()) <= {row["COMM"] for row in json.loads(done.stdout)}


@pytest.mark.guest
def test_stock_pslist_finds_no_kernel_in_hypnoguards_image(vol, hypnoguard_run):
    done = vol(hypnoguard_run.sealed_image, "linux.pslist")
    assert done.returncode != 0
    assert "Unsatisfied requirement plugins.PsList.kernel" in done.stdout + done.stderr


@pytest.mark.guest
def test_each_standard_secret_is_traced_to_its_holder(hypnoguard_run):
    found = coldbench.owners_in_run(hypnoguard_run.directory, "control")

    def owners(name):
        return [each.owner for each in found if each.finding == name]

    for secret, process in PROCESSES.items():
        held = [m.process for o in owners(secret) if o.kind == "process" for m in o.mappings]
        assert process in held
    assert "page cache: dm-0:/file-data at 0x0" in map(str, owners("file-data"))
    assert any(str(owner).startswith("kernel: slab kmalloc") for owner in owners("disk-key"))


@pytest.mark.guest
def test_the_command_names_kernel_symbols_and_free_pages(hypnoguard_run):
    table = json.loads((coldbench.symbols() / "linux/kernel.json").read_text())
    init_task = table["symbols"]["init_task"]["address"] - 0xFFFFFFFF80000000
    places = {
        init_task + 8: "kernel: init_task+0x8",
        0x1000: "reserved: firmware, or kernel memory from early boot",
        1 << 40: "unknown: outside the kernel's RAM",
    }
    spread = range(0x8000000, 0x18000000, 0x1001000)
    command = [Path(sys.executable).with_name("coldbench"), "owners", hypnoguard_run.control_image]
    command += [f"--address={address:#x}" for address in (*places, *spread)]
    owners = json.loads(subprocess.check_output([*command, "--json"]))["owners"]
    assert [f"{o['kind']}: {o['detail']}" for o in owners[: len(places)]] == list(places.values())
    assert "free page" in {owner["kind"] for owner in owners}


@pytest.mark.guest
@pytest.mark.long
def test_the_owners_plugin_finds_the_disk_key_in_the_kernels_heap(vol, hypnoguard_run):
    rows = json.loads(vol(hypnoguard_run.control_image, "keyscan.KeyOwners").stdout)
    half = hypnoguard_run.secret("disk-key")[:32].hex()
    assert any(row["Key"] == half and "slab kmalloc" in row["Owner"] for row in rows)


def test_the_scan_plugin_needs_no_kernel(vol, rng, make_image):
    key = rng.randbytes(24)
    image = make_image(rng.randbytes(1 << 16), {0x1234: schedule(key)})
    (row,) = json.loads(vol(image, "keyscan.KeyScan").stdout)
    assert (row["Physical"], row["Kind"], row["Key"]) == (0x1234, "aes-192", key.hex())


def test_an_image_without_the_kernel_has_no_owners(rng, make_image):
    with pytest.raises(NoKernel):
        coldbench.owners(make_image(rng.randbytes(1 << 16)), addresses=[0])


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        (__file__, "not a whole"),
        (sys.executable, "CONFIG_DEBUG_INFO_BTF"),
        ("/absent", "not a file"),
    ],
)
def test_what_is_no_kernel_is_refused(kernel, complaint):
    with pytest.raises(InputError, match=complaint):
        coldbench.symbols(kernel)


def test_only_the_volatility_folder_imports_volatility():
    package = Path(coldbench.__file__).parent
    folders = (package, *(each for each in package.iterdir() if each.is_symlink()))
    importers = {
        file.resolve()
        for folder in folders
        for file in folder.rglob("*.py")
        if "import volatility3" in file.read_text() or "from volatility3" in file.read_text()
    }
    assert importers
    assert all(PLUGINS.resolve().parent in file.parents for file in importers)

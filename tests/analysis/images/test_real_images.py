"""Files that real programs wrote."""

import re
import subprocess

import pytest

from coldbench.analysis.images.stream import IN_FILE
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import scan
from coldbench.emu.qemu.build import BINARY, qemu
from coldbench.emu.seabios.build import BIOS, seabios

pytestmark = pytest.mark.guest

GIB = 1 << 30
MIGRATE = 'migrate "exec:cat >{}"'


def saved_by_qemu(ram, commands, machine="", backend=""):
    """Have a paused machine, whose RAM is this file, run each command on a file of its name."""
    folder, size = ram.parent, ram.stat().st_size
    arguments = [qemu() / BINARY, "-M", f"q35,sata=off,smbus=off,memory-backend=ram{machine}"]
    arguments += ["-object", f"memory-backend-file,id=ram,size={size},mem-path={ram.name}{backend}"]
    arguments += ["-L", qemu(), "-bios", seabios() / BIOS, "-S", "-display", "none"]
    arguments += ["-nodefaults", "-monitor", "stdio"]
    script = "".join(command.format(name) + "\n" for name, command in commands.items()) + "quit\n"
    subprocess.run(arguments, input=script.encode(), cwd=folder, check=True, timeout=300)
    return {name: scan(folder / name) for name in commands}


def test_each_of_qemus_dumps_gives_the_keys_at_their_addresses(make_image, rng):
    keys = {0x1FF1: rng.randbytes(16), 0x1FF_FF10: rng.randbytes(32)}
    commands = {
        "elf": "dump-guest-memory {}",
        "kdump": "dump-guest-memory -z -R {}",
        "kdump.flattened": "dump-guest-memory -z {}",
        "qemu-migration": MIGRATE,
    }
    ram = make_image(parts={address: schedule(key) for address, key in keys.items()})
    for name, result in saved_by_qemu(ram, commands).items():
        assert [result.image_format, *result.wrappers] == name.split(".")
        assert ({key.address: key.value for key in result.keys}, result.incomplete) == (keys, None)
        assert (result.left_out, result.notes) == ((), ())


@pytest.mark.parametrize("capability", ["events", "dirty-bitmaps", "postcopy-ram"])
def test_a_migration_stream_says_where_its_ram_is_split(make_image, rng, capability):
    key = rng.randbytes(16)
    ram = make_image(parts={(8 << 20) + 64: schedule(key)}, size=16 << 20)
    commands = {"stream": f"migrate_set_capability {capability} on\n{MIGRATE}"}
    result = saved_by_qemu(ram, commands, machine=",max-ram-below-4g=8M")["stream"]
    assert [(found.address, found.value) for found in result.keys] == [(4 * GIB + 64, key)]
    assert (result.incomplete, result.left_out, result.notes) == (None, (), ())


def test_shared_ram_that_qemu_did_not_send_is_named(make_image):
    commands = {"stream": f"migrate_set_capability x-ignore-shared on\n{MIGRATE}"}
    result = saved_by_qemu(make_image(size=16 << 20), commands, backend=",share=on")["stream"]
    assert result.left_out == ("16,777,216 bytes of 'ram' that QEMU did not send",)


def test_the_1_kib_pages_of_an_old_arm_board_are_read(rng, tmp_path):
    key = rng.randbytes(16)
    (tmp_path / "plant").write_bytes(schedule(key))
    arguments = ["qemu-system-arm", "-M", "sx1", "-S", "-display", "none", "-monitor", "stdio"]
    arguments += ["-kernel", "plant", "-nodefaults"]
    script = f"{MIGRATE.format('stream')}\nquit\n"
    subprocess.run(arguments, input=script.encode(), cwd=tmp_path, check=True, timeout=300)
    result = scan(tmp_path / "stream")
    assert ([found.value for found in result.keys], result.incomplete) == ([key], None)
    assert result.left_out == ()


def test_a_secret_that_is_only_in_a_register_is_found_in_gdbs_core(rng, tmp_path):
    secret = rng.randbytes(16)
    script = ["starti", f"set $xmm9.v16_int8 = {{{','.join(map(str, secret))}}}", "gcore core"]
    arguments = ["gdb", "-nx", "-batch", *(f"-ex={line}" for line in script), "/bin/true"]
    subprocess.run(arguments, cwd=tmp_path, check=True, timeout=300)
    (found,) = scan(tmp_path / "core", [Secret(secret)]).secrets
    assert found.address == IN_FILE + (tmp_path / "core").read_bytes().index(secret)


@pytest.mark.long
def test_qemus_migration_stream_gives_true_addresses_after_the_pci_hole(make_image, rng):
    key = rng.randbytes(16)
    parts = dict.fromkeys((2 * GIB - 176, 2 * GIB + 0x123), schedule(key))
    result = saved_by_qemu(make_image(parts=parts, size=2816 << 20), {"stream": MIGRATE})["stream"]
    assert [found.address for found in result.keys] == [2 * GIB - 176, 4 * GIB + 0x123]


def test_every_key_that_the_stock_tools_find_in_a_guest_is_found(hypnoguard_run):
    image = hypnoguard_run.control_image
    keys = scan(image).keys
    aes = subprocess.check_output(["aeskeyfind", "-q", image], text=True).split()
    assert hypnoguard_run.secret("disk-key")[:32].hex() in aes
    assert set(aes) <= {key.value.hex() for key in keys}
    rsa = re.findall(rb"PRIVATE KEY AT (\w+)", subprocess.check_output(["rsakeyfind", image]))
    assert rsa
    assert {int(at, 16) for at in rsa} <= {key.address for key in keys if key.kind == "rsa"}


def test_the_disk_key_is_offered_as_an_xts_key(hypnoguard_run):
    pairs = scan(hypnoguard_run.control_image).xts_pairs
    assert any(hypnoguard_run.secret("disk-key") in pair.candidates for pair in pairs)

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from coldbench.emu.keyboard import chords
from coldbench.emu.machine import Disk, MachineConfig
from coldbench.emu.memory import Range
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB

guest = pytest.mark.guest

DATA = 8 * MIB
GIB = 1 << 30
SECRET = random.Random(4).randbytes(32)


@pytest.mark.parametrize("wrong", [{"memory": 512}, {"memory": 64 * MIB + 1}, {"cpus": 0}])
def test_impossible_hardware_is_refused(tmp_path, wrong):
    with pytest.raises(InputError):
        MachineConfig(tmp_path, tmp_path, **wrong)


@pytest.mark.guest
def test_a_machine_with_no_kernel_boots_its_first_disk(tmp_path):
    with pytest.raises(InputError, match="give it `disks`"):
        MachineConfig(None, tmp_path)
    # mov dx, 0x3f8; mov al, '!'; out dx, al; hlt
    sector = bytes.fromhex("baf803b021eef4").ljust(510) + b"\x55\xaa"
    (tmp_path / "disk").write_bytes(sector.ljust(MIB))
    disks = (Disk(tmp_path / "disk"),)
    with QemuMachine(MachineConfig(None, tmp_path, disks=disks, memory=32 * MIB)) as machine:
        assert machine.expect("!", stage="booting the disk", timeout=20)


def test_text_becomes_chords_or_an_error():
    assert chords("a?\t\n", "us") == [("a",), ("shift", "slash"), ("tab",), ("ret",)]
    with pytest.raises(InputError, match="é"):
        chords("é", "us")


@guest
def test_dump_puts_ram_above_4_gib_at_its_address_and_leaves_holes(boot, tmp_path):
    machine = boot(memory=6 * GIB, dma_device=True)
    machine.dma_write(8 * GIB - len(SECRET), SECRET)
    ram = machine.dump(tmp_path / "dump")[0]
    assert ram.ranges == (Range(0, 2 * GIB), Range(4 * GIB, 8 * GIB))
    with ram.path.open("rb") as image:
        image.seek(8 * GIB - len(SECRET))
        assert image.read() == SECRET
    assert ram.path.stat().st_blocks * 512 < 64 * MIB
    assert machine.ask("c", 1)
    with pytest.raises(InputError, match="not inside"):
        machine.read(3 * GIB, 1)


@guest
def test_screen_can_be_read_and_is_part_of_a_dump_even_asleep(boot, tmp_path):
    machine = boot()
    last_row = 0xB8000 + 24 * 160
    machine.ask("w", last_row, int.from_bytes(b"l\7e\7a\7k\7", "little"))
    lines = machine.screen_text().split("\n")
    assert lines[0].startswith("SeaBIOS")
    assert lines[24] == "leak"
    machine.screenshot(tmp_path / "screen.png")
    assert (tmp_path / "screen.png").read_bytes().startswith(b"\x89PNG")
    machine.sleep()
    images = {image.name: image.path.read_bytes() for image in machine.dump(tmp_path)}
    assert b"leak" in images["video-text"]
    assert machine.asleep


@guest
def test_typing_waits_for_a_slow_guest(boot):
    machine = boot()
    codes = []
    with ThreadPoolExecutor() as pool:
        typing = pool.submit(machine.type, "a" * 20)  # More than the keyboard can hold.
        while not typing.done() or machine.ask("i", 0x64) & 1:
            if machine.ask("i", 0x64) & 1:
                codes.append(machine.ask("i", 0x60))
        typing.result()
    assert codes == [0x1E, 0x9E] * 20


@guest
def test_machine_sleeps_again_and_again_and_other_cpus_run_no_stale_code(boot):
    say = "ba f803 b0{:02x} ee"  # mov $0x3f8, %dx; mov $CHARACTER, %al; out %al, %dx
    sleep = "ba 0406 b8 0024 ef"
    machine = boot(cpus=4)
    machine.write(0x10000, bytes.fromhex(say.format(ord("!")) + "f4"))
    machine.sleep(bytes.fromhex(say.format(ord("W")) + sleep + "f4"))
    for _ in range(20):
        machine.wake()
        machine.expect("W", stage="wake", failures=["!"])
        machine.wait_for_sleep(timeout=60)


@guest
@pytest.mark.parametrize("asleep", [False, True])
@pytest.mark.parametrize("clears", [False, True])
def test_reset_boots_afresh_and_keeps_ram_unless_the_firmware_clears_it(boot, asleep, clears):
    machine = boot(clear_ram_on_reset=clears)
    machine.write(DATA, SECRET)
    if asleep:
        machine.sleep()
    machine.reset()
    machine.ready()
    assert not machine.asleep
    assert machine.read(DATA, 32) == (bytes(32) if clears else SECRET)


@guest
def test_guest_cannot_ask_the_emulator_to_clear_ram(boot):
    machine = boot()
    machine.write(DATA, SECRET)
    machine.ask("w", 0xFED45000 + 0x15A, 1)  # Where the TPM's physical-presence request would go.
    machine.reset()
    machine.ready()
    assert machine.read(DATA, 32) == SECRET


@guest
def test_code_changed_from_outside_runs_as_changed(boot):
    machine = boot()
    for value in (1, 2):
        machine.write(DATA, bytes([0xB8, value, 0, 0, 0, 0xC3]))  # mov $value, %eax; ret
        assert machine.ask("x", DATA) == value


@guest
def test_wide_aes_and_carry_less_instructions_match_the_standard_in_each_half(boot):
    # FIPS 197, C.1: round 1, round 10, and the equivalent inverse cipher's rounds 1 and 10.
    rounds = [
        ("00102030405060708090a0b0c0d0e0f0", "d6aa74fdd2af72fadaa678f1d6ab76fe"),
        ("bd6e7c3df2b5779e0b61216e8b10b689", "13111d7fe3944a17f307a78b4d2b30c5"),
        ("7ad5fda789ef4e272bca100b3d9ff59f", "13aa29be9c8faff6f770f58000f7bf03"),
        ("6353e08c0960e104cd70b751bacad0e7", "000102030405060708090a0b0c0d0e0f"),
    ]
    results = [
        "89d810e8855ace682d1843d8cb128fe4",
        "69c4e0d86a7b0430d8cdb78070b4c55a",
        "54d990a16ba09ab596bbf40ea111702f",
        "00112233445566778899aabbccddeeff",
    ]
    machine = boot()
    for half in (0, 16):
        for index, (state, key) in enumerate(rounds):
            machine.write(DATA, random.Random(index).randbytes(64))
            machine.write(DATA + half, bytes.fromhex(state))
            machine.write(DATA + 32 + half, bytes.fromhex(key))
            machine.ask("v", DATA)
            assert machine.read(DATA + 64 + 32 * index + half, 16).hex() == results[index]

        def number(offset, size, half=half):
            return int.from_bytes(machine.read(DATA + half + offset, size), "little")

        product = 0
        for bit in range(64):
            product ^= (number(0, 8) >> bit & 1) * (number(40, 8) << bit)
        assert number(192, 16) == product
    assert machine.registers()["ymm1"].to_bytes(32, "little") == machine.read(DATA + 32, 32)


@guest
def test_power_cut_leaves_ram_until_the_power_returns(boot):
    machine = boot()
    machine.write(DATA, SECRET)
    machine.power_off()
    assert machine.read(DATA, 32) == SECRET
    with pytest.raises(BrokenError, match="no power"):
        machine.nmi()
    machine.power_on()
    machine.ready()
    assert machine.read(DATA, 32) == bytes(32)


@guest
def test_guest_can_switch_itself_off(boot):
    machine = boot()
    machine.tell("o", 0x604, 0x2000)
    machine.wait_for_power_off(stage="switching off")
    machine.power_on()
    machine.ready()


@guest
def test_writes_from_outside_do_not_disturb_a_busy_cpu(boot):
    machine = boot()
    for _ in range(100):
        machine.tell("c", 1)
        machine.write(DATA, SECRET)
        machine.expect(r"=\w{16}\n", stage="answering", timeout=60)


def test_an_access_reaches_its_device_while_another_cpu_changes_the_memory_map(boot):
    apic_version, counter = 0xFEE00030, 0x8100
    flicker = bytes.fromhex(
        "baf80c 66b804080080 66ef"  # Select the command register of the VGA card, 00:01.0,
        "bafc0c ec 3402 ee"  # flip its memory decoding,
        "66ff060081 ebf5"  # count that, and go back to the flip.
    )
    machine = boot(cpus=2, iommu=False)
    machine.write(0x8000, flicker)
    machine.ask("I")
    machine.ask("A", 0x8000)
    assert machine.ask("n", apic_version, 10_000) == 0
    assert int.from_bytes(machine.read(counter, 4), "little") > 100

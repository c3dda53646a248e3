"""HyperCrypt beneath a tiny kernel, which also does what Linux never would."""

import ctypes
import hashlib
import struct
import time

import pytest

from coldbench.defences.hypercrypt.claims import least_window
from coldbench.defences.hypercrypt.driver import PROMPT, RUNNING
from coldbench.defences.hypercrypt.replay import replay
from coldbench.defences.hypercrypt.settings import POLICIES, HyperCryptSettings
from coldbench.emu.machine import DEFAULT_TIMEOUT, PAGE_SIZE, Disk
from coldbench.emu.memory import Region
from coldbench.emu.trace.tracer import Tracer
from coldbench.errors import BrokenError
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

WINDOW, WORDS = 256, PAGE_SIZE // 4
DATA, PAGES, MARK = 16 * MIB, 4 * WINDOW, 0x5EC2E7ED
INVALID_OPCODE, PROTECTION = 6, 13
IOMMU, IOAPIC, MASKED = 0xFED80000, 0xFEC00000, 1 << 16
END_OF_INTERRUPT = 0x80B
DISK_PORT, RING, BUFFERS = 0x5000, 2 * MIB, 3 * MIB
NEEDS_RESET = 0x40


def marked_pages(machine, mark=MARK):
    """The addresses of the pages that hold 16 bytes of the mark, anywhere in RAM."""
    ram, text = machine.read(0, machine.config.memory), struct.pack("<I", mark) * 4
    found, at = [], 0
    while (at := ram.find(text, at)) >= 0:
        found.append(at - at % PAGE_SIZE)
        at = found[-1] + PAGE_SIZE
    return found


def inside(region, address):
    return region.address <= address < region.address + region.size


def key_on(machine, cpu):
    registers = machine.registers(cpu)
    return struct.pack("<4Q", *(registers[f"dr{n}"] for n in range(4)))


def cpu_shows(machine, flag, cpu=0):
    return flag in machine.hmp("info registers", cpu)


def start_second_core(puppet, code):
    """It sets the byte at 0x3000, and goes on with `code` in real mode."""
    puppet.write(0x2000, bytes.fromhex("c606003001" + code))
    puppet.ask("M", 0x830, 0x4500, 1)
    puppet.ask("M", 0x830, 0x4602, 1)
    assert any(puppet.ask("r", 0x3000) == 1 for _ in range(100_000))


def patch(puppet, function, code):
    """Overwrite the start of one of the hypervisor's functions, and return what was there."""
    address = puppet.hypervisor.symbols[function].address
    with puppet.machine.paused():
        before = puppet.machine.read(address, len(code))
        puppet.machine.write(address, code)
    return before


def holds_anything(machine, region):
    return machine.read(region.address, region.size) != bytes(region.size)


def word(value):
    return ctypes.c_uint32(value).value


@pytest.mark.parametrize("policy", POLICIES)
def test_only_the_window_is_in_the_clear_and_the_rest_is_xts_tweaked_by_address(boot, policy):
    # The narrower cipher gets its turn too.
    puppet = boot(policy=policy, hardware={"without_features": ("vaes",) * (policy == "fifo")})
    puppet.ask("f", DATA, PAGES * WORDS, MARK)
    hypervisor, clear = puppet.hypervisor, marked_pages(puppet.machine)
    status, key = hypervisor.status(), hypervisor.key()
    assert status.window.size == WINDOW * PAGE_SIZE
    assert clear and all(inside(status.window, page) for page in clear)

    plain = struct.pack("<I", MARK) * WORDS
    sealed = [hypervisor.decrypt(key, DATA + n * PAGE_SIZE) == plain for n in range(PAGES)]
    assert sum(sealed) == PAGES - len(clear)
    assert puppet.ask("s", DATA, PAGES * WORDS) == word(MARK * PAGES * WORDS)


def test_without_encryption_every_page_is_in_the_clear(boot):
    puppet = boot(encrypt=False)
    puppet.ask("f", DATA, PAGES * WORDS, MARK)
    assert len(marked_pages(puppet.machine)) == PAGES
    assert puppet.hypervisor.status().faults == 0


def test_reading_encrypts_nothing_and_keeps_the_guests_vector_registers(boot):
    puppet = boot(policy="fifo")
    puppet.ask("V", 1)  # With AVX off, the hypervisor must turn it on for itself.
    puppet.ask("f", DATA, PAGES * WORDS, MARK)
    puppet.ask("s", DATA, PAGES * WORDS)
    before = puppet.hypervisor.status()
    puppet.ask("V", 7)
    assert puppet.ask("v", DATA, PAGES * WORDS, 0xFEEDF00D) >> 32 == 0xFEEDF00D
    after = puppet.hypervisor.status()
    assert after.decrypted - before.decrypted >= PAGES
    assert after.encrypted - before.encrypted < 16  # The puppet's own stack.
    assert marked_pages(puppet.machine, 0xFEEDF00D) == []


@pytest.mark.parametrize("policy", POLICIES)
def test_a_replayed_trace_predicts_the_faults_of_a_real_window(boot, policy):
    def work(puppet):
        for _ in range(8):
            puppet.ask("f", DATA, 600 * WORDS, MARK)
            puppet.ask("f", 2 * DATA, 200 * WORDS, MARK)
            puppet.ask("s", 2 * DATA, 200 * WORDS)
        return puppet.hypervisor

    trace = work(boot(encrypt=False, window=128, policy="fifo", trace=100_000)).trace()
    real = work(boot(window=512, policy=policy)).status().faults
    assert replay(trace, 512, policy).faults == pytest.approx(real, rel=0.1)


@pytest.mark.parametrize("mutant", [None, "reads-any-neighbour"])
def test_reading_ahead_stops_at_a_secret_that_has_left_the_window(boot, mutant):
    puppet, secret = boot(mutant), DATA + 64 * PAGE_SIZE
    puppet.ask("f", secret, 8 * WORDS, MARK)
    puppet.ask("f", 2 * DATA, 4 * PAGES * WORDS, 1)
    assert marked_pages(puppet.machine) == []
    before = puppet.hypervisor.status()
    puppet.ask("s", DATA, 64 * WORDS)
    assert puppet.hypervisor.status().read_ahead - before.read_ahead > 32
    assert bool(marked_pages(puppet.machine)) == bool(mutant)


def drains(puppet, text, seconds=DEFAULT_TIMEOUT):
    """Whether a text leaves the window in time. The puppet polls its port, and so never halts."""
    window, deadline = puppet.hypervisor.status().window, time.monotonic() + seconds
    while text in puppet.machine.read(window.address, window.size):
        if time.monotonic() > deadline:
            return False
        puppet.ask("M", END_OF_INTERRUPT, 0)
    return True


@pytest.mark.parametrize("mutant", [None, "drains-only-idle"])
def test_a_guest_that_never_halts_is_drained_as_it_ends_its_interrupts(boot, mutant):
    puppet, secret = boot(mutant, drain=3), b"a secret at rest"
    puppet.write(DATA, secret)
    if mutant:
        assert not drains(puppet, secret, seconds=1)  # Twenty times as long as it should take.
    else:
        assert drains(puppet, secret)
    assert puppet.ask("r", DATA) == int.from_bytes(secret[:4], "little")


def test_code_drains_later_than_data_unless_it_is_written_to(boot):
    puppet, code, written = boot(drain=30), b"\xc3 only ever run", b"\xc3 run, then changed"
    puppet.write(DATA, code)
    puppet.write(2 * DATA, written)
    assert drains(puppet, code) and drains(puppet, written)
    puppet.ask("x", DATA)
    puppet.ask("x", 2 * DATA)
    puppet.ask("f", 2 * DATA + 64, 1, MARK)
    assert drains(puppet, written)
    assert not drains(puppet, code, seconds=0)


def test_a_halted_guest_is_drained_even_if_a_nap_is_over_at_once(boot):
    """On a busy host, a nap can be over before the hypervisor's next instruction."""
    puppet, secret = boot(drain=10), b"a secret at rest"
    machine, hypervisor = puppet.machine, puppet.hypervisor
    machine.write(hypervisor.symbols["nap_in_ticks"].address, bytes(8))
    puppet.ask("o", 0x21, 0xFF, 1)  # No interrupt from the BIOS's devices.
    puppet.ask("M", 0x80F, 0x1FF)  # The APIC is on, and its timer stopped.
    puppet.ask("M", 0x832, MASKED | 0x40)
    puppet.write(DATA, secret)
    puppet.write(2 * DATA, bytes.fromhex("fbf4ebfc"))  # sti; hlt, for ever
    puppet.tell("x", 2 * DATA)
    hypervisor.wait(lambda now: not now.resident, stage="draining")
    assert not holds_anything(machine, hypervisor.status().window)


def test_the_guest_has_stand_ins_for_debug_registers_and_the_key_never_leaves_the_real_ones(boot):
    puppet = boot()
    key = puppet.hypervisor.key()
    assert [puppet.ask("d", n) for n in range(4)] == [0] * 4
    watched = [DATA + 64 * n for n in range(4)]
    for n, address in enumerate(watched):
        puppet.ask("D", n, address)
    puppet.ask("D", 7, 0xDDDD0455)  # Each watches for a write of four bytes.

    # A sibling thread shares MSRs such as the MTRRs, but never these.
    assert key_on(puppet.machine, 0) == key
    assert [puppet.ask("d", n) for n in (0, 1, 2, 3, 7)] == [*watched, 0xDDDD0455]
    assert puppet.machine.registers()["dr7"] == 0x400  # Or a hit would tell of the key.
    puppet.machine.expect("breakpoints will not fire", stage="the warning")


def test_without_the_guard_the_guest_reads_the_key(boot):
    puppet = boot("open-registers")
    assert puppet.ask("d", 0).to_bytes(4, "little") == puppet.hypervisor.key()[:4]


def test_the_guest_cannot_reach_the_hypervisor(boot):
    puppet = boot(hardware={"cpus": 2})
    hypervisor, machine = puppet.hypervisor, puppet.machine
    key, status = hypervisor.key(), hypervisor.status()
    interrupt_messages = 0xFEE00000
    for region in (hypervisor.image, status.arena, status.window):
        for address in (region.address, region.address + region.size - 4):
            assert puppet.exception("r", address) == PROTECTION
            assert puppet.exception("f", address, 1, 0) == PROTECTION
    assert puppet.exception("r", IOMMU) == puppet.exception("r", interrupt_messages) == PROTECTION
    assert (
        puppet.ask("r", 0xFFFFFFF0) & 0xFF == 0xEA
    )  # Device memory passes: the BIOS's first jump.
    hpet = 0xFED00000  # Its timers can write anywhere.
    assert puppet.ask("r", hpet) == 0
    assert puppet.exception("f", hpet + 0x110, 1, 1) == PROTECTION

    # VMRUN, VMMCALL, VMLOAD, VMSAVE, STGI, CLGI, SKINIT and INVLPGA, on the page at 0.
    for n, last_byte in enumerate(range(0xD8, 0xE0)):
        puppet.write(DATA + 16 * n, bytes([0x31, 0xC0, 0x0F, 0x01, last_byte, 0xC3]))
        assert puppet.exception("x", DATA + 16 * n) == INVALID_OPCODE
    assert puppet.exception("M", 0xC0000080, 0x1000) == PROTECTION  # EFER.SVME
    puppet.ask("M", 0xC0010117, DATA)  # Where the CPU saves the hypervisor's state.
    puppet.ask("f", DATA, WORDS, 0)
    assert puppet.ask("m", 0xC0010117) == puppet.ask("s", DATA, WORDS) == 0
    assert puppet.ask("i", 0x514) == 0xFFFFFFFF  # fw_cfg's DMA, which would read "QEMU".

    # Another core starts under the hypervisor too, and keeps its key.
    start_second_core(puppet, "f4ebfd")  # hlt, for ever
    assert machine.read(0x3000, 1) == b"\0"
    assert key_on(machine, 1) == key


@pytest.mark.parametrize("mutant", [None, "open-chipset"])
@pytest.mark.parametrize("writes", [[(0x64, 0xDD)], [(0x64, 0xD1), (0x60, 0xDD)]])
def test_the_guest_cannot_switch_a20(boot, mutant, writes):
    # The puppet crashes without A20, and a reset would switch it on again.
    puppet = boot(mutant, {"extra_args": ("-action", "reboot=shutdown,shutdown=pause")})
    for port, byte in [(0x92, 0), *writes[:-1]]:
        puppet.ask("o", port, byte, 1)
    if mutant:
        puppet.tell("o", *writes[-1], 1)
        puppet.hypervisor.wait(lambda _: cpu_shows(puppet.machine, "A20=0"), stage="losing A20")
    else:
        puppet.ask("o", *writes[-1], 1)
        assert cpu_shows(puppet.machine, "A20=1")


@pytest.mark.parametrize("mutant", [None, "open-chipset"])
def test_the_guest_cannot_route_an_interrupt_as_an_init_or_an_smi(boot, mutant):
    puppet = boot(mutant, {"cpus": 2})
    machine, key = puppet.machine, puppet.hypervisor.key()
    smi, init, lint1 = 0x200, 0x500, 0x836

    def set_register(index, value):
        puppet.ask("f", IOAPIC, 1, index)
        puppet.ask("f", IOAPIC + 0x10, 1, value)
        return puppet.ask("r", IOAPIC + 0x10)

    puppet.ask("M", lint1, smi)
    assert puppet.ask("m", lint1) == (smi if mutant else smi | MASKED)
    # The keyboard's line goes to the second core, which waits inside the hypervisor.
    assert set_register(0x13, 1 << 24) == 1 << 24
    assert set_register(0x12, 0x31) == 0x31
    assert set_register(0x12, init) == (init if mutant else init | MASKED)
    for port, byte in ((0x64, 0x60), (0x60, 0x01), (0x64, 0xD2), (0x60, 0x1C)):
        puppet.ask("o", port, byte, 1)  # Turns the interrupt on, and feigns a key.
    assert puppet.ask("i", 0x64) & 1  # The byte has come, and its interrupt with it.
    puppet.ask("M", 0x830, 0x400, 1)  # QEMU's halted core heeds an INIT only once it is woken.
    puppet.hypervisor.wait(lambda _: (key_on(machine, 1) != key) == bool(mutant), stage="INIT")


@pytest.mark.parametrize("mutant", [None, "hasty-wipe"])
def test_no_core_decrypts_after_the_wipe_that_follows_an_exception(boot, mutant):
    puppet = boot(mutant, {"cpus": 2}, policy="fifo")
    machine, hypervisor = puppet.machine, puppet.hypervisor
    window, decrypt = hypervisor.status().window, hypervisor.symbols["cipher_decrypt"].address
    puppet.ask("f", DATA, PAGES * WORDS, MARK)
    start_second_core(puppet, "0fa2ebfc")  # cpuid, for ever

    # The first core is held just before it decrypts, until the second has had its exception.
    code = patch(puppet, "cipher_decrypt", bytes.fromhex("ebfe"))
    puppet.tell("r", DATA)
    hypervisor.wait(lambda _: machine.registers(0)["rip"] == decrypt, stage="the fault")
    patch(puppet, "emulate_cpuid", bytes.fromhex("0f0b"))
    hypervisor.wait(lambda _: cpu_shows(machine, "HLT=1", 1), stage="the exception")
    patch(puppet, "cipher_decrypt", code)

    machine.expect("stopped: an exception", stage="the wipe")
    hypervisor.wait(
        lambda _: cpu_shows(machine, "HLT=1") or holds_anything(machine, window), stage="the end"
    )
    assert holds_anything(machine, window) == bool(mutant)


def admitted_pages(machine):
    """What the IOMMU's tables grant each requester that gets anything (AMD 48882, 2.2)."""
    address_bits = (1 << 52) - PAGE_SIZE

    def leaves(entry):
        if not entry >> 9 & 7:
            return {entry & address_bits}
        table = struct.unpack("<512Q", machine.read(entry & address_bits, PAGE_SIZE))
        return {page for below in table if below & 1 for page in leaves(below)}

    base = int(machine.hmp(f"xp /1gx {IOMMU:#x}").split()[-1], 16)
    devices = machine.read(base & address_bits, (base % 512 + 1) * PAGE_SIZE)
    entries = [entry for entry, *_ in struct.iter_unpack("<4Q", devices)]
    assert all(entry & 3 == 3 for entry in entries)
    return [leaves(entry) for entry in entries if entry >> 61 & 3]


def test_the_iommu_admits_only_disks_and_network_cards_to_rings_and_bounce_buffers(boot, tmp_path):
    (disk := tmp_path / "disk").write_bytes(bytes(MIB))
    puppet = boot(hardware={"dma_device": True, "network": True, "disks": (Disk(disk),)})
    machine, hypervisor = puppet.machine, puppet.hypervisor
    assert machine.dma_dump(tmp_path / "ram.raw").ranges == ()
    rings, bounce = hypervisor.symbols["hypercrypt_rings"].address, hypervisor.status().bounce
    buffers = range(bounce.address, bounce.address + bounce.size, PAGE_SIZE)
    assert admitted_pages(machine) == 2 * [{rings, rings + PAGE_SIZE, *buffers}]


def test_other_dma_devices_are_hidden_and_switched_off(boot, tmp_path):
    (tmp_path / "disk").write_bytes(bytes(MIB))
    hardware = {"keyboard": "usb", "dma_device": True, "network": True}
    puppet = boot(hardware=hardware | {"disks": (Disk(tmp_path / "disk"),)})
    seen = [puppet.pci(slot, 8) >> 16 for slot in range(32)]
    host, display, disk, network, isa = 0x600, 0x300, 0x100, 0x200, 0x601
    assert [kind for kind in seen if kind != 0xFFFF] == [host, display, disk, network, isa]
    assert puppet.ask("r", 0xB0000000) != puppet.pci(0, 0)  # Nor is there a way round by memory.

    (bus,) = puppet.machine.qmp("query-pci")
    bars = {
        each["class_info"]["class"]: [r["address"] for r in each["regions"] if r["bar"] < 6]
        for each in bus["devices"]
    }
    assert bars[0xC03] == [-1]  # The USB controller decodes nothing.
    for address in (*bars[disk], *bars[network]):
        assert puppet.exception("r", address) == PROTECTION


def start_disk(puppet):
    puppet.ask("o", DISK_PORT + 18, 0, 1)
    puppet.ask("f", RING, 2 * WORDS, 0)
    puppet.ask("o", DISK_PORT + 8, RING // PAGE_SIZE, 4)
    puppet.ask("o", DISK_PORT + 18, 7, 1)


def request(puppet, kind, address, size, last=2):
    """Send a fresh device one request, and return whether it finished rather than stopped."""
    start_disk(puppet)
    puppet.write(BUFFERS, struct.pack("<IIQ", kind, 0, 0))
    data_flags = 1 if kind else 3
    parts = [(BUFFERS, 16, 1, 1), (address, size, data_flags, last), (BUFFERS + 16, 1, 2, 0)]
    puppet.write(RING, b"".join(struct.pack("<QIHH", *part) for part in parts))
    puppet.write(RING + 2048, struct.pack("<HHH", 0, 1, 0))
    puppet.ask("o", DISK_PORT + 16, 0, 2)
    for _ in range(100_000):
        puppet.ask("i", DISK_PORT + 19)
        if puppet.ask("i", DISK_PORT + 18) & NEEDS_RESET:
            return False
        if puppet.ask("r", RING + PAGE_SIZE) >> 16:
            return True
    raise AssertionError("the disk never answered")


@pytest.mark.parametrize("mutant", [None, "kept-bounce"])
def test_a_disk_works_through_bounce_buffers_that_are_wiped(boot, tmp_path, mutant):
    (disk := tmp_path / "disk").write_bytes(bytes(MIB))
    puppet = boot(mutant, {"disks": (Disk(disk),)})
    puppet.ask("f", DATA, 8 * WORDS, MARK)
    assert request(puppet, 1, DATA, 8 * PAGE_SIZE)
    assert disk.read_bytes()[: 8 * PAGE_SIZE + 1] == struct.pack("<I", MARK) * 8 * WORDS + b"\0"
    assert request(puppet, 0, 2 * DATA + 100, 8 * PAGE_SIZE)
    assert puppet.ask("s", 2 * DATA + 100, 8 * WORDS) == word(MARK * 8 * WORDS)
    bounce = puppet.hypervisor.status().bounce
    assert any(puppet.machine.read(bounce.address, bounce.size)) == bool(mutant)


def test_a_request_that_leaves_the_guests_ram_or_the_rules_stops_the_device(boot, tmp_path):
    (disk := tmp_path / "disk").write_bytes(b"\xcc" * MIB)
    puppet = boot(hardware={"disks": (Disk(disk),)})
    ours = puppet.hypervisor.image.address
    code = puppet.machine.read(ours, 512)
    for kind in (0, 1):
        assert not request(puppet, kind, ours, 512)
        assert not request(puppet, kind, ours - 256, 512)
        assert not request(puppet, kind, 2**64 - 256, 512)
        assert not request(puppet, kind, DATA, 2**32 - 512)
        assert not request(puppet, kind, DATA, 0, last=1)  # A chain with no end.
        assert not request(puppet, kind, DATA, 512, last=128)
    assert puppet.machine.read(ours, 512) == code
    assert disk.read_bytes() == b"\xcc" * MIB
    assert request(puppet, 0, DATA, 512)


@pytest.mark.parametrize("write", [(0x604, 0x2000, 2), (0xCF9, 6, 1), (0x64, 0xFE, 1)])
def test_switching_off_or_resetting_wipes_the_window(boot, write):
    puppet = boot(hardware={"extra_args": ("-no-reboot",)})
    puppet.ask("f", DATA, PAGES * WORDS, MARK)
    assert marked_pages(puppet.machine)
    puppet.tell("o", *write)
    puppet.machine.wait_for_power_off(stage="switching off")
    assert marked_pages(puppet.machine) == []


@pytest.mark.parametrize("mutant", [None, "no-flush"])
def test_every_wipe_reaches_dram(boot, tmp_path, mutant):
    (disk := tmp_path / "disk").write_bytes(bytes(MIB))
    with Tracer([]) as tracer:
        puppet = boot(mutant, {"disks": (Disk(disk),)}, equip=tracer.equip)
        machine, hypervisor = puppet.machine, puppet.hypervisor
        puppet.ask("V", 7)
        puppet.ask("f", DATA, 2 * WINDOW * WORDS, MARK)
        puppet.ask("v", DATA, 2 * WORDS, MARK)
        assert request(puppet, 1, DATA, PAGE_SIZE)
        # Pages that were never written take frames that others have left, and stay zeros.
        for page in range(16):
            puppet.ask("r", 2 * DATA + 2 * page * PAGE_SIZE)

        with machine.paused():
            status = hypervisor.status()
            frames = (
                Region("frame", status.window.address + n * PAGE_SIZE, PAGE_SIZE)
                for n in range(WINDOW)
            )
            blank = [frame for frame in frames if not holds_anything(machine, frame)]
            own = [hypervisor.symbols[name] for name in ("hypercrypt_scratch", "guest_vectors")]
            for regions in (blank, [status.bounce], *([region] for region in own)):
                assert regions and not any(holds_anything(machine, each) for each in regions)
                flushed = (tracer.blank_in_dram(each.address, each.size) for each in regions)
                assert all(flushed) == (not mutant), regions[0].name


def test_each_boot_has_a_new_key_from_the_tpm_that_never_crosses_its_bus_in_the_clear(boot):
    keys = set()
    for mutant, interface in ((None, "tis"), (None, "crb"), ("plain-session", "tis")):
        puppet = boot(mutant, {"tpm_interface": interface})
        keys.add(key := puppet.hypervisor.key())
        assert (key in puppet.machine.tpm_tap.transcript()) == bool(mutant)
    assert len(keys) == 3


def test_a_password_gives_the_key_by_pbkdf2_and_is_wiped(switch_on):
    machine, driver = switch_on(hardware={"tpm": False}, key="password")
    machine.expect(PROMPT, stage="the first prompt")
    machine.type("short\n")
    machine.expect("at least 8 characters", stage="refusing a short password")
    machine.type("x" * 129 + "\n")
    machine.expect("at most 128 characters", stage="refusing a long password")
    password = 'Correct 1 Horse_"battery"?'
    driver.start(machine, password)
    salt = driver.hypervisor.status().salt.to_bytes(8, "little")
    key = driver.hypervisor.key()
    assert key == hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 20_000)
    ram = machine.read(0, machine.config.memory)
    assert not any(secret in ram for secret in (password.encode()[:12], key[:8], key[-8:]))


@pytest.mark.parametrize(
    ("hardware", "settings", "reason"),
    [
        ({"without_features": ("npt",)}, {}, "no nested paging"),
        ({"without_features": ("svm",)}, {}, "no SVM"),
        ({"without_features": ("aes",)}, {}, "lacks AES-NI"),
        ({"tpm": False}, {}, "no TPM"),
        ({"iommu": False}, {}, "no IOMMU"),
        ({"cpus": 3}, {"window": least_window(3) - 1}, f"too small.* {least_window(3)} pages"),
        ({}, {"window": 1 << 16}, "more MiB of RAM"),
    ],
)
def test_a_machine_that_will_not_do_is_refused_with_the_reason(
    switch_on, hardware, settings, reason
):
    machine, driver = switch_on(hardware=hardware, **settings)
    with pytest.raises(BrokenError, match=reason):
        driver.start(machine)
    assert RUNNING not in machine.console.text


@pytest.mark.parametrize("option", ["pasword=1", "password"])
def test_a_misspelt_option_is_refused(switch_on, monkeypatch, option):
    monkeypatch.setattr(HyperCryptSettings, "command_line", lambda self: f"{option} window=256")
    machine, driver = switch_on()
    with pytest.raises(BrokenError, match="the options are"):
        driver.start(machine)

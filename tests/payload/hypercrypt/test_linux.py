"""Debian's kernel under HyperCrypt."""

import mmap
import random
import socket
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from coldbench.analysis.scan import scan
from coldbench.attacks.dma import Dma, DmaSettings
from coldbench.attacks.warm_reboot import WarmReboot, WarmRebootSettings
from coldbench.defences.hypercrypt.claims import IN_USE, MEMORY_KEY, PASSWORD
from coldbench.defences.hypercrypt.driver import HyperCrypt
from coldbench.defences.hypercrypt.settings import HyperCryptSettings
from coldbench.defences.victim import boot_linux
from coldbench.emu.guest import MOUNT_POINT, GuestSpec
from coldbench.emu.machine import PAGE_SIZE
from coldbench.emu.qemu.board import GUEST_ADDRESS
from coldbench.scenario import Scenario
from coldbench.sizes import MIB
from coldbench.testing import assert_claims_hold, assert_leaked, assert_protected

pytestmark = pytest.mark.guest

WINDOW, ECHO_PORT, PATIENCE = 1024, 7, 900
RANDOM_PAGE = 7.9  # Bits per byte. 4096 random bytes have 7.955, give or take 0.005.
LEGACY = range(0x9F000, MIB)  # The BIOS's, like all RAM above the hypervisor's arena.

START_ECHO = f"""set -e
ip address add {GUEST_ADDRESS}/24 dev eth0
ip link set eth0 up
nc -ll -p {ECHO_PORT} -e /bin/cat < /dev/null > /dev/null 2>&1 &
until netstat -ltn | grep -q ':{ECHO_PORT} '; do :; done"""
# Each round trip is of new data, larger than the window or the bounce buffers.
MEMORY = """dd if=/dev/urandom bs=1M count=5 iflag=fullblock status=none | tee /tmp/m | md5sum
md5sum < /tmp/m"""
DISK = f"""dd if=/dev/urandom of=/tmp/d bs=1M count=1 iflag=fullblock status=none
dd if=/tmp/d of={MOUNT_POINT}/d bs=256k oflag=direct status=none
md5sum < /tmp/d
dd if={MOUNT_POINT}/d bs=256k iflag=direct status=none | md5sum"""


class Networked(HyperCrypt):
    def guest_spec(self, scenario):
        return super().guest_spec(scenario) + GuestSpec(modules=("virtio_net",))

    def hardware(self):
        return {"network": True}


@pytest.fixture
def driver():
    return Networked(HyperCryptSettings(**{"in-use": False}))


@pytest.fixture
def victim(driver, tmp_path):
    scenario = Scenario(defence="hypercrypt", attack="dma", memory=256 * MIB, cpus=2, seed=1)
    with boot_linux([driver], scenario, Dma(DmaSettings()), tmp_path) as victim:
        victim.guest.run(START_ECHO)
        victim.echo = victim.machine.forward(ECHO_PORT)
        yield victim


def half_encrypted(page):
    start = page.rstrip(b"\0")
    return len(start) < PAGE_SIZE and len(zlib.compress(start)) > len(start)


def stray_plaintext(image, driver, status, spared=()):
    """Split the pages that are neither zeros nor noise: those of the window, and all the others."""
    ours, arena = driver.hypervisor.image, status.arena
    blocks = scan(image.path, entropy_block=PAGE_SIZE, raw=True).entropy
    assert len(blocks) * PAGE_SIZE == image.path.stat().st_size
    with image.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as ram:
        clear = [
            block.address
            for block in blocks
            if block.bits_per_byte < RANDOM_PAGE
            and ram[block.address : block.address + PAGE_SIZE] != bytes(PAGE_SIZE)
        ]
        # The image may catch the hypervisor in the middle of a page's first encryption.
        unfinished = [page for page in clear if half_encrypted(ram[page : page + PAGE_SIZE])]
    window = range(status.window.address, status.window.address + status.window.size)
    others = [LEGACY, range(ours.address, ours.address + ours.size), range(arena.address, 2**64)]
    others += [range(span.start, span.end) for span in spared]
    strays = [page for page in clear if not any(page in span for span in others)]
    if len(strays) == 1 and strays[0] in unfinished:
        strays = []
    assert len(window) == WINDOW * PAGE_SIZE
    return [page for page in clear if page in window], [*map(hex, strays)]


def leaks(images, secrets):
    found = (each for image in images for each in scan(image.path, secrets, raw=True).secrets)
    return {each.name for each in found if each.leaked}


def echoed(address, data):
    with socket.create_connection(address, PATIENCE) as peer, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(peer.sendall, data)
        back = peer.makefile("rb").read(len(data))
        sending.result()
    return back


def work(victim, driver, number):
    """Memory, disk and network at once on both CPUs, with a cold boot in the middle of it."""
    guest = victim.guest
    jobs = [
        guest.start(f"taskset -p {1 + (number + n) % 2} $$ > /dev/null\n{command}")
        for n, command in enumerate((MEMORY, DISK))
    ]
    data = random.Random(number).randbytes(256 << 10)
    assert echoed(victim.echo, data) == data
    images = victim.machine.dump(victim.directory)
    for job in jobs:
        written, read = guest.collect(job, timeout=PATIENCE).output.splitlines()
        assert written == read

    in_window, strays = stray_plaintext(images[0], driver, driver.hypervisor.status())
    assert in_window and strays == []
    assert MEMORY_KEY not in leaks(images, victim.secrets())


def test_a_cold_boot_gets_what_is_in_use_on_a_stock_guest_but_never_the_memory_key(coldbench_run):
    settings = {"key": "password"}
    run = coldbench_run("hypercrypt", "cold-boot", memory="256M", cpus=1, settings=settings)
    assert_claims_hold(run)
    assert_leaked(run, IN_USE, "disk-key")
    assert run.secret("disk-key").instants >= 100 and run.secret("disk-key").instants_leaked
    assert_protected(run, MEMORY_KEY, PASSWORD)


def test_a_device_that_writes_takes_the_key_only_without_the_iommu(coldbench_run):
    settings = {"implant": True, "work": "idle", "instants": 1}
    run = coldbench_run("hypercrypt", "dma", memory="256M", cpus=1, settings=settings)
    assert_claims_hold(run)
    assert_protected(run, MEMORY_KEY, IN_USE)


def test_two_cpus_work_and_then_drain_and_no_attack_finds_more_than_the_window(victim, driver):
    guest, machine, hypervisor = victim.guest, victim.machine, driver.hypervisor
    victim.take(*driver.last_steps(victim.scenario))
    work(victim, driver, 0)

    # Sleep ends at once. On the way, Linux restarts the second CPU and every device.
    guest.run("echo mem > /sys/power/state", timeout=PATIENCE)
    assert guest.run("nproc").output == "2\n"
    assert guest.run("ip link set eth0 mtu 9000", check=False).status  # Too large for a slot.
    assert echoed(victim.echo, b"awake") == b"awake"
    guest.verify()

    guest.run("sync")
    secrets = victim.secrets()
    for attack in (Dma(DmaSettings()), WarmReboot(WarmRebootSettings())):
        capture = None
        while not capture:  # This tests the draining, so it waits for what a run must not.
            hypervisor.wait(lambda now: now.resident == 0, stage="waiting for an empty window")
            with machine.paused():
                if not (status := hypervisor.status()).resident:
                    assert not any(machine.read(status.bounce.address, status.bounce.size))
                    capture = attack.capture(victim)
        _, strays = stray_plaintext(capture.images[0], driver, status, capture.overwritten)
        assert strays == []
        assert leaks(capture.images, secrets) == set()


@pytest.mark.long
def test_two_cpus_pass_ten_minutes_of_memory_disk_and_network_checksums(victim, driver):
    victim.guest.fill(percent=50)
    victim.take(*driver.last_steps(victim.scenario))
    end, rounds = time.monotonic() + 600, 0
    while time.monotonic() < end:
        work(victim, driver, rounds)
        rounds += 1
    victim.guest.verify()

"""The paper's Table 4: the disk key's longest match in RAM and on disk, in four states."""

from collections.abc import Iterator
from itertools import product

from coldbench import progress
from coldbench.analysis.findings import SecretFinding
from coldbench.bench.base import Figure, Options, Row, compare
from coldbench.defences.linux import LinuxVictim
from coldbench.defences.tresor.bench.victims import SWAP_DEVICE, booted, search, search_memory
from coldbench.errors import BrokenError

STATES = ("running", "asleep", "after swapping", "hibernated")
PLACES = ("in RAM", "on disk")

# Fills memory, then adds a file that can only fit by pushing pages out.
_SWAP = f"""set -e
mkswap {SWAP_DEVICE} && swapon {SWAP_DEVICE}
fill 1 95
mkdir /run/more && mount -t tmpfs more /run/more
head -c 48000000 /dev/urandom > /run/more/data
until [ $(awk '/^pswpout/ {{ print $2 }}' /proc/vmstat) -gt 0 ]; do
    head -c 8000000 /dev/urandom >> /run/more/data
done"""
NAME_RESUME_DEVICE = f"echo {SWAP_DEVICE} > /sys/power/resume"
_HIBERNATE = f"""killall filler; umount /run/more
{NAME_RESUME_DEVICE}; echo shutdown > /sys/power/disk; echo disk > /sys/power/state"""


def states(victim: LinuxVictim) -> Iterator[str]:
    """Take the guest through each of STATES. It ends with its power off."""
    victim.guest.churn()
    yield "running"
    victim.sleep()
    yield "asleep"
    if not victim.unlock():
        raise BrokenError("the password did not unlock the guest")
    victim.guest.run(_SWAP, stage="swapping")
    yield "after swapping"
    victim.guest.start(_HIBERNATE)
    victim.machine.wait_for_power_off(stage="hibernating")
    yield "hibernated"


def longest_matches(victim: LinuxVictim) -> dict[tuple[str, str], SecretFinding]:
    """The best find of the disk key for each state and place."""
    key = [secret for secret in victim.secrets() if secret.name == "disk-key"]
    disks = [disk.path for disk in victim.machine.config.disks if not disk.read_only]
    table = {}
    for state in states(victim):
        progress.stage(f"{victim.scenario.defence}: searching, {state}")
        found = search_memory(victim, key), search(disks, key)
        for place, findings in zip(PLACES, found, strict=True):
            table[state, place] = max(findings, key=lambda each: each.longest_match)
    return table


def rows(options: Options) -> Iterator[Row]:
    names = {cell: "table 4: {1}, {0}".format(*cell) for cell in product(STATES, PLACES)}
    if not any(map(options.wants, names.values())):
        return
    with booted("tresor") as victim:
        ours = longest_matches(victim)
    with booted("none") as victim:
        usual = longest_matches(victim)
    for cell, name in names.items():
        # Below five bytes the scanner gives a lower bound; some byte always matches.
        mine, theirs = (Figure.of([table[cell].longest_match or 1]) for table in (ours, usual))
        yield compare(
            *("tresor", name, "bytes", mine, theirs, "the kernel's AES"),
            where="emulated",
            lower_is_better=True,
            limit=ours[cell].chance_level,
        )

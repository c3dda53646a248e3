"""Throughput through dm-crypt on a RAM disk, in one guest. Only the ratios mean anything."""

from collections.abc import Iterator
from functools import partial

from coldbench.bench.base import Figure, Options, Row, compare, interleave, timed
from coldbench.defences.tresor.bench.victims import RAM_DEVICE, RAM_DISK_SIZE, booted
from coldbench.emu.guest import Guest

_TRANSFERS = {
    "write": "if=/dev/zero of=/dev/mapper/{} oflag=direct",
    "read": "if=/dev/mapper/{} of=/dev/null iflag=direct",
}
_SECTIONS = {"a sector": 256, "one block": 1}
_SIZES = {256: RAM_DISK_SIZE, 1: RAM_DISK_SIZE // 16}


def _name(job: str, section: str) -> str:
    return f"dm-crypt aes-128-xts {job}, {section} per section"


def _speed(guest: Guest, job: str, cipher: str, blocks: int) -> float:
    guest.run(f"echo {blocks} > /sys/module/tresor/parameters/section")
    command = f"dd {_TRANSFERS[job].format(cipher)} bs=1M count={_SIZES[blocks] >> 20}"
    return _SIZES[blocks] / timed(partial(guest.run, command)) / 1e6


def rows(options: Options) -> Iterator[Row]:
    cases = [(j, s) for j in _TRANSFERS for s in _SECTIONS if options.wants(_name(j, s))]
    if not cases:
        return
    with booted("tresor") as victim:
        for cipher in ("tresor", "aes"):
            victim.guest.run(
                f"cryptsetup open --type plain --shared --cipher {cipher}-xts-plain64 "
                f"--key-size 256 --key-file /dev/urandom --sector-size 4096 {RAM_DEVICE} {cipher}"
            )
        for job, section in cases:
            trials = {
                cipher: partial(_speed, victim.guest, job, cipher, blocks)
                for cipher, blocks in (("tresor", _SECTIONS[section]), ("aes", max(_SIZES)))
            }
            ours, usual = map(Figure.of, interleave(trials, options.repeats).values())
            name, peer = _name(job, section), "the kernel's AES"
            yield compare("tresor", name, "MB/s", ours, usual, peer, where="emulated", cores=2)

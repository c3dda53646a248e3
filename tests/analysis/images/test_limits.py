"""No file keeps a scan running in silence, or past its time limit."""

import logging
import os
import struct

import pytest
import pyzstd

from coldbench.analysis import scan as scanning
from coldbench.analysis.images import reading
from coldbench.analysis.keys.expansion import schedule
from coldbench.analysis.scan import DecaySearch, scan
from coldbench.errors import InputError

MIB = 1 << 20
FLATTENED = b"makedumpfile".ljust(4096, b"\0")


def test_a_small_file_that_unpacks_to_terabytes_is_refused(make_image):
    inner = pyzstd.compress(bytes(64 * MIB))
    outer = pyzstd.compress(pyzstd.compress(inner * 4096) * 16)
    with pytest.raises(InputError, match="over 1 GiB and over 100,000 times as many"):
        scan(make_image(outer))


def test_a_small_file_that_claims_terabytes_of_holes_is_refused(make_image):
    with pytest.raises(InputError, match="which is the limit"):
        scan(make_image(FLATTENED + struct.pack(">qqxqq", 1 << 42, 1, -1, -1)))


def test_a_sparse_file_of_terabytes_is_within_the_limit(make_image):
    assert scan(make_image(b"memory", size=1 << 42)).bytes_scanned == 1 << 42


def test_an_endless_device_is_read_until_the_time_limit(scan_command):
    done = scan_command("/dev/zero", "--time-limit", 0.2, "--json", timeout=300)
    assert (done.returncode, done.json["reason"]) == (3, "the search ran out of time after 0.2 s")


def test_a_pipe_that_stalls_gives_the_keys_so_far(rng, monkeypatch):
    monkeypatch.setattr(scanning, "GRACE_SECONDS", 300)
    key, (out, into) = rng.randbytes(16), os.pipe()
    with open(out, "rb"), open(into, "wb", buffering=0) as writer:  # noqa: PTH123
        writer.write(schedule(key).ljust(8192, b"\0"))
        result = scan(f"/dev/fd/{out}", time_limit=2)
    assert ([found.value for found in result.keys], result.status) == ([key], "incomplete")


@pytest.mark.parametrize("decay", [None, DecaySearch(0.1)])
def test_a_plain_file_is_bounded_too(make_image, decay):
    result = scan(make_image(b"memory" * 999), decay=decay, time_limit=1e-9)
    assert (result.bytes_scanned, "ran out of time" in result.incomplete) == (0, True)


def test_bytes_that_were_read_but_not_searched_do_not_count(make_image, monkeypatch):
    monkeypatch.setattr(scanning, "GRACE_SECONDS", 1e-9 - 300)
    result = scan(make_image(b"memory" * 999), time_limit=300)
    assert (result.bytes_scanned, "ran out of time" in result.incomplete) == (0, True)


def test_progress_is_shown_within_one_stretch_of_a_file(make_image, monkeypatch, caplog):
    monkeypatch.setattr(reading, "PROGRESS_SECONDS", 0)
    with caplog.at_level(logging.INFO, "coldbench.progress"):
        scan(make_image(b"text" * (8 * MIB)))
    assert "read 16 MiB, 50% of the file" in caplog.messages

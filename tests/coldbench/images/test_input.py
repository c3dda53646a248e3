"""What is checked about an image, its file and its record before anything boots."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

import coldbench
from coldbench.emu.disk_image import foreign_disk
from coldbench.errors import BrokenError, InputError
from coldbench.runner import inputs
from coldbench.runner.plan import resolve
from coldbench.scenario import Image, Scenario
from coldbench.systems.image.consoles import has_appeared

FORMAT_1 = Path(__file__).parents[1] / "format-1/run.json"


def plan(file, attack="cold-boot", **fields):
    return resolve(Scenario(defence=str(file), attack=attack, **fields))


def qcow2(path, options):
    command = ["qemu-img", "create", "-q", "-f", "qcow2", "-o", options, path.name]
    subprocess.run(command, cwd=path.parent, check=True)
    return path


def test_the_format_is_told_by_the_content(images):
    found = {
        name: (disk.overlaid, disk.cdrom)
        for name in ("bios.raw", "bios.qcow2", "uefi.iso")
        for disk in [foreign_disk(images / name)]
    }
    assert list(found.values()) == [("raw", False), ("qcow2", False), (None, True)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("size=1M,backing_file=other,backing_fmt=raw", "has a backing file"),
        ("size=1M,compat=0.10,backing_file=other,backing_fmt=raw", "has a backing file"),
        ("size=1M,data_file=other", "has a data file"),
        ("size=1M,compression_type=zstd", "compressed with zstd"),
        ("size=1T", "more than the limit of 256G"),
    ],
)
def test_a_qcow2_that_cannot_stand_alone_is_refused(tmp_path, options, reason):
    (tmp_path / "other").write_bytes(bytes(1 << 20))
    with pytest.raises(InputError, match=reason):
        Image.of(qcow2(tmp_path / "mine.qcow2", options))


@pytest.mark.parametrize("other", ["vmdk", "vdi", "vhdx", "vpc"])
def test_another_format_is_not_taken_for_raw(images, tmp_path, other):
    command = ["qemu-img", "convert", "-O", other, images / "bios.raw", tmp_path / "disk"]
    subprocess.run(command, check=True)
    with pytest.raises(InputError, match="qemu-img convert"):
        Image.of(tmp_path / "disk")


def test_what_is_no_disk_is_refused(images, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    (tmp_path / "packed").write_bytes(gzip.compress((images / "bios.raw").read_bytes()))
    reasons = {"pipe": "not a file", "empty": "0 bytes", "packed": "unpack", "none": "No such"}
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            Image.of(tmp_path / name)


def test_an_image_that_changes_during_a_run_is_noticed(described):
    image = plan(described()).scenario.image
    os.utime(image.path, ns=(0, 0))
    with pytest.raises(BrokenError, match="has changed"):
        image.file()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("format = 1", 'format = 1\npackages = "gpg"', "an image boots as it is"),
        ('type = "lock"', 'run = "lock"', r"steps\[6\]: nothing of ours is in an image"),
        ('type = "lock"', 'type = "echo shut>"', r"steps\[7\] waits for 'shut>', which the echo"),
        ('type = "lock"', 'type = "€"\nconsole = "screen"', "cannot be typed under the us"),
        ('type = "lock"', "timeout = 5", "a step needs wait"),
        ('press = "enter"', 'press = "ctrl-entre"', "there is no key 'entre'"),
        ('wait = "open>"', 'wiat = "open>"', "did you mean 'wait'"),
        ('look = "open"', 'look = "open"\ntype = "x"', "type does not go with look"),
        ('["kept", "wiped"]', '"kept"', "nothing shows that wiped can be found"),
        ('["kept", "wiped"]', '"disk-key"', "unknown secret of this file"),
        ('{ secret = "wiped" }', '"x"', "the image cannot know wiped"),
        ('wiped.kind = "password"', 'wiped.text = "abc"', "at least 8"),
        ('do = "shutdown"', 'do = "shutdown"\n[[steps]]\ntype = "x"', "only a look can follow"),
    ],
)
def test_a_wrong_file_is_refused(described, old, new, reason):
    with pytest.raises(InputError, match=reason):
        plan(described("bios.raw", old, new))


def test_what_would_need_a_way_into_the_image_is_refused(described):
    file = described()
    awake = 'do = "shutdown"', ""
    for name, fields, reason in [
        (f"none+{file}", {}, "no system in common"),
        (file, {"system": "small"}, "runs only on image"),
        (file, {"settings": {"work": "heavy"}}, "only the steps"),
        ("none", {"system": "image"}, "runs only on"),
        ("none", {"image": Image.of(file.with_name("disk"))}, "--image goes with"),
    ]:
        with pytest.raises(InputError, match=reason):
            plan(name, **fields)
    with pytest.raises(InputError, match="would have to change the image"):
        plan(described("bios.raw", *awake), "dma", settings={"iommu": True})


@pytest.fixture
def record(described, tmp_path):
    """A run's folder whose record and file both give the path of an image that exists."""
    file = described("bios.raw", '"disk"', f'"{tmp_path}/disk"')
    folder = tmp_path / "run"
    scenario = inputs.copied(plan(file).scenario, folder)
    stored = json.loads(FORMAT_1.read_text())
    stored["scenario"] = scenario.model_dump(mode="json") | {"defence": "defence/mine.toml"}
    (folder / "run.json").write_text(json.dumps(stored))
    return folder


def test_a_replay_opens_no_image_that_its_user_did_not_name(record, images):
    with pytest.raises(InputError, match=r"give it again with --image FILE\. It was disk"):
        coldbench.replay(record)
    with pytest.raises(InputError, match=r"uefi\.raw has the SHA-256"):
        coldbench.replay(record, images=[images / "uefi.raw"])
    stored = json.loads((record / "run.json").read_text())
    del stored["scenario"]["image"]
    (record / "run.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="does not say which"):
        coldbench.replay(record)


def test_a_replay_boots_the_users_copy_and_not_the_recorded_path(record, images):
    given = inputs.Given(images=[Image.of(images / "uefi.raw"), Image.of(images / "bios.raw")])
    again = inputs.received(coldbench.load_run(record).scenario, record, given)
    assert resolve(again).scenario.image.path == images / "bios.raw"


@pytest.mark.parametrize(
    ("before", "now", "appeared"),
    [
        ("", "$", True),
        ("$", "$", False),
        ("$", "$ lock", False),
        ("$", "$ lock\n$", True),
        ("$ a\n$ b\n$", "$ b\n$ c", False),
        ("$ a\n$ b\n$", "$ b\n$ c\n$", True),
    ],
)
def test_a_prompt_on_the_screen_counts_only_when_it_is_new(before, now, appeared):
    assert has_appeared("$", before, now) == appeared

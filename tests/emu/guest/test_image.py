"""What the host makes for a guest, checked without booting one."""

import subprocess

import pytest

from coldbench.emu.guest import GuestFile, GuestSpec, Kernel, build_module, chords, prepare
from coldbench.emu.guest.archive import write_archive
from coldbench.emu.guest.kernel import load_order, stock_kernel
from coldbench.errors import BrokenError, InputError
from coldbench.sizes import MIB


@pytest.fixture(scope="module")
def image(plant, tmp_path_factory):
    return prepare(GuestSpec(), plant, tmp_path_factory.mktemp("image"))


def test_no_secret_travels_in_the_clear(image, plant):
    carried = [image.config.cmdline.encode(), image.config.initrd.read_bytes()]
    carried += [image.volume.read_bytes(), image.config.parcel.read_bytes()]
    secrets = [plant.disk_key, plant.password.encode(), plant.app_data, plant.file_data]
    for secret in [*secrets, plant.private_key[100:]]:
        assert not any(secret[:12] in data for data in carried)


def test_the_volume_is_luks2_under_the_seeded_key(image, plant, tmp_path):
    command = ["/sbin/cryptsetup", "luksDump", "-q", "--type=luks2", "--dump-volume-key"]
    command += [f"--volume-key-file={tmp_path / 'key'}", "--key-file=-", image.volume]
    subprocess.run(command, input=plant.password.encode(), check=True)
    assert (tmp_path / "key").read_bytes() == plant.disk_key


def test_the_kernel_is_recorded_by_version_and_hash(image):
    digest = subprocess.check_output(["sha256sum", stock_kernel().kernel.image], text=True)
    assert image.versions["kernel"].startswith("6.12.")
    assert image.versions["kernel-sha256"] == digest.split()[0]


def test_a_module_loads_after_those_it_needs_and_a_built_in_one_not_at_all():
    order = load_order(stock_kernel().kernel, ["dm-crypt", "tpm_tis"])
    assert list(order) == ["dm_mod", "dm_crypt"]


def test_of_two_files_with_one_path_the_later_wins(tmp_path):
    files = [GuestFile("/files/a", b"first"), GuestFile("files//a", b"second")]
    write_archive(tmp_path / "cpio", files)
    archive = (tmp_path / "cpio").read_bytes()
    assert b"second" in archive and b"first" not in archive


@pytest.mark.parametrize(
    ("spec", "hardware", "message"),
    [
        (GuestSpec(), {"memory": 128 * MIB}, "at least 256 MiB"),
        (GuestSpec(modules=("dm_cript",)), {}, "no module dm_cript; did you mean dm_crypt"),
        (GuestSpec(modules=("ext4 a=1",)), {}, "ext4 .* takes no parameters"),
        (GuestSpec(kernel_args=("x" * 2048,)), {}, "more than 2047 bytes"),
        (GuestSpec(files=(GuestFile("/a", b""), GuestFile("/a/b", b""))), {}, "/a in the guest"),
        (GuestSpec(volume_files=(GuestFile("file-data", b""),)), {}, "file-data clashes"),
    ],
)
def test_a_guest_that_cannot_work_is_refused(spec, hardware, message, plant, tmp_path):
    with pytest.raises(InputError, match=message):
        prepare(spec, plant, tmp_path, **hardware)


def test_a_kernel_that_is_no_bzimage_is_refused(tmp_path):
    (tmp_path / "vmlinux").write_bytes(b"\x7fELF" + bytes(4096))
    with pytest.raises(InputError, match="vmlinux is not a bzImage"):
        prepare(GuestSpec(kernel=Kernel(tmp_path / "vmlinux")), None, tmp_path)


@pytest.mark.parametrize("path", ["", "/", "../outside", "/a/../../b"])
def test_a_file_cannot_leave_the_guest(path):
    with pytest.raises(InputError, match="cannot name a file"):
        GuestFile(path, b"")


def test_descriptions_add_up_unless_they_disagree():
    both = GuestSpec(modules=("a",), keymap="de") + GuestSpec(modules=("b",), iommu=True)
    assert both == GuestSpec(modules=("a", "b"), keymap="de", iommu=True)
    with pytest.raises(InputError, match="two keymaps"):
        both + GuestSpec(keymap="fr")


def test_a_module_build_runs_no_makefile_of_the_sources(tmp_path):
    sources = tmp_path / "broken"
    sources.mkdir()
    (sources / "broken.c").write_text("#error the compiler got here\n")
    for name in ("Makefile", "Kbuild"):
        (sources / name).write_text(f"$(shell touch {tmp_path}/ran)\n")
    with pytest.raises(BrokenError, match="the compiler got here"):
        build_module(sources)
    assert not (tmp_path / "ran").exists()


def test_a_source_name_that_make_would_expand_is_refused(tmp_path):
    (tmp_path / "$(CC).c").write_text("")
    with pytest.raises(InputError, match="take only letters"):
        build_module(tmp_path, name="plain")


def test_an_accent_is_typed_with_its_dead_key_however_it_is_encoded():
    assert chords("ê", "fr") == chords("e\u0302", "fr") == [("bracket_left",), ("e",)]
    with pytest.raises(InputError, match="'ê' cannot be typed under the us keymap"):
        chords("ê", "us")

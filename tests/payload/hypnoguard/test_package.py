"""What can be seen of the Debian package without installing it. test_debian.py installs it."""

import subprocess

import pytest

import coldbench
from coldbench.defences.hypnoguard import build


def test_the_package_holds_the_proved_payload_and_a_tool_for_debians_folders(tmp_path):
    subprocess.run(
        ["dpkg-deb", "-R", coldbench.hypnoguard_deb(tmp_path), tmp_path / "x"], check=True
    )
    image = tmp_path / "x/usr/lib/hypnoguard/hypnoguard.bin"
    assert image.read_bytes() == build.payload().image.read_bytes()
    usage = subprocess.check_output([tmp_path / "x/usr/bin/hypnoguard", "--help"], text=True)
    assert "(/var/lib/hypnoguard)" in usage


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(coldbench.InputError, match="nowhere is not a folder"):
        coldbench.hypnoguard_deb(tmp_path / "nowhere")

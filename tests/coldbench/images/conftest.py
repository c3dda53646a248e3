"""Tiny images, made with Debian's tools and none of coldbench's code."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent

_RECIPE = f"""
gcc -m32 -c '{HERE}/bios.S' && ld -m elf_i386 -Ttext=0x7c00 bios.o -o bios.elf
objcopy -O binary -j .text bios.elf bios.raw && truncate -s 1M bios.raw
qemu-img convert -O qcow2 bios.raw bios.qcow2 && qemu-img resize -q bios.qcow2 1G

gcc -c -O1 -mabi=ms -ffreestanding -fpie -fno-ident -fno-asynchronous-unwind-tables \
    -fno-stack-protector -mgeneral-regs-only '{HERE}/uefi.c'
ld -m i386pep --subsystem 10 -e start -s uefi.o -o BOOTX64.EFI
mformat -C -f 1440 -i uefi.raw :: && mmd -i uefi.raw ::EFI ::EFI/BOOT
mcopy -i uefi.raw BOOTX64.EFI ::EFI/BOOT
xorriso -as mkisofs -quiet -o uefi.iso -e uefi.raw -no-emul-boot uefi.raw
"""


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """A folder with bios.raw, bios.qcow2, uefi.raw and uefi.iso."""
    folder = tmp_path_factory.mktemp("images")
    subprocess.run(["sh", "-ec", _RECIPE.replace(" && ", "; ")], cwd=folder, check=True)
    return folder


@pytest.fixture
def described(images, tmp_path):
    """described(image, old, new, ...) saves steps.toml, with those edits, beside that image."""

    def save(image="bios.raw", *edits):
        text = (HERE / "steps.toml").read_text()
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new, 1)
        shutil.copy(images / image, tmp_path / "disk")
        (tmp_path / "mine.toml").write_text(text)
        return tmp_path / "mine.toml"

    return save

"""UEFI firmware: Debian's OVMF, without Secure Boot, as two flash chips."""

import shutil
from pathlib import Path

from coldbench.emu.debian import binary_packages

VARIABLES_FILE = "uefi-variables.img"

_PACKAGE = "ovmf"
_FOLDER = "usr/share/OVMF"


def version() -> str:
    return binary_packages([_PACKAGE]).versions[_PACKAGE]


def code() -> Path:
    """The read-only chip, in the cache."""
    return binary_packages([_PACKAGE]).root / _FOLDER / "OVMF_CODE_4M.fd"


def variables(directory: Path) -> Path:
    """A machine's own writable chip. It is blank at first, and lasts across power cuts."""
    if not (chip := directory / VARIABLES_FILE).exists():
        shutil.copyfile(code().with_name("OVMF_VARS_4M.fd"), chip)
    return chip

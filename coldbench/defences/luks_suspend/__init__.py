"""The baseline in use today. A defence file is all that it takes."""

from pathlib import Path

from coldbench.defences.files.driver import load_defence

LuksSuspend = load_defence(Path(__file__).with_name("luks_suspend.toml"))

"""Open a LUKS volume with recovered keys alone: no passphrase, root or device-mapper."""

from coldbench.analysis.luks.opening import TIME_LIMIT, Locked, unlock
from coldbench.analysis.luks.volume import Volume

__all__ = ["TIME_LIMIT", "Locked", "Volume", "unlock"]
